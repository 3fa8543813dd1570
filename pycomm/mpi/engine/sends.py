"""The four ways to send a message."""

from collections.abc import Sequence
from typing import Any

from pycomm.mpi.engine.buffer import PICKLE, Buffer
from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.history import Event
from pycomm.mpi.engine.operation import Operation, wait_all
from pycomm.mpi.engine.rank import Membership
from pycomm.mpi.engine.world import World
from pycomm.sim.message import Transmission, is_eager
from pycomm.units import format_size

NOTHING = Buffer(b"", 0)
STANDARD, BUFFERED, SYNCHRONOUS, READY = "standard", "buffered", "synchronous", "ready"
BSEND_OVERHEAD = 96
MAX_BACKLOG = 2_000_000_000  # bytes, in messages that no receive has taken
BOOKKEEPING = 2000  # bytes that each of them costs us besides


class SendOp(Operation, Transmission):
    """A send, and the message that the network carries for it. `source` and `target` are world ranks."""

    receive: Any = None  # the `RecvOp` that has taken it
    receive_began: Event | None = None  # only under the checker
    receive_called_at = 0.0

    def __init__(
        self, member: Membership, mode: str, data: Buffer, dest: int, tag: int, blocks: bool
    ) -> None:
        owner, size = member.owner, data.size
        world = owner.world
        network = world.network
        eager = mode is not SYNCHRONOUS and is_eager(size, world.eager_limit)
        target = member.context.world_ranks[dest]
        Transmission.__init__(
            self, owner.world_rank, target, size, eager, tag, owner.call, _sent, _visible, _received
        )
        self.begin(member)
        if world.audit is not None:
            world.audit.sending(self, data, blocks)
        self.mode = mode
        self.room = 0  # taken in the attached buffer
        # A rendezvous reads the program's own array when the receive comes, as real MPI does.
        self.data = (data.detached() if blocks else data.copy()) if eager else data
        # The program's buffer, and what it must still hold.
        self.lent = None if blocks or data.element == PICKLE else (data, self.data.read())
        if world.has_failures or mode is not STANDARD:
            self._prepare()
            if self.done:
                return
        world.unmatched[self] = None
        world.backlog += size + BOOKKEEPING if eager else BOOKKEEPING
        if world.backlog > MAX_BACKLOG:
            _check_backlog(world)
        if network.record or world.polling_effort:
            self.label = f"{self.call}, tag {tag}" if tag else self.call
            world.progress()

        network.send(self)
        if self.cost.send_cpu:  # even a non-blocking send costs its caller the overhead
            if eager and not self.done:
                wait_all(owner, (self,))
            if network.cpu_free[self.source] > world.loop.now:
                owner.idle_until(network.cpu_free[self.source])
        if mode is BUFFERED or (eager and not blocks):
            self.done = True  # MPI has its own copy

    def _prepare(self) -> None:
        """What only a few sends need."""
        world = self.owner.world
        if world.has_failures:
            self.notice_failure()
        if self.mode is BUFFERED and not self.done:
            self.data = self.data.copy()
            self._take_room()
        elif self.mode is READY and not world.observed:  # to see whether its receive is posted later
            world.observed, self.ticket = True, next(world.tickets)

    def _take_room(self) -> None:
        owner, needed = self.owner, int(self.size) + BSEND_OVERHEAD
        if needed > owner.room:
            space = "none is attached" if owner.attached is None else f"only {owner.room:,.0f} are free"
            cause = f"Insufficient space in Bsend buffer: {self.call} needs {needed:,} bytes, and {space}."
            raise misuse(Code.ERR_BUFFER, cause, "bsend_buffer")
        owner.room -= needed
        self.room = needed
        owner.buffered[self] = Draining(self)

    def give_room_back(self) -> None:
        self.owner.room += self.room
        self.owner.buffered.pop(self).complete()

    def result(self) -> None:
        if self.lent is not None:
            (buffer, original), self.lent = self.lent, None
            if buffer.read() != original:
                cause = (
                    f"The buffer of this {self} was changed before the request was completed at line "
                    f"{self.owner.site.line}. The receiver may get the old values, the new, or a mixture."
                )
                self.warn("buffer_reuse", cause)

    def drop(self) -> None:
        """Make sure that no receive takes it."""
        if self in self.owner.world.unmatched:
            del self.owner.world.unmatched[self]
            if self.visible and self.receive is None:
                self.member.context.mailboxes[self.target].remove(self)

    def cancel(self) -> None:
        if not self.done and not self.eager and self.receive is None:
            self.drop()
            self.cancelled, self.lent = True, None
            self.complete()

    def release(self) -> None:
        self.data = self.data.copy()
        self.complete()

    def notice_failure(self) -> None:
        if not self.matched and not self.done and (error := self.member.failure_with(self.target)):
            self.drop()
            self.complete(error)

    @property
    def held(self) -> bool:
        return not self.done and not self.matched and self.mode in (STANDARD, READY)

    @property
    def under_way(self) -> bool:
        return self.eager or self.matched

    def partners(self) -> Sequence[int]:
        return (self.target,)

    def last_partner(self) -> tuple[int, float] | None:
        return (self.target, self.receive_called_at) if self.matched and not self.eager else None

    def causes(self) -> Sequence[Event]:
        return (self.receive_began,) if self.receive_began and self.mode is SYNCHRONOUS else ()

    def __str__(self) -> str:
        return f"{self.call} to rank {self.target} (tag {self.tag}, {format_size(self.size)})"


def _check_backlog(world: World) -> None:
    """Receives do not count the backlog down, so count it afresh."""
    world.backlog = sum(message.size * message.eager + BOOKKEEPING for message in world.unmatched)
    if world.backlog > 0.9 * MAX_BACKLOG:
        world.halt("limit", f"{len(world.unmatched):,} messages were waiting for a receive")


# What the network calls as the message goes.


def _sent(message: SendOp) -> None:
    if message.awaited or not message.eager:
        message.complete()
    else:
        message.done = True  # it is no news to its sender
    if message.room:
        message.give_room_back()


def _visible(message: SendOp) -> None:
    world = message.owner.world
    if message in world.unmatched:
        receive = message.member.context.mailboxes[message.target].arrive(message)
        if receive is not None:
            receive.take(message)
        else:
            target = world.ranks[message.target]
            if target.probe is not None and world.chooser is None:
                target.probe.look()
            target.notify()
    if world.dead and message.source in world.dead:  # a receive from the dead fails once nothing can come
        world.ranks[message.target].notify(wake=True)


def _received(message: SendOp) -> None:
    receive = message.receive
    if not receive.blocks:
        receive.deliver()
    receive.complete()
    message.receive, message.data = None, NOTHING  # the trace keeps this message, but need not keep its bytes


class Draining(Operation):
    """A buffered send's stay in the attached buffer, which Detach_buffer waits out."""

    def __init__(self, message: SendOp) -> None:
        super().__init__(message.member)
        self.message = message

    def notice_failure(self) -> None:
        message = self.message
        if not self.done and not message.under_way and self.member.failure_with(message.target):
            message.drop()
            message.give_room_back()

    def partners(self) -> Sequence[int]:
        return self.message.partners()

    def last_partner(self) -> tuple[int, float] | None:
        return self.message.last_partner()

    def __str__(self) -> str:
        return str(self.message)
