"""Pairs messages with receives by source and tag, without scanning either."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar

from pycomm.sim.message import Transmission

ANY = -1
Receive = TypeVar("Receive")
Pattern = tuple[int, int]  # a source and a tag, each of which may be ANY


class Mailbox(Generic[Receive]):
    """One rank's posted receives and unexpected messages. The oldest match always wins.

    A receive can ask for a message in four ways: with or without its source, and with or without its tag.
    A message is filed under just those that this rank has used so far.
    """

    __slots__ = ("_behind", "_filed", "_first", "_posted", "_tickets", "_unexpected", "_ways")

    def __init__(self) -> None:
        self._ways: list[tuple[bool, bool]] = []  # is the source ANY, and is the tag?
        # A receive that was posted when no other was waiting, as most are. It needs no filing.
        self._first: tuple[int, int, Receive] | None = None
        # Of the others, each pattern's oldest, with its ticket. Few have more, and a deque is costly.
        self._posted: dict[Pattern, tuple[int, Pattern, Receive]] = {}
        self._behind: dict[Pattern, deque[tuple[int, Pattern, Receive]]] = {}
        self._unexpected: dict[Transmission, None] = {}
        self._filed: dict[Pattern, OrderedDict[Transmission, None]] = {}
        self._tickets = 0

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
            for any_source, any_tag in self._ways:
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
            self._ways.append(way)  # no message is kept, or `peek` would have added it
        self._tickets += 1
        pattern = source, tag
        entry = self._tickets, pattern, receive
        if self._posted.setdefault(pattern, entry) is not entry:
            self._behind.setdefault(pattern, deque()).append(entry)
        return None

    def peek(self, source: int, tag: int) -> Transmission | None:
        """The message that such a receive would take."""
        way = source == ANY, tag == ANY
        if way not in self._ways:
            self._ways.append(way)
            for message in self._unexpected:
                self._file(message, *way)
        for message in self._filed.get((source, tag), ()):
            return message
        return None

    def matches(self, source: int, tag: int) -> list[Transmission]:
        """All the kept messages that such a receive matches, oldest first."""
        return list(self._filed[source, tag]) if self.peek(source, tag) else []

    def remove(self, message: Transmission) -> None:
        """Forget a message that was kept."""
        del self._unexpected[message]
        for any_source, any_tag in self._ways:
            pattern = ANY if any_source else message.source, ANY if any_tag else message.tag
            filed = self._filed[pattern]
            del filed[message]
            if not filed:
                del self._filed[pattern]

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

    def _file(self, message: Transmission, any_source: bool, any_tag: bool) -> None:
        pattern = ANY if any_source else message.source, ANY if any_tag else message.tag
        filed = self._filed.get(pattern)
        if filed is None:
            filed = self._filed[pattern] = OrderedDict()
        filed[message] = None
