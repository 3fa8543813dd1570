"""Receiving a message, and probing for one."""

from collections.abc import Sequence
from typing import Any

from pycomm.mpi.engine.buffer import PICKLE, Buffer, disagreement
from pycomm.mpi.engine.errors import Code, MPIError, misuse
from pycomm.mpi.engine.history import Event, happens_before
from pycomm.mpi.engine.operation import ANY_SOURCE, NO_ENVELOPE, Operation
from pycomm.mpi.engine.rank import Membership
from pycomm.mpi.engine.sends import READY, SendOp
from pycomm.mpi.findings import blame
from pycomm.sim.matching import ANY


class RecvOp(Operation):
    """A receive. Without a buffer, it takes a pickle of any size. Mprobe may have `probed` its message."""

    def __init__(
        self,
        member: Membership,
        into: Buffer | None,
        source: int,
        tag: int,
        blocks: bool,
        probed: SendOp | None = None,
    ) -> None:
        self.begin(member)
        self.into = into
        self.blocks = blocks
        self.source = ANY if source == ANY_SOURCE else member.context.world_ranks[source]
        self.tag = tag  # ANY_TAG is ANY
        self.mailbox = member.mailbox
        self.message: Any = None  # the `SendOp` that it has taken
        self.expected: bytes | None = None  # what the program's buffer should hold, to see if it changes
        world = self.owner.world
        if world.audit is not None and into is not None and into.element != PICKLE:
            self.expected = None if blocks else into.read()
            world.audit.uses(self, (), [into], blocks)
        if member.context.revoked:
            self.complete(member.failure_with(ANY))
        elif probed is not None:
            self.take(probed)
        elif world.chooser is None or not world.chooser.defer(self):
            self.post()

    def post(self) -> None:
        message: Any = self.mailbox.post(self.source, self.tag, self)
        if message is not None:
            self.take(message)

    def envelope(self) -> tuple[int, int, int]:
        message = self.message
        return NO_ENVELOPE if message is None else (message.member.rank, message.tag, int(message.size))

    def accepts(self, message: SendOp) -> bool:
        return self.source in (ANY, message.source) and self.tag in (ANY, message.tag)

    def take(self, message: SendOp) -> None:
        """The two are matched. The data may still be on its way."""
        world = self.owner.world
        del world.unmatched[message]
        self.message = message
        message.receive = self
        self.data = data = message.data
        if world.observed:
            self._note_match(message)
        if self.blocks and self.into is not None:
            self.into.fill(data.memory if message.eager else data.view())  # nobody can look yet
        elif not message.eager:
            self.data = data.copy()
        world.network.receive(message)

    def _note_match(self, message: SendOp) -> None:
        world = self.owner.world
        if world.network.record:
            message.receive_site, message.receive_called_at = self.site, self.called_at
        if world.chooser is not None:
            world.chooser.matched(message)
            message.receive_began = self.began
        if message.mode is READY:
            self._check_ready(message)

    def deliver(self) -> None:
        """The last byte is in. A blocking receive does not need this, for `take` has stored its data."""
        if self.into is not None and self.into.element != PICKLE:
            if self.expected is None:
                self.into.fill(self.data.memory)
            else:
                self._check_untouched()
                self.into.fill(self.data.memory)
                self.expected = self.into.read()

    def result(self) -> Any:
        if self.message is None:  # it was cancelled
            return None
        data, into = self.data, self.into
        if self.expected is not None:
            self._check_untouched()
        if into is not None:
            if data.size > into.size or data.element != into.element or data.fortran is not into.fortran:
                self._check_fit(data, into)
            if into.element != PICKLE:
                return None
        try:
            return self.owner.loads(data.view()) if data.size else None
        except Exception as error:
            if data.element != PICKLE:
                error.add_note(
                    f"Rank {self.message.source} ({self.message.site}) sent a buffer, not a pickle."
                )
            raise blame(error, "rank_exception" if data.element == PICKLE else "pickle_buffer_mix") from None

    def _check_fit(self, data: Buffer, into: Buffer) -> None:
        message = self.message
        mismatch = disagreement(data, into, message.source, message.site)
        if data.size > into.size:
            cause = f"rank {message.source} ({message.site}) sent {data.size:,} bytes, and the buffer of "
            cause += f"{self.call} holds {into.size:,}."
            if into.element == PICKLE and into.size < self.member.size:
                cause += f" That size is an argument of {self.call}. If it is meant as a rank, write source=."
            elif into.element == PICKLE:
                cause += f" Give {self.call} a larger one, such as bytearray(1 << 20)."
            if mismatch is None or mismatch[0] == "layout_mismatch":
                raise self._at_post(misuse(Code.ERR_TRUNCATE, cause, "truncation"))
            raise self._at_post(misuse(Code.ERR_TRUNCATE, f"{cause} {mismatch[1]}", mismatch[0]))
        if mismatch is not None and into.element != PICKLE:
            others = [(message.source, message.site)]
            self.owner.world.find(mismatch[0], self.owner.world_rank, self.site, mismatch[1], others)

    def _at_post(self, error: MPIError) -> MPIError:
        vars(error)["finding_site"] = self.site
        return error

    def _check_untouched(self) -> None:
        if self.into and self.into.read() != self.expected:
            cause = (
                f"The buffer of this {self} was changed, by the program or by another receive, before the "
                "request was completed."
            )
            self.warn("buffer_reuse", cause)

    def _check_ready(self, message: SendOp) -> None:
        if self.ticket > message.ticket:
            problem = "starts before"
        elif self.owner.world.chooser is not None and not happens_before(self.began, message.began):
            problem = "may start before"
        else:
            return
        cause = f"{message} {problem} its receive ({self.site}) is posted. The standard forbids that."
        others = [(self.owner.world_rank, self.site)]
        self.owner.world.find("rsend_early", message.source, message.site, cause, others)

    def drop(self) -> None:
        chooser = self.owner.world.chooser
        if chooser is None or not chooser.forget(self):
            self.mailbox.cancel(self.source, self.tag, self)

    def cancel(self) -> None:
        if not self.done and self.message is None:
            self.drop()
            self.cancelled = True
            self.complete()

    def abandon(self) -> None:
        if not self.done:
            self.drop()

    def notice_failure(self) -> None:
        if self.done or self.message is not None:
            return
        error = self.member.failure_with(self.source)
        self.error = None
        if error is None:
            return
        if error.error_class == Code.ERR_PROC_FAILED:
            if any(each.target == self.owner.world_rank and not each.visible for each in self._last_words()):
                return
            if self.source == ANY and not self.blocks:  # the request lives on
                self.error = MPIError(Code.ERR_PROC_FAILED_PENDING, "call Ack_failed, and wait again.")
                return
        self.drop()
        self.complete(error)

    def _last_words(self) -> list[SendOp]:
        return [each for each in self.owner.world.unmatched if each.source == self.source]

    def partners(self) -> Sequence[int]:
        if self.source != ANY:
            return (self.source,)
        return [rank for rank in self.member.context.world_ranks if rank != self.owner.world_rank]

    def last_partner(self) -> tuple[int, float] | None:
        return (self.message.source, self.message.called_at) if self.message else None

    @property
    def under_way(self) -> bool:
        return self.message is not None

    def causes(self) -> Sequence[Event]:
        return (self.message.began,) if self.message else ()

    def __str__(self) -> str:
        source = "any rank" if self.source == ANY else f"rank {self.source}"
        return f"{self.call} from {source} ({'any tag' if self.tag == ANY else f'tag {self.tag}'})"


class Probe(RecvOp):
    """Finds the message that a receive would take, and leaves it where it is."""

    def post(self) -> None:
        self.owner.probe = self
        self.look()

    def look(self) -> None:
        message: Any = self.mailbox.peek(self.source, self.tag)
        if message is not None:
            self.take(message)

    def take(self, message: SendOp) -> None:
        self.message, self.owner.probe = message, None
        self.complete()

    def complete(self, error: Exception | None = None) -> None:
        self.done, self.error = True, error
        if self.owner.blocked:  # otherwise it is no news, and must not make a polling loop seem to get on
            self.owner.notify(wake=True)

    def result(self) -> None:
        pass

    def drop(self) -> None:
        self.owner.probe = None
        if self.owner.world.chooser is not None:
            self.owner.world.chooser.forget(self)


class MatchedProbe(Probe):
    """Also sets the message aside, so that only a receive that names it can take it."""

    def take(self, message: SendOp) -> None:
        self.mailbox.remove(message)
        message.receive = self
        if self.owner.world.chooser is not None:
            self.owner.world.chooser.matched(message)
        super().take(message)


class ExchangeOp(Operation):
    """A send and a receive under one request."""

    def __init__(self, send: Operation, receive: Operation) -> None:
        super().__init__(send.member)
        self.parts = receive, send
        send.on_done = receive.on_done = self._review
        self._review(self)

    def _review(self, _: Operation) -> None:
        error = self.parts[0].error or self.parts[1].error
        if error or not self._pending():
            self.parts[0].on_done = self.parts[1].on_done = None
            self.complete(error)

    def envelope(self) -> tuple[int, int, int]:
        return self.parts[0].envelope()

    def _pending(self) -> list[Operation]:
        return [part for part in self.parts if not part.done]

    def result(self) -> None:
        for part in self.parts:
            part.collect()

    def notice_failure(self) -> None:
        for part in self.parts:
            part.notice_failure()

    def abandon(self) -> None:
        self.parts[0].abandon()

    @property
    def under_way(self) -> bool:
        return all(part.under_way for part in self._pending())

    def partners(self) -> Sequence[int]:
        return [rank for part in self._pending() for rank in part.partners()]

    def last_partner(self) -> tuple[int, float] | None:
        partners = filter(None, (part.last_partner() for part in self.parts))
        return max(partners, key=lambda partner: partner[1], default=None)

    def __str__(self) -> str:
        return " and ".join(map(str, self._pending() or self.parts))
