"""A buffer is memory, a count and a type map. Its data is the bytes that they name, packed end to end."""

from collections.abc import Hashable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from pycomm.mpi.engine.typemap import BYTES, Basic, Ints, Signature, TypeMap, check_pieces, first_difference
from pycomm.mpi.findings import Site

PICKLE = "pickle"


class Buffer:
    """`count` items whose data simply is `memory`. That is too short if the program overstated its count.

    The rest is for finding faults. `element` is what the program takes the data to be: the type map's
    `element`, PICKLE, or "" for anything. `shape` and `fortran` describe the array that the memory is in.
    """

    __slots__ = ("count", "element", "fortran", "memory", "shape", "size", "typemap")

    def __init__(
        self,
        memory: Any,
        count: int,
        typemap: TypeMap = BYTES,
        element: str = "",
        shape: tuple[int, ...] = (),
        fortran: bool = False,
    ) -> None:
        self.memory = memory
        self.count = count
        self.typemap = typemap
        self.size = count * typemap.size
        self.element = element
        self.shape = shape
        self.fortran = fortran

    def holding(self, data: Any, count: int) -> "Buffer":
        return Buffer(data, count, self.typemap.packed, self.element, self.shape, self.fortran)

    def part(self, first: int, count: int) -> "Buffer":
        size = self.typemap.size
        return self.holding(self.memory[first * size : (first + count) * size], count)

    def read(self) -> bytes:
        """The present data, which later changes to the program's array do not reach."""
        data: bytes = b"" + self.memory  # in half the time of `bytes(...)`
        return data if len(data) == self.size else data.ljust(self.size, b"\0")

    def view(self) -> Any:
        """The data, without a copy if it can be had so."""
        return self.memory

    def copy(self) -> "Buffer":
        data = self.read()
        if data is self.memory:
            return self
        typemap = self.typemap if self.typemap.contiguous else self.typemap.packed
        return Buffer(data, self.count, typemap, self.element, self.shape, self.fortran)

    def detached(self) -> "Buffer":
        """The same, for a buffer that is not needed again, and so can itself become the copy."""
        self.memory = b"" + self.memory if len(self.memory) == self.size else self.read()
        return self

    def fill(self, data: Any) -> None:
        """Store as much of the data as there is room for."""
        try:
            self.memory[: len(data)] = data
        except (ValueError, TypeError):  # it is too short, or is no more than a size
            if count := min(len(data), len(self.memory)):
                self.memory[:count] = data[:count]

    def pieces(self) -> tuple[Ints, Ints]:
        """Where in `memory` each piece of the data starts, and how long it is."""
        return np.zeros(1, np.int64), np.array([len(self.memory)], np.int64)

    def layout(self) -> Hashable:
        """Buffers with the same layout have the same pieces."""
        return len(self.memory)

    @property
    def signature(self) -> Signature:
        return self.typemap.signature if self.element == self.typemap.element else (Basic(self.element, 1),)


class Scattered(Buffer):
    """The same for a type map with gaps. Its displacement 0 is at `origin` in `memory`."""

    __slots__ = ("origin",)

    def __init__(self, memory: Any, origin: int, count: int, typemap: TypeMap, element: str = "") -> None:
        super().__init__(memory, count, typemap, element)
        self.origin = origin

    def part(self, first: int, count: int) -> Buffer:
        origin = self.origin + first * self.typemap.extent
        return Scattered(self.memory, origin, count, self.typemap, self.element)

    def _starts(self, within_item: Ints) -> Ints:
        if self.count == 1:
            return within_item + self.origin if self.origin else within_item
        check_pieces(self.count * len(within_item))
        items = self.origin + np.arange(self.count, dtype=np.int64) * self.typemap.extent
        return np.add.outer(items, within_item).ravel()

    def _words(self) -> tuple[Any, Ints]:
        """The memory as an array with a word at every byte, and the indices of the data in that."""
        word, starts = self.typemap.words
        return np.ndarray(len(self.memory) - word.itemsize + 1, word, self.memory, 0, 1), self._starts(starts)

    def read(self) -> bytes:
        if not self.size:
            return b""
        words, indices = self._words()
        data: bytes = words[indices].tobytes()
        return data

    view, detached = read, Buffer.copy

    def fill(self, data: Any) -> None:
        if size := min(len(data), self.size):
            words, indices = self._words()
            whole, rest = divmod(size, words.itemsize)
            words[indices[:whole]] = np.frombuffer(data, words.dtype, whole)
            if rest:
                self.memory[indices[whole] : indices[whole] + rest] = data[size - rest : size]

    def pieces(self) -> tuple[Ints, Ints]:
        return self._starts(self.typemap.starts), np.tile(self.typemap.lengths, self.count)

    def layout(self) -> Hashable:
        return self.origin, self.count, self.typemap


class Blocks:
    """A buffer cut into a block for each rank: block i is its items from `edges[i]` up to `edges[i + 1]`.

    It can stand for the list of those blocks, which on P ranks would be P² objects in all.
    """

    __slots__ = ("edges", "whole")

    def __init__(self, whole: Buffer, edges: Sequence[int]) -> None:
        self.whole, self.edges = whole, edges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> Buffer:
        return self.whole.part(self.edges[index], self.edges[index + 1] - self.edges[index])

    def __iter__(self) -> Iterator[Buffer]:
        return map(self.__getitem__, range(len(self)))


Buffers = Sequence[Buffer] | Blocks


def copies(buffers: Buffers) -> Buffers:
    if isinstance(buffers, Blocks):
        return Blocks(buffers.whole.copy(), buffers.edges)
    return buffers and [buffer.copy() for buffer in buffers]


def wholes(buffers: Buffers) -> Sequence[Buffer]:
    """The same data in as few buffers as can be."""
    return [buffers.whole] if isinstance(buffers, Blocks) else buffers


def size_of_blocks(buffers: Buffers, indices: list[int]) -> int:
    if not isinstance(buffers, Blocks):
        return sum(map(attrgetter("size"), map(buffers.__getitem__, indices)))
    edge = buffers.edges.__getitem__
    return (sum(map(edge, map((1).__add__, indices))) - sum(map(edge, indices))) * buffers.whole.typemap.size


def disagreement(sent: Buffer, into: Buffer, sender: int, site: Site) -> tuple[str, str] | None:
    """If the two sides read the bytes differently, which MPI lets pass: the kind of fault and its cause."""
    if sent.element != into.element and sent.element and into.element and sent.size:
        origin = f"Rank {sender} ({site}) sent"
        if sent.element == PICKLE:
            return "pickle_buffer_mix", f"{origin} a pickle, but it is received as {into.element} numbers."
        if into.element == PICKLE:
            return "pickle_buffer_mix", f"{origin} {sent.element} numbers, but they are received as a pickle."
        if difference := first_difference(sent.signature, into.signature, sent.size):
            position, theirs, ours = difference
            where = f" at byte {position:,} of the message" * bool(position)
            return (
                "type_mismatch",
                f"{origin} {theirs}{where}, but it is received as {ours}. MPI converts nothing.",
            )
    if sent.fortran != into.fortran and _scrambles(sent, into):
        orders = ["Fortran order (by columns)" if side.fortran else "C order" for side in (sent, into)]
        cause = (
            f"Rank {sender} ({site}) sent an array stored in {orders[0]}, but it is received into one in "
            f"{orders[1]}. Bytes travel as they lie in memory, so the elements land in the wrong places."
        )
        return "layout_mismatch", cause
    return None


def _scrambles(sent: Buffer, into: Buffer) -> bool:
    fortran, other = (sent, into) if sent.fortran else (into, sent)
    shape = tuple(length for length in other.shape if length > 1)
    if len(shape) < 2:  # a flat array has no order, unless it is plainly meant to be one row
        return shape == fortran.shape[-1:] != fortran.shape[:1]
    return shape == fortran.shape or shape[:-1] != fortran.shape[:0:-1]  # a transpose may be on purpose
