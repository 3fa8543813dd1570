"""The memory of one of the program's objects, and the buffers that a count and a type cut out of it."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from pycomm.mpi.api.constructors import ORDER_C
from pycomm.mpi.api.definitions import BY_CODE, Definition, defined
from pycomm.mpi.api.memory import BOTTOM, address_of, flat, owner_of, reach_by_address, view_of
from pycomm.mpi.engine.buffer import Buffer, Scattered
from pycomm.mpi.engine.calls import current
from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.typemap import Ints
from pycomm.mpi.findings import blame

MAX_OVERRUN = 100_000_000  # bytes
MAX_REMEMBERED = 16  # sound uses of a type, and a rank's pairs of buffers that are known to lie apart
_NATIVE = "@<" if sys.byteorder == "little" else "@>"


class Region:
    """All the memory of an object, read as the stated type or else as its own."""

    suspect = False  # it has drawn a warning

    def __init__(self, data: Any, stated: Any, writable: bool) -> None:
        self._view = view = view_of(data, writable)
        self.memory, self._writable, self._absolute = flat(view), writable, data is BOTTOM
        own = BY_CODE.get(view.format) or BY_CODE.get(view.format.lstrip(_NATIVE))
        self._definition = definition = (own or defined(view.format)) if stated is None else defined(stated)
        self.typemap = typemap = definition.typemap
        # Bytes may hold anything, except in an array whose owner chose that type.
        typed = view.itemsize > 1 or (stated is None and type(data) is np.ndarray)
        actual, element = own.typemap.element if own and typed else "", typemap.element
        if stated is None or (view.itemsize > 1 and not element):
            element = actual
        elif actual and element != actual and len(typemap.signature) == 1:
            halves = actual.startswith("complex") and element == f"float{4 * view.itemsize}"
            if not halves:
                said = f"{definition.name}, which is" if definition.name else "made of"
                cause = f"The array holds {actual}, but the call says that it is {said} {element}."
                self._warn("type_mismatch", cause)
                element = ""  # blame it once
        self._element = element

    def entries(self, offset: int) -> int:
        """The count that mpi4py infers if there is none."""
        size, extent = len(self.memory) - offset, self.typemap.extent
        if size and (extent <= 0 or size % extent):
            cause = f"buffer length {size} is not a multiple of datatype extent {extent}"
            raise blame(ValueError(f"message: cannot infer count, {cause}"), "type_mismatch")
        return size and size // extent

    def cut(self, offset: int, count: int) -> Buffer:
        """`count` items, with their displacement 0 at byte `offset`."""
        if count < 0:
            raise ValueError(f"message: negative count {count}")
        memory, typemap, view = self.memory, self.typemap, self._view
        if count and not self._definition.name:
            self._check_derived(count)
        low, high = typemap.reach(count)
        if low < high and (offset + low < 0 or offset + high > len(memory)):
            memory, offset = self._beyond(offset, count)
        if not typemap.contiguous:
            scattered = Scattered(memory, offset, count, typemap, self._element)
            if self._writable and current().world.strict:
                check_disjoint([scattered])
            return scattered
        part = memory[offset : offset + high]
        if not self._definition.name:  # its type says how it is laid out
            return Buffer(part, count, typemap, self._element)
        return Buffer(part, count, typemap, self._element, view.shape or (), not view.c_contiguous)

    def _warn(self, kind: str, cause: str) -> None:
        self.suspect = True
        current().warn(kind, cause)

    def _check_derived(self, count: int) -> None:
        if not self._definition.committed:
            raise misuse(Code.ERR_TYPE, "it has not been committed.", "uncommitted_datatype")
        cause = self._wrong_step(count) if count > 1 else ""
        if not cause and (sizes := self._other_shape()) is not None:
            cause = (
                f"The datatype is a part of an array of shape {sizes}, but this one's is {self._view.shape}. "
                "So its rows are looked for in the wrong places."
            )
        if cause:
            self._warn("datatype_extent", cause)

    def _wrong_step(self, count: int) -> str:
        """Why the items after the first seem to be looked for in the wrong place, if they do."""
        extent, itemsize = self.typemap.extent, self._view.itemsize
        # Several items of one basic type may share a record, as two doubles do a complex number.
        fits = extent % itemsize == 0 or (itemsize % extent == 0 and len(self.typemap.signature) == 1)
        view = self._view
        if view.format.startswith("T{") and extent < itemsize and count * itemsize == view.nbytes:
            fits = False  # but here there is one item for each record
        row = view.strides[0] if view.ndim > 1 and view.strides and view.c_contiguous else 0
        if not fits:
            return (
                f"The datatype's extent is {extent:,} bytes, but the elements of the array are {itemsize:,} "
                "bytes apart. So each item after the first is looked for in the wrong place."
            )
        if self._is_column(row) and count * extent <= view.nbytes:  # or it is an error
            return (
                f"The datatype's extent is {extent:,} bytes, from its first element to its last. So each "
                "item after the first starts where the one before it ends, and not in the next column."
            )
        return ""

    def _other_shape(self) -> tuple[int, ...] | None:
        """The shape that a subarray was cut from, if its rows are not as long as the array's."""
        view, definition = self._view, self._made
        if definition.combiner != "SUBARRAY" or definition.base.typemap.extent != view.itemsize:
            return None
        sizes, shape = tuple(definition.arguments["sizes"]), view.shape or ()
        if (definition.arguments["order"] == ORDER_C) != view.c_contiguous:
            sizes = sizes[::-1]
        rows = slice(1, None) if view.c_contiguous else slice(-1)
        return sizes if len(sizes) == len(shape) and min(shape) > 1 and sizes[rows] != shape[rows] else None

    @property
    def _made(self) -> Definition:
        definition = self._definition
        while definition.combiner == "DUP":
            definition = definition.base
        return definition

    def _is_column(self, row: int) -> bool:
        """Whether the type is a vector that steps from row to row, and has not been resized."""
        starts = self.typemap.starts
        steps_by_rows = len(starts) > 1 and starts[1] - starts[0] == row > 0
        return self._made.combiner in ("VECTOR", "HVECTOR") and bool(steps_by_rows)

    def _beyond(self, offset: int, count: int) -> tuple[memoryview, int]:
        """MPI is told only where a buffer starts. So from `a[0, 3:]` a column type reaches all down `a`."""
        typemap, (low, high) = self.typemap, self.typemap.reach(count)
        memory = flat(view_of(owner_of(self._view), False)) if len(self.memory) else self.memory
        origin = address_of(self.memory) + offset
        start = origin - address_of(memory)
        inside = start + low >= 0 and start + high <= len(memory)
        cause = f"The call names {offset + high:,} bytes of a buffer that has only {len(self.memory):,}."
        if offset + low < 0:
            cause = f"The call names memory {-offset - low:,} bytes before the start of its buffer."
        if self._definition.name and typemap.contiguous and start >= 0 and not self._absolute:
            if offset + high > len(self.memory) + MAX_OVERRUN and not inside:
                raise misuse(Code.ERR_COUNT, cause)
            self._warn("invalid_argument", f"{cause} Real MPI may run over its end.")
        elif not inside:
            starts, lengths = Scattered(memory, origin, count, typemap).pieces()
            if found := reach_by_address(starts, starts + lengths, self._writable):
                return found[0], origin - found[1]
            if self._absolute:
                raise misuse(Code.ERR_BUFFER, "with BOTTOM, the addresses must come from MPI.Get_address.")
            if count > 1 or offset:
                cause += f" Items of its type start {typemap.extent:,} bytes apart, unless it is resized."
            raise misuse(Code.ERR_BUFFER, f"{cause} Real MPI would use whatever memory is there.")
        return memory, start


def items_of(array: Any, count: int, datatype: Any, writable: bool) -> Buffer:
    """The first `count` items. A loop uses one type on like arrays again and again, and one check will do."""
    view, definition = view_of(array, writable), defined(datatype)
    use, sound = (count, view.format, view.shape, view.strides), definition.sound_uses
    if use in sound:
        return Scattered(view.cast("B"), 0, count, definition.typemap, sound[use])
    region = Region(array, datatype, writable)
    buffer = region.cut(0, count)
    usual = type(buffer) is Scattered and buffer.memory is region.memory and view.c_contiguous and view.nbytes
    if usual and not (region.suspect or current().world.strict) and len(sound) < MAX_REMEMBERED:
        sound[use] = buffer.element
    return buffer


def addresses(buffer: Buffer) -> tuple[Ints, Ints]:
    starts, lengths = buffer.pieces()
    starts = starts + address_of(buffer.memory)
    return starts, starts + lengths


def first_overlap(buffers: Sequence[Buffer]) -> tuple[int, int] | None:
    """Two of the buffers that have a byte in common, by index. They are one if it names a byte twice."""
    filled = [index for index, buffer in enumerate(buffers) if buffer.size and len(buffer.memory)]
    if not filled:
        return None
    starts, ends = zip(*(addresses(buffers[index]) for index in filled), strict=True)
    owners = np.repeat(filled, list(map(len, starts)))
    order = np.argsort(start := np.concatenate(starts), kind="stable")
    clashes = np.flatnonzero(start[order][1:] < np.concatenate(ends)[order][:-1])
    if not len(clashes):
        return None
    first, second = sorted(owners[order[clashes[0] : clashes[0] + 2]].tolist())
    return first, second


def check_disjoint(into: Sequence[Buffer]) -> None:
    """No call may write a place twice."""
    if (pair := first_overlap(into)) is not None:
        which = f"Blocks {pair[0]} and {pair[1]} of the receive buffer overlap"
        if pair[0] == pair[1]:
            which = "The datatype of the receive buffer names some memory twice"
        current().warn("invalid_argument", f"{which}, so the result depends on which is written last.")


def check_apart(sent: Buffer, received: Buffer, refuse: bool = True) -> None:
    """One call may not read and write the same memory. MPICH notices only if both start at one address."""
    if not (sent.size and received.size and len(sent.memory) and len(received.memory)):
        return
    first, second = sent.memory.obj, received.memory.obj
    if first is not second and getattr(first, "base", 0) is None and getattr(second, "base", 0) is None:
        return  # two arrays that own their data
    distance = address_of(received.memory) - address_of(sent.memory)
    if not -len(received.memory) < distance < len(sent.memory):
        return
    # Two columns of one array are interleaved, and a loop asks about the same two again and again.
    layout, apart = (distance, sent.layout(), received.layout()), current().local.setdefault("apart", set())
    if layout in apart:
        return
    if first_overlap([sent, received]) != (0, 1):
        if len(apart) < MAX_REMEMBERED:
            apart.add(layout)
    else:
        cause = f"{current().call} sends from and receives into the same memory."
        if refuse and addresses(sent)[0][0] == addresses(received)[0][0]:
            raise misuse(Code.ERR_BUFFER, f"Buffers must not be aliased. {cause}", "buffer_aliasing")
        current().warn("buffer_aliasing", cause)
