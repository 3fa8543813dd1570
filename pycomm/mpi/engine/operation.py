"""What a rank has begun and will complete later, and how it waits for that."""

from collections.abc import Callable, Collection, Sequence
from types import FunctionType
from typing import Any

from pycomm.mpi.engine.history import Event
from pycomm.mpi.engine.rank import Membership, Rank
from pycomm.trace import Span

# The values are those of MPICH.
ANY_SOURCE, ANY_TAG, PROC_NULL, UNDEFINED = -2, -1, -1, -32766
NO_ENVELOPE = ANY_SOURCE, ANY_TAG, 0


class Operation:
    """A send, a receive, or one rank's part in a collective. A request is the program's handle on one."""

    cancelled = False
    # These are noted only once the world is `observed`.
    ticket = -1  # puts operations in order
    called_at: float
    began: Event  # only under the checker

    def __init_subclass__(cls) -> None:
        # Python tunes a method to the one class that it meets. Sends and receives alternate, and would undo
        # that at each call, so each class gets its own copy of the busiest methods.
        for name in {"begin", "complete", "collect"} - vars(cls).keys():
            old = getattr(cls, name)
            code = old.__code__.replace()
            setattr(cls, name, FunctionType(code, old.__globals__, name, old.__defaults__, old.__closure__))

    def __init__(self, member: Membership) -> None:
        self.begin(member)

    def begin(self, member: Membership) -> None:
        self.member = member
        self.owner = owner = member.owner
        self.call = owner.call
        self.site = owner.site
        self.done = self.awaited = False
        self.on_done: Callable[[Operation], object] | None = None
        self.error: Exception | None = None
        if owner.world.observed:
            world = owner.world
            self.ticket, self.called_at = next(world.tickets), world.loop.now
            if world.chooser is not None:
                self.began = world.chooser.history.note(owner.world_rank)

    def complete(self, error: Exception | None = None) -> None:
        if not self.done:
            self.done = True
            self.error = error
            if self.on_done is not None:
                self.on_done(self)
            self.owner.notify(self.awaited or error is not None)

    def collect(self) -> Any:
        """Hand the outcome to the program. This runs as the owner, so it may raise or call user code."""
        if self.owner.world.observed:
            world = self.owner.world
            if world.audit is not None:
                world.audit.ended(self)
            if world.chooser is not None and self.error is None:
                world.chooser.history.note(self.owner.world_rank, self.causes())
        if self.error is not None:
            raise self.error
        return self.result()

    def wait(self) -> Any:
        """Wait for it, and return its result."""
        if not self.done:
            wait_all(self.owner, (self,))
        return self.collect()

    def warn(self, kind: str, message: str) -> None:
        self.owner.warn(kind, message, self.site)

    # Each kind of operation overrides some of the rest.

    def result(self) -> Any:
        return None

    def envelope(self) -> tuple[int, int, int]:
        """The source, the tag and the bytes for its Status."""
        return NO_ENVELOPE

    def cancel(self) -> None:
        """Take it back, if it has not yet found its partner."""

    def release(self) -> None:
        """Let a `held` operation complete early."""

    def notice_failure(self) -> None:
        """Complete with an error, if a death or a revocation means that it never will otherwise."""

    def abandon(self) -> None:
        """Its owner has died."""

    @property
    def held(self) -> bool:
        """Whether it is waiting although MPI would be free to let it complete."""
        return False

    @property
    def under_way(self) -> bool:
        """Whether it will complete with no more help from any rank."""
        return False

    def partners(self) -> Sequence[int]:
        """The ranks that it waits for, numbered as in COMM_WORLD."""
        return ()

    def last_partner(self) -> tuple[int, float] | None:
        """Once it is done: the rank whose call it needed last, and the time of that call."""
        return None

    def causes(self) -> Sequence[Event]:
        """What other ranks must have done, on any MPI, for it to be complete."""
        return ()

    def __str__(self) -> str:
        return self.call


def wait_all(rank: Rank, operations: Collection[Operation]) -> None:
    """Return when all are complete, or when one has met a failed rank."""
    world, last = rank.world, None
    rank.waiting, rank.waiting_since = operations, world.loop.now
    for operation in operations:
        operation.awaited = True
        while not (operation.done or (world.has_failures and _any_failed(operations))):
            last = operation
            rank.block()
    rank.waiting = ()
    if world.network.record:
        end_waiting(rank, last)


def wait_any(rank: Rank, operations: Sequence[Operation]) -> Operation:
    """Return the first that is complete, or the one that the checker picks."""
    world = rank.world
    rank.waiting, rank.waiting_since = operations, world.loop.now
    rank.wants_any = world.chooser is not None and len(operations) > 1
    for operation in operations:
        operation.awaited = True
    while rank.wants_any or not any(each.done for each in rank.waiting):
        if world.has_failures and _any_failed(operations):
            break
        rank.block()
    first: Operation = next(each for each in rank.waiting if each.done or each.error)
    rank.wants_any = False
    end_waiting(rank, first)
    return first


def end_waiting(rank: Rank, ended_by: Operation | None = None) -> None:
    rank.waiting = ()
    network = rank.world.network
    if network.record and (now := network.loop.now) > rank.waiting_since:
        network.spans.append(span := Span(rank.world_rank, "wait", rank.waiting_since, now, rank.call))
        span.site = rank.site
        if ended_by is not None and ended_by.done and (partner := ended_by.last_partner()) is not None:
            span.waited_for, span.partner_ready = partner


def _any_failed(operations: Collection[Operation]) -> bool:
    for operation in operations:
        operation.notice_failure()
    return any(operation.error is not None for operation in operations)
