"""Takes MPI's freedom into our own hands: whether a send is buffered, and which message a wildcard takes.

Everything that MPI must do is done first. Only when every rank is waiting is a choice made, so that a
wildcard sees all the messages that can reach it, and a send is asked about only if it is holding a rank up.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pycomm.mpi.engine.history import History
from pycomm.mpi.engine.operation import Operation
from pycomm.mpi.engine.rank import Rank
from pycomm.mpi.engine.receives import Probe, RecvOp
from pycomm.mpi.engine.sends import SendOp
from pycomm.mpi.engine.world import World
from pycomm.mpi.findings import Site
from pycomm.sim.matching import ANY

LATER = "waits for a later one"


@dataclass(frozen=True)
class Choice:
    """A point at which MPI is free to choose. `kind` is "buffering", "wildcard" or "waitany".

    A decision is an index into `options`; `taken` is the one that was made, or None while the choice is open.
    """

    kind: str
    rank: int
    file: str
    line: int
    call: str
    options: tuple[str, ...]
    taken: int | None = None

    def __str__(self) -> str:
        outcome = " or ".join(self.options) if self.taken is None else self.options[self.taken]
        return f"Rank {self.rank}'s {self.call} at line {self.line} {outcome}."


# Given a choice and how many came before it, a policy returns a decision, or None to stop the run there.
Policy = Callable[[Choice, int], int | None]


class _Race(NamedTuple):
    """A wildcard receive or a Waitany, and what it could take now."""

    rank: Rank
    receive: RecvOp | None
    candidates: Sequence[Any]


class Chooser:
    def __init__(self, policy: Policy, relent: bool = False) -> None:
        self._relent = relent  # rather than deadlock, buffer after all
        self.history = History()
        self.made: list[Choice] = []
        self.matches: list[Choice] = []  # each race, even with one entrant; the only option is the winner
        self.open: Choice | None = None
        self.repeats_from: int | None = None  # the run put off a match in vain, and so adds nothing new
        self._policy = policy
        self._deferred: dict[Any, list[RecvOp]] = {}  # by mailbox: a wildcard, and the receives behind it
        self._refused: set[Operation] = set()  # those that MPI will not let complete early
        self._declined: dict[RecvOp, set[int]] = defaultdict(set)  # the senders that each has ruled out
        self._passed_over: dict[Rank, set[Operation]] = defaultdict(set)
        self._taken_at: dict[Any, dict[tuple[int, int], int]] = defaultdict(dict)
        self._races: list[tuple[int, int, RecvOp | None, set[int] | bool]] = []

    def defer(self, receive: RecvOp) -> bool:
        if receive.source != ANY and receive.mailbox not in self._deferred and not isinstance(receive, Probe):
            return False
        self._deferred.setdefault(receive.mailbox, []).append(receive)
        return True

    def forget(self, receive: RecvOp) -> bool:
        queue = self._deferred.get(receive.mailbox, [])
        if receive not in queue:
            return False
        queue.remove(receive)
        if not queue:
            del self._deferred[receive.mailbox]
        return True

    def matched(self, message: SendOp) -> None:
        mailbox = message.member.context.mailboxes[message.target]
        self._taken_at[mailbox][message.source, message.tag] = next(message.owner.world.tickets)

    def decide(self, world: World) -> bool:
        """Every rank is waiting. Let something happen, if anything can."""
        if self._match_the_certain() or self._buffer(world) or (not self.open and self._race(world)):
            return True
        held = [each for rank in world.ranks for each in rank.waiting if each.held] if self._relent else []
        for operation in held:
            operation.release()
        return bool(held)

    def has_message_for(self, receive: RecvOp) -> bool:
        return receive in self._deferred.get(receive.mailbox, ()) and bool(self._candidates(receive))

    def _candidates(self, receive: RecvOp) -> list[SendOp]:
        """Each sender's oldest match, unless an earlier receive has first claim on it."""
        queue = self._deferred[receive.mailbox]
        oldest: dict[int, Any] = {}
        for message in receive.mailbox.matches(receive.source, receive.tag):
            oldest.setdefault(message.source, message)
        earlier = queue[: queue.index(receive)]
        return [m for _, m in sorted(oldest.items()) if not any(each.accepts(m) for each in earlier)]

    def _give(self, receive: RecvOp, message: SendOp) -> None:
        self.forget(receive)
        if not isinstance(receive, Probe):
            receive.mailbox.remove(message)
        receive.take(message)

    def _match_the_certain(self) -> bool:
        named = [each for queue in self._deferred.values() for each in queue if each.source != ANY]
        progress = False
        for receive in named:
            for message in self._candidates(receive):
                self._give(receive, message)
                progress = True
        return progress

    def _buffer(self, world: World) -> bool:
        for rank in world.ranks:
            for operation in rank.waiting if rank.blocked else ():
                if operation.held and operation not in self._refused:
                    if isinstance(operation, SendOp):
                        options = "waits for its receive", "is buffered"
                    else:
                        options = "waits for all the ranks", "returns early"
                    decision = self._ask(world, "buffering", rank, operation.site, str(operation), options)
                    if decision == 0:
                        self._refused.add(operation)
                        continue
                    if decision == 1:
                        operation.release()
                    return decision == 1
        return False

    def _open_races(self, world: World, fresh: bool) -> Iterator[_Race]:
        receives = [each for queue in self._deferred.values() for each in queue if each.source == ANY]
        for receive in sorted(receives, key=lambda each: (each.owner.world_rank, each.ticket)):
            declined = self._declined[receive] if fresh else ()
            if messages := [each for each in self._candidates(receive) if each.source not in declined]:
                yield _Race(receive.owner, receive, messages)
        for rank in world.ranks:
            if rank.wants_any and rank.blocked:
                passed = self._passed_over[rank] if fresh else ()
                if done := [each for each in rank.waiting if each.done and each not in passed]:
                    yield _Race(rank, None, done)

    def _race(self, world: World) -> bool:
        races = self._open_races(world, fresh=True)
        race = next(races, None)
        # Settling another race first may bring this one a message that it cannot see yet.
        may_wait = next(races, None) is not None
        if race is None:
            race = next(self._open_races(world, fresh=False), None)
            if race is None:
                return False
            self.repeats_from = len(self.made) if self.repeats_from is None else self.repeats_from
        rank, receive, candidates = race
        position = len(self.made)
        if receive is not None:
            kind, site, call = "wildcard", receive.site, str(receive)
            options = [f"takes the message from rank {each.source}" for each in candidates]
            seen: set[int] | bool = {each.source for each in candidates} | self._declined[receive]
        else:
            kind, site, call = "waitany", rank.site, rank.call
            options = [f"returns the {each}" for each in candidates]
            seen = all(each.done for each in rank.waiting)
        decision = self._ask(world, kind, rank, site, call, (*options, *[LATER] * may_wait))
        if decision is None:
            return False
        self._races.append((position, next(world.tickets), receive, seen))
        if decision < len(candidates):
            self.matches.append(Choice(kind, rank.world_rank, *site, call, (options[decision],), 0))
        if receive is not None and decision < len(candidates):
            self._give(receive, candidates[decision])
        elif receive is not None:
            self._declined[receive] |= {each.source for each in candidates}
        elif decision < len(candidates):
            self._passed_over.pop(rank, None)
            rank.waiting, rank.wants_any = [candidates[decision]], False
            rank.notify(wake=True)
        else:
            self._passed_over[rank].update(candidates)
        return True

    def _ask(
        self, world: World, kind: str, rank: Rank, site: Site, call: str, options: tuple[str, ...]
    ) -> int | None:
        if len(options) == 1:
            return 0
        choice = Choice(kind, rank.world_rank, site.file, site.line, call, options)
        decision = self._policy(choice, len(self.made))
        if decision is None:
            self.open = choice
            world.halt("choice")
        else:
            self.made.append(replace(choice, taken=decision))
        return decision

    def rivalries(self) -> list[int]:
        """For each race that missed a sender who turned up later, how many choices came before it."""
        positions = []
        for position, ticket, receive, seen in self._races:
            if receive is None or isinstance(seen, bool):
                missed = not seen
            else:
                later = [key for key, at in self._taken_at[receive.mailbox].items() if at > ticket]
                later += [(each.source, each.tag) for each in receive.mailbox.matches(ANY, receive.tag)]
                missed = any(source not in seen and receive.tag in (ANY, tag) for source, tag in later)
            if missed:
                positions.append(position)
        return positions
