"""Put, Get and the atomics: messages that need no receive.

The target's network card serves them, as with RDMA, so they take none of the target's CPU time.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pycomm.mpi.engine.buffer import Buffer
from pycomm.mpi.engine.history import Event
from pycomm.mpi.engine.operation import Operation
from pycomm.mpi.engine.races import Access
from pycomm.mpi.engine.rank import Membership, Rank
from pycomm.mpi.engine.window import Exposure, Place
from pycomm.mpi.engine.world import turn
from pycomm.sim.message import Control, Transmission, is_eager


def transmit(source: Rank, target: Rank, size: int | None, label: str, then: Callable[[], object]) -> None:
    """Call `then` when the message is there. Without a `size` it is a signal. To oneself it takes no time."""
    if source is target:
        then()
        return
    world = source.world

    def arrive(message: Transmission) -> None:
        message.end, message.on_visible = world.loop.now, None
        then()

    kind = Control if size is None else Transmission
    message = kind(source.world_rank, target.world_rank, size or 0, True, 0, label, None, arrive)
    message.site = source.site
    world.progress()
    world.network.send(message, by_card=source is not turn.rank)


def pay_overhead(rank: Rank) -> None:
    """Let the rank's CPU finish sending. This is where other ranks may get a turn."""
    rank.idle_until(rank.world.network.cpu_free[rank.world_rank])


class WindowOp(Operation):
    """It needs no call at the other end."""

    def complete(self, error: Exception | None = None) -> None:
        if self.owner is turn.rank and error is None:
            self.done = True  # in the rank's own window, so it is no news to a loop that polls
        else:
            super().complete(error)

    @property
    def under_way(self) -> bool:
        return True


class RmaOp(WindowOp):
    """One access to a window. It is done when it has taken effect, and any answer is back.

    `data` goes to the target, where `effect(old)` gives the place's new bytes, or None to leave them.
    If there is an `into`, the old bytes come back to it.
    """

    def __init__(
        self,
        member: Membership,
        target: Exposure,
        place: Place,
        lent: Sequence[Buffer],
        into: Buffer | None,
        effect: Callable[[Place], bytes | None] | None,
    ) -> None:
        super().__init__(member)
        self.target, self.place, self.into, self._effect = target, place, into, effect
        self.access: Access | None = None
        self._lent = [(buffer, buffer.read()) for buffer in lent]
        self._size = sum(buffer.size for buffer in lent)
        self.flushed = False  # by Flush_local
        self._old: bytes | None = None
        self._seen: Sequence[Event] = ()
        self._expected = into.read() if into is not None and self.owner.world.strict else None
        if (audit := self.owner.world.audit) is not None:
            audit.carries(self, lent)
            audit.uses(self, lent, [] if into is None else [into], blocks=False)

    def send(self) -> None:
        size = self._size if self._lent else None
        transmit(self.owner, self.target.owner, size, self.call, self._reach_target)
        pay_overhead(self.owner)

    def _reach_target(self) -> None:
        place, world = self.place, self.owner.world
        if world.audit is not None:
            world.audit.exposures.pause(self.target)
        if self.into is not None:
            self._old, self._seen = place.buffer.read(), list(place.segment.news.values())
        if self._effect is not None and (new := self._effect(place)) is not None:
            place.write(new)
            if world.chooser is not None:
                place.segment.news[self.owner] = self.began
            if new != self._old:
                self.target.owner.notify()  # it may be watching its memory
        if world.audit is not None:
            world.audit.exposures.resume(self.target)
        if self._old is None:
            self.complete()
        else:
            transmit(self.target.owner, self.owner, len(self._old), self.call, self.complete)

    @property
    def holds_buffers(self) -> bool:
        """Whether the program must wait before it uses the call's buffers again. A small Put is copied."""
        return self.into is not None or not is_eager(self._size, self.owner.world.eager_limit)

    def result(self) -> None:
        """The buffers are the program's again. A Get's data appears only now, as late as MPI allows."""
        changed = any(buffer.read() != original for buffer, original in self._lent)
        if self.into is not None and self._old is not None:
            changed |= self._expected is not None and self.into.read() != self._expected
            self.into.fill(self._old)
            if self.access is not None:  # its answer shows that it has taken effect
                chooser = self.owner.world.chooser
                self.access.end(chooser.history.note(self.owner.world_rank) if chooser else None)
        self._lent, self._old, self._seen = [], None, ()
        if changed:
            cause = f"The buffer of this {self} was changed before the {self.owner.call} at line "
            self.warn("buffer_reuse", f"{cause}{self.owner.site.line} completed it.")

    def partners(self) -> Sequence[int]:
        return (self.target.owner.world_rank,)

    def causes(self) -> Sequence[Event]:
        return self._seen

    def __str__(self) -> str:
        return f"{self.call} on rank {self.target.owner.world_rank}"


class RmaRequest(WindowOp):
    """What Rput and its like return. It is done when the buffers are free, not when a write has landed."""

    def __init__(self, member: Membership, operation: RmaOp | None) -> None:
        super().__init__(member)
        self.operation = operation
        if operation is None or operation.done or not operation.holds_buffers:
            self.done = True
        else:
            operation.on_done = lambda _: self.complete()

    def result(self) -> Any:
        return self.operation and self.operation.collect()


class Acknowledgement(WindowOp):
    """The target's word that a rank's writes have landed."""

    def __init__(self, member: Membership, target: Exposure) -> None:
        super().__init__(member)

        transmit(target.owner, self.owner, None, "acknowledgement", self.complete)
