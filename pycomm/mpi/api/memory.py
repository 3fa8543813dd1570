"""Raw memory and its addresses. The ranks share a real process, so an address is the real one."""

import ctypes
import weakref
from typing import Any

import numpy as np

from pycomm.mpi.api.handles import Marker, integer
from pycomm.mpi.engine.calls import current
from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.typemap import Ints
from pycomm.mpi.findings import blame

BOTTOM = Marker("BOTTOM")
ADVICE = "Make it a NumPy array. Only lower-case calls, such as send, take any object."


def view_of(data: Any, writable: bool) -> memoryview:
    try:
        view = memoryview(bytearray() if data is None or data is BOTTOM else data)
    except TypeError:
        raise TypeError(f"message: expecting a buffer, not {type(data).__name__}. {ADVICE}") from None
    if not view.contiguous:
        cause = (
            f"buffer is not contiguous: its elements lie {view.strides} bytes apart, with gaps or backwards"
        )
        raise blame(BufferError(cause), "noncontiguous_buffer")
    if writable and view.readonly:
        raise BufferError("Object is not writable.")
    return view


def flat(view: memoryview) -> memoryview:
    """Its bytes, in the order in which they lie in memory."""
    if not view.nbytes:
        return memoryview(bytearray())
    return (view if view.c_contiguous else np.asarray(view.obj).T.data).cast("B")


def address_of(memory: Any) -> int:
    if not len(memory):
        return 0
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(memory))
    except TypeError:  # it is read-only, and NumPy's way is slower
        return int(np.frombuffer(memory, np.uint8).__array_interface__["data"][0])


def owner_of(view: memoryview) -> Any:
    """The whole object that a view is part of."""
    owner: Any = view.obj
    while (base := owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)) is not None:
        try:
            view_of(base, False)
        except (TypeError, BufferError):  # it shows no memory of its own
            break
        owner = base
    return owner


def Get_address(location: Any) -> int:
    view = view_of(location, False)
    if view.nbytes:  # from now on a datatype may reach it from anywhere
        owner = owner_of(view)
        addressed, key = current().local.setdefault("addressed", {}), id(owner)
        try:
            addressed[key] = weakref.ref(owner, lambda _: addressed.pop(key, None))
        except TypeError:  # a bytearray, say, of whose end nobody is told
            addressed[key] = lambda: owner
    return address_of(flat(view))


def reach_by_address(starts: Ints, ends: Ints, writable: bool) -> tuple[memoryview, int] | None:
    """Memory that spans these pieces, and its address. None unless Get_address has seen them all."""
    views: list[memoryview] = []
    reached = np.zeros(len(starts), np.bool_)
    for reference in reversed(list(current().local.get("addressed", {}).values())):
        if views and reached.all():  # the newest are the likeliest
            break
        view = flat(view_of(reference(), False))
        inside = (starts >= (address := address_of(view))) & (ends <= address + len(view))
        if inside.any() and not (writable and view.readonly):
            views.append(view)
            reached |= inside
    if not reached.all():
        return None
    low = int(starts.min())
    span = (ctypes.c_ubyte * (int(ends.max()) - low)).from_address(low)
    vars(span)["keeps"] = views
    return memoryview(span).cast("B"), low


class Memory(np.ndarray[Any, Any]):
    """MPI.buffer: bytes that may be some other object's. On Python 3.11 only an array can lend those."""

    __module__, __qualname__ = "mpi4py.MPI", "buffer"

    def __new__(cls, buf: Any = None) -> "Memory":
        return np.frombuffer(flat(view_of(buf, False)), np.uint8).view(cls)

    @classmethod
    def allocate(cls, nbytes: int, clear: bool = False) -> "Memory":
        if integer(nbytes) < 0:
            raise ValueError("expecting non-negative size")
        return np.zeros(integer(nbytes), np.uint8).view(cls)

    @classmethod
    def frombuffer(cls, obj: Any, readonly: bool = False) -> "Memory":
        memory = cls(view_of(obj, not readonly))
        return memory.toreadonly() if readonly else memory

    @classmethod
    def fromaddress(cls, address: int, nbytes: int, readonly: bool = False) -> "Memory":
        if nbytes < 0 or (nbytes and not address):
            raise ValueError(
                "expecting non-negative buffer length" if nbytes < 0 else "expecting non-NULL address"
            )
        return cls.frombuffer((ctypes.c_ubyte * nbytes).from_address(address) if nbytes else None, readonly)

    def toreadonly(self) -> "Memory":
        return Memory(self.data.toreadonly())

    def cast(self, format: Any, *shape: Any) -> Any:
        return self.data.cast(format, *shape)

    def release(self) -> None:
        """Python frees it."""

    def __getitem__(self, index: Any) -> Any:
        return Memory(self.data[index]) if isinstance(index, slice) else self.data[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            value = (
                bytes([value]) * len(self.data[index])
                if isinstance(value, int)
                else flat(view_of(value, False))
            )
        self.data[index] = value

    def __bool__(self) -> bool:
        return len(self) > 0

    def __repr__(self) -> str:
        return f"<mpi4py.MPI.buffer of {len(self):,} bytes>"

    __str__, __eq__, __ne__, __hash__ = __repr__, object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]
    address = property(address_of)
    obj = property(lambda self: owner_of(self.data))
    readonly = property(lambda self: self.data.readonly)
    format = "B"


def Alloc_mem(size: int, info: Any = None) -> Memory:
    if size < 0:
        raise misuse(Code.ERR_ARG, f"the size is {size}.")
    return Memory.allocate(size)
