"""Who sent a message, with what tag, and how much."""

from typing import Any

from pycomm.mpi.api.datatypes import BY_NAME, Datatype
from pycomm.mpi.api.unsupported import lacking
from pycomm.mpi.engine.operation import ANY_SOURCE, ANY_TAG, NO_ENVELOPE, UNDEFINED, Operation


@lacking("tomemory py2f f2py")
class Status:
    __module__ = "mpi4py.MPI"

    source, tag, count, error, cancelled = ANY_SOURCE, ANY_TAG, 0, 0, False

    def __init__(self, status: "Status | None" = None) -> None:
        if status is not None:
            vars(self).update(vars(_checked(status)))

    def __eq__(self, other: object) -> bool:
        fields = "source", "tag", "count", "error", "cancelled"
        return isinstance(other, Status) and all(
            getattr(self, name) == getattr(other, name) for name in fields
        )

    def Get_source(self) -> int:
        return self.source

    def Get_tag(self) -> int:
        return self.tag

    def Get_error(self) -> int:
        return self.error

    def Get_count(self, datatype: Datatype = BY_NAME["BYTE"]) -> int:
        entries, odd = divmod(self.count, datatype.size) if datatype.size else (0, self.count)
        return UNDEFINED if odd else int(entries)

    def Get_elements(self, datatype: Datatype) -> int:
        elements = datatype._typemap.elements_in(self.count)
        return UNDEFINED if elements is None else elements

    def Is_cancelled(self) -> bool:
        return self.cancelled

    def Set_source(self, source: int) -> None:
        self.source = source

    def Set_tag(self, tag: int) -> None:
        self.tag = tag

    def Set_error(self, error: int) -> None:
        self.error = error

    def Set_elements(self, datatype: Datatype, count: int) -> None:
        self.count = count * datatype.size // (datatype._typemap.elements_in(datatype.size) or 1)

    def Set_cancelled(self, flag: bool) -> None:
        self.cancelled = bool(flag)


def _checked(status: Any) -> Status:
    if not isinstance(status, Status):
        raise TypeError(f"Argument 'status' has incorrect type (expected MPI.Status, got {status!r:.40})")
    return status


def report(status: Status | None, operation: Operation | None) -> None:
    """Fill in the program's Status, if it gave one. With no operation, the status is empty."""
    if status is not None:
        if type(status) is not Status:
            _checked(status)
        status.source, status.tag, status.count = NO_ENVELOPE if operation is None else operation.envelope()
        status.cancelled, status.error = operation is not None and operation.cancelled, 0
