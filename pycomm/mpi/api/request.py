"""Requests, and the Wait and Test families. The lower-case calls also return the objects received."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from pycomm.mpi.api.handles import Handle
from pycomm.mpi.api.request_sets import RequestSet, Slot, Unready, is_ready, operation_of
from pycomm.mpi.api.status import Status, report
from pycomm.mpi.api.unsupported import lacking
from pycomm.mpi.engine.calls import call, current
from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.operation import UNDEFINED, Operation, end_waiting, wait_all, wait_any
from pycomm.mpi.engine.polling import is_hidden, poll_failed
from pycomm.mpi.engine.rank import Rank

Requests = Sequence["Request"]
Statuses = list[Status] | None
_blank = object.__new__


@lacking("Get_status_any Get_status_all Get_status_some get_status_any get_status_all get_status_some")
class Request(Handle):
    _family = "Request"

    @staticmethod
    def _begun(operation: Operation) -> "Request":
        operation.owner.open[operation] = None
        request = _blank(Request)
        request._handle = Slot(operation)
        return request

    def _finish(self, status: Status | None) -> Any:
        slot = self._handle
        operation = slot and slot.operation
        if status is not None:
            report(status, operation)
        if operation is None:
            return None
        if operation.done:
            slot.operation = None
            operation.owner.open.pop(operation, None)
            if slot.start is None:
                self._handle = slot.place = None
        elif operation.error is not None:  # a wildcard receive outlives a failure
            raise operation.error
        return operation.collect()

    def _wait(self, status: Status | None) -> Any:
        operation = operation_of(self)
        if operation is not None and not operation.done:
            wait_all(operation.owner, (operation,))
        return self._finish(status)

    def _is_ready(self) -> bool:
        operation = operation_of(self)
        if operation is None:
            return True
        operation.owner.world.polled = True
        if is_hidden(operation.owner, operation, lambda: [operation] * is_ready(operation)):
            return False
        if not (ready := is_ready(operation)):
            poll_failed(operation.owner, operation, (operation,))
        return ready

    @call
    def wait(self, status: Status | None = None) -> Any:
        return self._wait(status)

    @call
    def Wait(self, status: Status | None = None) -> bool:
        self._wait(status)
        return True

    @call
    def test(self, status: Status | None = None) -> tuple[bool, Any]:
        return (True, self._finish(status)) if self._is_ready() else (False, None)

    @call
    def Test(self, status: Status | None = None) -> bool:
        if ready := self._is_ready():
            self._finish(status)
        return ready

    @call
    def Get_status(self, status: Status | None = None) -> bool:
        if ready := self._is_ready():
            report(status, operation_of(self))
            _hand_back(operation_of(self))
        return ready

    @classmethod
    @call
    def waitall(cls, requests: Requests, statuses: Statuses = None) -> list[Any]:
        wait_all(rank := current(), _operations(requests))
        return _finish_each(rank, requests, statuses)

    @classmethod
    @call
    def testall(cls, requests: Requests, statuses: Statuses = None) -> tuple[bool, list[Any] | None]:
        rank = current()
        if is_hidden(rank, "all", lambda: () if Unready(rank, requests).first else _operations(requests)):
            return False, None
        unready = Unready(rank, requests)
        if unready.first is None:
            rank.world.polled |= bool(_operations(requests))
            return True, _finish_each(rank, requests, statuses)
        rank.world.polled = True
        poll_failed(rank, unready.first, unready)
        return False, None

    @classmethod
    @call
    def waitany(cls, requests: Requests, status: Status | None = None) -> tuple[int, Any]:
        index = _wait_for_one(requests)
        return (
            (UNDEFINED, cls()._finish(status)) if index is None else (index, requests[index]._finish(status))
        )

    @classmethod
    @call
    def testany(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool, Any]:
        ready = _test(requests, 1)
        if ready is None:
            return UNDEFINED, True, cls()._finish(status)
        return (ready[0], True, requests[ready[0]]._finish(status)) if ready else (UNDEFINED, False, None)

    @classmethod
    @call
    def waitsome(cls, requests: Requests, statuses: Statuses = None) -> tuple[Any, Any]:
        first, rank = _wait_for_one(requests), current()
        if first is None:
            return None, None
        rank.world.polled = True
        # Any one may be complete before the others, and the checker has picked this one.
        ready = [first] if rank.world.chooser else RequestSet.of(rank, requests).ready(len(requests))
        return ready, _finish_each(rank, [requests[i] for i in ready], statuses)

    @classmethod
    @call
    def testsome(cls, requests: Requests, statuses: Statuses = None) -> tuple[Any, Any]:
        ready = _test(requests, len(requests))
        if ready is None:
            return None, None
        return ready, _finish_each(current(), [requests[i] for i in ready], statuses)

    @classmethod
    @call
    def Waitall(cls, requests: Requests, statuses: Statuses = None) -> bool:
        wait_all(rank := current(), _operations(requests))
        _finish_each(rank, requests, statuses)
        return True

    @classmethod
    @call
    def Testall(cls, requests: Requests, statuses: Statuses = None) -> bool:
        return cls.testall(requests, statuses)[0]

    @classmethod
    @call
    def Waitany(cls, requests: Requests, status: Status | None = None) -> int:
        return cls.waitany(requests, status)[0]

    @classmethod
    @call
    def Testany(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool]:
        return cls.testany(requests, status)[:2]

    @classmethod
    @call
    def Waitsome(cls, requests: Requests, statuses: Statuses = None) -> Any:
        return cls.waitsome(requests, statuses)[0]

    @classmethod
    @call
    def Testsome(cls, requests: Requests, statuses: Statuses = None) -> Any:
        return cls.testsome(requests, statuses)[0]

    @call
    def Cancel(self) -> None:
        operation = operation_of(self)
        if operation is None:
            raise misuse(Code.ERR_REQUEST, "only an active request can be cancelled.")
        world = current().world
        world.polled = True
        operation.cancel()
        if world.audit is not None:
            world.audit.polls.reveal(operation)

    @call
    def Free(self) -> None:
        if not self:
            raise misuse(Code.ERR_REQUEST, "it is null already. Wait and Test free a request that completes.")
        current().open.pop(operation_of(self), None)
        current().unfreed.pop(self._handle, None)
        _hand_back(operation_of(self))
        if self._handle.place is not None:
            self._handle.place[0].stale = True
        self._handle = None

    cancel, get_status = Cancel, Get_status


class Prequest(Request):
    def __new__(cls, request: Any = None) -> Self:
        self = super().__new__(cls, request)
        if self and self._handle.start is None:
            raise TypeError("expecting a persistent request")
        return self

    @classmethod
    def _ready_to(cls, start: Callable[[], Operation]) -> Self:
        slot, rank = Slot(None, start), current()
        rank.unfreed[slot] = "persistent request", rank.site
        return cls._of(slot)

    @call
    def Start(self) -> None:
        slot = self._handle
        if slot is None or slot.operation is not None:
            raise misuse(Code.ERR_REQUEST, "Start needs a persistent request that is not already active.")
        operation = slot.operation = slot.start()
        operation.owner.open[operation] = None
        if slot.place is not None:
            slot.place[0].watch(slot.place[1], operation)

    @classmethod
    @call
    def Startall(cls, requests: Sequence["Prequest"]) -> None:
        for request in requests:
            request.Start()


REQUEST_NULL = Request._constant("REQUEST_NULL")


def _operations(requests: Requests) -> list[Operation]:
    return [operation for operation in map(operation_of, requests) if operation is not None]


def _hand_back(operation: Operation | None) -> None:
    """The program may now use its buffers, although no Wait has completed it."""
    if operation is not None and (audit := operation.owner.world.audit) is not None:
        audit.ended(operation)


def _wait_for_one(requests: Requests) -> int | None:
    """The index of the first that is complete. None means that no request is active."""
    rank = current()
    world = rank.world
    if world.chooser is None:
        known = RequestSet.of(rank, requests)
        rank.waiting, rank.waiting_since = known.pending, world.loop.now
        while not (ready := known.ready(1)) and known.pending and not world.has_failures:
            rank.block()
        end_waiting(rank, operation_of(requests[ready[0]]) if ready else None)
        if ready or not known.pending:
            return ready[0] if ready else None
    # The checker picks among all that are complete, and a failure may end any of them.
    operations = _operations(requests)
    return list(map(operation_of, requests)).index(wait_any(rank, operations)) if operations else None


def _test(requests: Requests, most: int) -> list[int] | None:
    """The indices of the first `most` that are complete. None means that no request is active."""
    rank = current()
    known, world = RequestSet.of(rank, requests), rank.world
    if is_hidden(rank, "any", lambda: _operations([requests[index] for index in known.ready(most)])):
        return []
    ready = known.ready(most)
    if not ready and not known.pending:
        return None
    world.polled = True
    if not ready:
        poll_failed(rank, next(reversed(known.pending)), known.pending)
    elif world.chooser is not None and (first := _wait_for_one(requests)) is not None:
        return [first]
    return ready


def _finish_each(rank: Rank, requests: Requests, statuses: Statuses) -> list[Any]:
    if rank.world.has_failures:
        for request in requests:
            if (operation := operation_of(request)) is not None and operation.error is not None:
                request._finish(None)  # it raises, and the others may never complete
    if statuses is None:
        return [request._finish(None) for request in requests]
    if isinstance(statuses, list):
        statuses += [Status() for _ in range(len(requests) - len(statuses))]
    given = [*statuses, *[None] * len(requests)]
    return [request._finish(status) for request, status in zip(requests, given, strict=False)]
