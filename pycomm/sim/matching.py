"""Pairs messages with receives by source and tag, without scanning either."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Generic, TypeVar

from pycomm.sim.message import Transmission

ANY = -1
Receive = TypeVar("Receive")
Pattern = tuple[int, int]  # a source and a tag, each of which may be ANY
Way = tuple[bool, bool]  # of asking for a message: is the source ANY, and is the tag?


class Mailbox(Generic[Receive]):
    """One rank's posted receives and unexpected messages. The oldest match always wins.

    Usually the oldest of all is the match, so that is tried first. The others are filed by pattern. A receive
    can ask for a message in four ways, and only those that are in use are looked after.
    """

    __slots__ = ("_behind", "_filed", "_filing", "_first", "_posted", "_tickets", "_unexpected", "_ways")

    def __init__(self) -> None:
        self._first: tuple[int, int, Receive] | None = None  # one that was posted when no other was waiting
        # Of the others, each pattern's oldest, with its ticket. Few have more, and a deque is costly.
        self._posted: dict[Pattern, tuple[int, Pattern, Receive]] = {}
        self._behind: dict[Pattern, deque[tuple[int, Pattern, Receive]]] = {}
        self._ways: list[Way] = []  # in which those have asked
        self._tickets = 0
        self._unexpected: OrderedDict[Transmission, None] = OrderedDict()
        self._filed: dict[Pattern, OrderedDict[Transmission, None]] = {}
        self._filing: list[Way] = []  # under which those are filed

    def arrive(self, message: Transmission) -> Receive | None:
        """Take the receive that this message matches, or keep the message for a later one."""
        if self._first is not None:
            source, tag, receive = self._first
            if (source == message.source or source == ANY) and (tag == message.tag or tag == ANY):
                self._first = None
                return receive
        oldest = None
        for any_source, any_tag in self._ways:
            entry = self._posted.get((ANY if any_source else message.source, ANY if any_tag else message.tag))
            if entry is not None and (oldest is None or entry[0] < oldest[0]):
                oldest = entry
        if oldest is None:
            self._unexpected[message] = None
            for any_source, any_tag in self._filing:
                self._file(message, any_source, any_tag)
            return None
        _, pattern, receive = oldest
        del self._posted[pattern]
        if self._behind:
            self._move_up(pattern)
        return receive

    def post(self, source: int, tag: int, receive: Receive) -> Transmission | None:
        """Take the message that this receive matches, or keep the receive for a later one."""
        if self._unexpected and (message := self.peek(source, tag)) is not None:
            self.remove(message)
            return message
        if self._first is None and not self._posted:
            self._first = source, tag, receive
            return None
        if (way := (source == ANY, tag == ANY)) not in self._ways:
            self._ways.append(way)
        self._tickets += 1
        pattern = source, tag
        entry = self._tickets, pattern, receive
        if self._posted.setdefault(pattern, entry) is not entry:
            self._behind.setdefault(pattern, deque()).append(entry)
        return None

    def peek(self, source: int, tag: int) -> Transmission | None:
        """The message that such a receive would take."""
        for oldest in self._unexpected:
            if (source == oldest.source or source == ANY) and (tag == oldest.tag or tag == ANY):
                return oldest
            return next(iter(self._under(source, tag)), None)
        return None

    def matches(self, source: int, tag: int) -> list[Transmission]:
        """All the kept messages that such a receive matches, oldest first."""
        return list(self._under(source, tag))

    def remove(self, message: Transmission) -> None:
        """Forget a message that was kept."""
        del self._unexpected[message]
        for any_source, any_tag in self._filing:
            pattern = ANY if any_source else message.source, ANY if any_tag else message.tag
            filed = self._filed[pattern]
            del filed[message]
            if not filed:
                del self._filed[pattern]
        if self._filing and not self._unexpected:
            self._filing.clear()

    def cancel(self, source: int, tag: int, receive: Receive) -> None:
        """Forget a receive, if it was kept."""
        pattern = source, tag
        if self._first is not None and self._first[2] is receive:
            self._first = None
        elif pattern in self._posted and self._posted[pattern][2] is receive:
            del self._posted[pattern]
            self._move_up(pattern)
        else:
            for entry in (queue := self._behind.get(pattern, deque())):
                if entry[2] is receive:
                    queue.remove(entry)
                    return

    def _move_up(self, pattern: Pattern) -> None:
        if queue := self._behind.get(pattern):
            self._posted[pattern] = queue.popleft()
        if not queue:
            self._behind.pop(pattern, None)

    def _under(self, source: int, tag: int) -> Iterable[Transmission]:
        if (way := (source == ANY, tag == ANY)) not in self._filing:
            self._filing.append(way)
            for message in self._unexpected:
                self._file(message, *way)
        return self._filed.get((source, tag), ())

    def _file(self, message: Transmission, any_source: bool, any_tag: bool) -> None:
        pattern = ANY if any_source else message.source, ANY if any_tag else message.tag
        filed = self._filed.get(pattern)
        if filed is None:
            filed = self._filed[pattern] = OrderedDict()
        filed[message] = None
