"""A communicator's sends and receives. Capitalised calls take buffers, and the others any object."""

import sys
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

from pycomm.mpi.api.base import MAX_TAG, CommBase, checked_rank, checked_tag, member_of, pack
from pycomm.mpi.api.buffers import single
from pycomm.mpi.api.memory import view_of
from pycomm.mpi.api.region import check_apart
from pycomm.mpi.api.request import Prequest, Request
from pycomm.mpi.api.status import Status, report
from pycomm.mpi.engine.buffer import PICKLE, Buffer
from pycomm.mpi.engine.calls import call
from pycomm.mpi.engine.operation import ANY_SOURCE, ANY_TAG, PROC_NULL, Operation, wait_all
from pycomm.mpi.engine.rank import Membership
from pycomm.mpi.engine.receives import ExchangeOp, RecvOp
from pycomm.mpi.engine.sends import BUFFERED, READY, STANDARD, SYNCHRONOUS, SendOp


class Nobody(Operation):
    """A send to PROC_NULL, or a receive from it."""

    def __init__(self, member: Membership) -> None:
        super().__init__(member)
        self.done = True

    def envelope(self) -> tuple[int, int, int]:
        return PROC_NULL, ANY_TAG, 0


def _outgoing(buf: Any, dest: int) -> Any:
    return None if dest == PROC_NULL else single(buf, False)


def _incoming(buf: Any, source: int) -> Any:
    return None if source == PROC_NULL else single(buf, True)


def _both_ways(sendbuf: Any, dest: int, recvbuf: Any, source: int) -> tuple[Any, Any]:
    if type(recvbuf) is int and source != PROC_NULL:
        raise TypeError("recvbuf is an integer. It follows dest and sendtag: write recvbuf= and source=.")
    data = None if dest == PROC_NULL else single(sendbuf, False)
    into = None if source == PROC_NULL else single(recvbuf, True)
    if data is not None and into is not None:
        check_apart(data, into, refuse=False)
    return data, into


def _room_for_pickle(buf: Any) -> Buffer | None:
    if buf is None:
        return None
    size = int(buf) if type(buf) is int or isinstance(buf, Integral) else view_of(buf, True).nbytes
    return Buffer(b"", size, element=PICKLE)


def _send(member: Membership, mode: str, data: Any, dest: int, tag: int, blocks: bool) -> Operation:
    if not (type(dest) is type(tag) is int and 0 <= dest < member.size and 0 <= tag <= MAX_TAG):
        if dest == PROC_NULL:
            return Nobody(member)
        dest, tag = checked_rank(member, dest, "destination"), checked_tag(tag)
    return SendOp(member, mode, data, dest, tag, blocks)


def _send_copy(member: Membership, data: Any, dest: int, tag: int, blocks: bool) -> Operation:
    """For a call whose receive may overwrite the buffer before the send has read it."""
    if data is None or (audit := member.owner.world.audit) is None:
        return _send(member, STANDARD, data and data.detached(), dest, tag, blocks)
    sending = _send(member, STANDARD, data.copy(), dest, tag, blocks)
    audit.uses(sending, [data], (), blocks=True)
    return sending


def begin_receive(
    member: Membership, into: Any, source: int, tag: int, blocks: bool, kind: type[RecvOp] = RecvOp
) -> Operation:
    if not (type(source) is int and 0 <= source < member.size) and source != ANY_SOURCE:
        if source == PROC_NULL:
            return Nobody(member)
        source = checked_rank(member, source, "source")
    if not (type(tag) is int and ANY_TAG <= tag <= MAX_TAG):
        tag = ANY_TAG if tag == ANY_TAG else checked_tag(tag)
    return kind(member, into, source, tag, blocks)


def complete(operation: Operation, status: Status | None = None) -> Any:
    if not operation.done:
        wait_all(operation.owner, (operation,))
    if status is not None:
        report(status, operation)
    return operation.collect()


def _exchange(sending: Operation, receiving: Operation, status: Status | None) -> Any:
    wait_all(sending.owner, (receiving, sending))
    if sending.error is not None:
        receiving.cancel()
    sending.collect()
    return complete(receiving, status)


def _sender(name: str, mode: str) -> Callable[..., Any]:
    """Every send is one of the four modes, on a buffer or an object, blocking or not."""
    blocks = name[0] not in "Ii"
    then: Callable[[Operation], Any] = Operation.wait if blocks else Request._begun

    def of_buffer(self: CommBase, buf: Any, dest: int, tag: int = 0) -> Any:
        data = None if dest == PROC_NULL else single(buf, False)
        return then(_send(member_of(self), mode, data, dest, tag, blocks))

    def of_object(self: CommBase, obj: Any, dest: int, tag: int = 0) -> Any:
        data = None if dest == PROC_NULL else pack(obj)
        return then(_send(member_of(self), mode, data, dest, tag, blocks))

    def persistent(self: CommBase, buf: Any, dest: int, tag: int = 0) -> Any:
        member, data = member_of(self), _outgoing(buf, dest)
        return Prequest._ready_to(lambda: _send(member, mode, data, dest, tag, False))

    method: Any = persistent if name.endswith("_init") else of_object if name.islower() else of_buffer
    method.__name__ = method.__qualname__ = name
    return call(method)  # type: ignore[no-any-return]


def _senders(mode: str, names: str) -> list[Callable[..., Any]]:
    return [_sender(name, mode) for name in names.split()]


class PointToPoint(CommBase):
    Send, Isend, Send_init, send, isend = _senders(STANDARD, "Send Isend Send_init send isend")
    Bsend, Ibsend, Bsend_init, bsend, ibsend = _senders(BUFFERED, "Bsend Ibsend Bsend_init bsend ibsend")
    Ssend, Issend, Ssend_init, ssend, issend = _senders(SYNCHRONOUS, "Ssend Issend Ssend_init ssend issend")
    Rsend, Irsend, Rsend_init = _senders(READY, "Rsend Irsend Rsend_init")

    @call
    def Recv(self, buf: Any, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Any = None) -> None:
        into = None if source == PROC_NULL else single(buf, True)
        complete(begin_receive(member_of(self), into, source, tag, True), status)

    @call
    def recv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Any = None) -> Any:
        if buf is not None:
            warnings.warn("the 'buf' argument is deprecated", UserWarning, stacklevel=3)
            buf = _room_for_pickle(buf)
        return complete(begin_receive(member_of(self), buf, source, tag, True), status)

    @call
    def Irecv(self, buf: Any, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        into = None if source == PROC_NULL else single(buf, True)
        return Request._begun(begin_receive(member_of(self), into, source, tag, False))

    @call
    def irecv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        room = _room_for_pickle(sys.modules["mpi4py"].rc.irecv_bufsz if buf is None else buf)
        return Request._begun(begin_receive(member_of(self), room, source, tag, False))

    @call
    def Recv_init(self, buf: Any, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Prequest:
        member, into = member_of(self), _incoming(buf, source)
        return Prequest._ready_to(lambda: begin_receive(member, into, source, tag, False))

    @call
    def Sendrecv(
        self,
        sendbuf: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Any = None,
    ) -> None:
        member, (data, into) = member_of(self), _both_ways(sendbuf, dest, recvbuf, source)
        sending = _send_copy(member, data, dest, sendtag, True)
        _exchange(sending, begin_receive(member, into, source, recvtag, True), status)

    @call
    def sendrecv(
        self,
        sendobj: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Any = None,
    ) -> Any:
        member, room = member_of(self), _room_for_pickle(recvbuf)
        sending = _send(member, STANDARD, None if dest == PROC_NULL else pack(sendobj), dest, sendtag, True)
        return _exchange(sending, begin_receive(member, room, source, recvtag, True), status)

    @call
    def Sendrecv_replace(
        self,
        buf: Any,
        dest: int,
        sendtag: int = 0,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Any = None,
    ) -> None:
        member, data, into = member_of(self), _outgoing(buf, dest), _incoming(buf, source)
        sending = _send_copy(member, data, dest, sendtag, True)
        _exchange(sending, begin_receive(member, into, source, recvtag, True), status)

    @call
    def Isendrecv(
        self,
        sendbuf: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
    ) -> Request:
        member, (data, into) = member_of(self), _both_ways(sendbuf, dest, recvbuf, source)
        sending = _send(member, STANDARD, data, dest, sendtag, False)
        return Request._begun(ExchangeOp(sending, begin_receive(member, into, source, recvtag, False)))

    @call
    def Isendrecv_replace(
        self, buf: Any, dest: int, sendtag: int = 0, source: int = ANY_SOURCE, recvtag: int = ANY_TAG
    ) -> Request:
        member, data, into = member_of(self), _outgoing(buf, dest), _incoming(buf, source)
        sending = _send_copy(member, data, dest, sendtag, False)
        return Request._begun(ExchangeOp(sending, begin_receive(member, into, source, recvtag, False)))
