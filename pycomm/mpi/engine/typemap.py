"""What a datatype is: which bytes of memory it names, in which order, and as what basic types."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycomm.errors import LimitError

Ints: TypeAlias = NDArray[np.int64]
MAX_PIECES = 20_000_000  # separate pieces of memory, in one type or one buffer


class Basic(NamedTuple):
    """`repeats` values of one basic type. `element` is NumPy's name for it, or "" for plain bytes."""

    element: str
    itemsize: int
    repeats: int = 1


Signature = tuple[
    Basic, ...
]  # the basic types in order, and then the same again for as long as the data lasts


@dataclass(eq=False)
class TypeMap:
    """Piece i is `lengths[i]` bytes at the displacement `starts[i]`.

    The `size` is how much data one item holds. The `extent` is how far on the next item begins.
    """

    starts: Ints
    lengths: Ints
    signature: Signature
    lb: int
    extent: int
    alignment: int = 1
    datatype: Any = field(default=None, repr=False)  # what the program knows it as
    size: int = field(init=False)
    contiguous: bool = field(init=False)  # so any number of items are simply the bytes from displacement 0 on
    element: str = field(init=False)  # the signature in words

    def __post_init__(self) -> None:
        size, signature = int(self.lengths.sum()), self.signature
        words = ", ".join(f"{basic.repeats} {basic.element or 'bytes'}" for basic in signature)
        self.size = size
        self.contiguous = len(self.starts) == 1 and self.extent == size and int(self.starts[0]) == 0
        self.element = f"({words})" if len(signature) > 1 else signature[0].element if size else ""

    @classmethod
    def basic(cls, element: str, itemsize: int, alignment: int = 1) -> "TypeMap":
        return cls(_ints([0]), _ints([itemsize]), (Basic(element, itemsize),), 0, itemsize, alignment)

    @functools.cached_property
    def true_bounds(self) -> tuple[int, int]:
        """Where one item's first byte is, and where its last ends."""
        return (int(self.starts.min()), int((self.starts + self.lengths).max())) if self.size else (0, 0)

    def reach(self, count: int) -> tuple[int, int]:
        """The same for `count` items."""
        (low, high), last = self.true_bounds, (count - 1) * self.extent
        if not (count and self.size):
            return 0, 0
        return (low, high + last) if last >= 0 else (low + last, high)

    def blocks(self, counts: ArrayLike, displacements: ArrayLike) -> "TypeMap":
        """Block i is `counts[i]` items in a row, from byte `displacements[i]` on."""
        counts, displacements = np.broadcast_arrays(_ints(counts), _ints(displacements))
        counts, displacements = counts[counts > 0], displacements[counts > 0]
        if not len(counts):
            return EMPTY
        last = (counts - 1) * self.extent
        lb = int((displacements + np.minimum(last, 0)).min()) + self.lb
        ub = int((displacements + np.maximum(last, 0)).max()) + self.lb + self.extent
        if len(self.starts) == 1 and self.size == self.extent:
            starts, lengths = displacements + self.starts[0], counts * self.size
        else:
            total = int(counts.sum())
            check_pieces(total * max(len(self.starts), 1))
            within = np.arange(total, dtype=np.int64) - _repeat(np.cumsum(counts) - counts, counts)
            items = _repeat(displacements, counts) + within * self.extent
            starts, lengths = np.add.outer(items, self.starts).ravel(), np.tile(self.lengths, total)
        return TypeMap(*_merged(starts, lengths), self.signature, lb, ub - lb, self.alignment)

    def resized(self, lb: int, extent: int) -> "TypeMap":
        return replace(self, lb=lb, extent=extent)

    @functools.cached_property
    def packed(self) -> "TypeMap":
        """The same data without the gaps, as it travels."""
        if self.contiguous or not self.size:
            return self
        return TypeMap(_ints([0]), _ints([self.size]), self.signature, 0, self.size, 1, self.datatype)

    @functools.cached_property
    def words(self) -> tuple[np.dtype[Any], Ints]:
        """The pieces cut into equal words, so that NumPy can index them: their type, and their starts."""
        word = int(np.gcd.reduce(self.lengths))
        counts = self.lengths // word
        check_pieces(total := int(counts.sum()))
        within = np.arange(total, dtype=np.int64) - _repeat(np.cumsum(counts) - counts, counts)
        return np.dtype(f"V{word}"), _repeat(self.starts, counts) + within * word

    def elements_in(self, size: int) -> int | None:
        """How many basic values the first `size` bytes of data hold. None if the last of them is cut."""
        laps, rest = divmod(size, _period(self.signature) or 1)
        total = laps * sum(basic.repeats for basic in self.signature)
        for _, itemsize, repeats in self.signature:
            taken = min(rest // itemsize, repeats)
            total, rest = total + taken, rest - taken * itemsize
            if taken < repeats:
                break
        return None if rest else total


def struct(members: Sequence[TypeMap]) -> TypeMap:
    """One after another. As in C, the extent is rounded up to a multiple of the strictest alignment."""
    members = [member for member in members if member is not EMPTY]
    if not members:
        return EMPTY
    lb = min(member.lb for member in members)
    extent = max(member.lb + member.extent for member in members) - lb
    alignment = max(member.alignment for member in members)
    starts = np.concatenate([member.starts for member in members])
    lengths = np.concatenate([member.lengths for member in members])
    signature = _joined([member for member in members if member.size])
    return TypeMap(*_merged(starts, lengths), signature, lb, extent + -extent % alignment, alignment)


def _joined(members: Sequence[TypeMap]) -> Signature:
    if len({member.signature for member in members}) <= 1:
        return members[0].signature if members else ()
    joined: list[Basic] = []
    for member in members:
        laps, basics = member.size // _period(member.signature), member.signature
        if len(basics) == 1:
            laps, basics = 1, (basics[0]._replace(repeats=laps),)
        check_pieces(10 * (len(joined) + laps * len(basics)))
        for basic in basics * laps:
            if joined and joined[-1][:2] == basic[:2]:
                basic = basic._replace(repeats=basic.repeats + joined.pop().repeats)
            joined.append(basic)
    return tuple(joined)


def first_difference(first: Signature, second: Signature, size: int) -> tuple[int, str, str] | None:
    """Where in `size` bytes two signatures first disagree, and how. Plain bytes agree with anything."""
    if first == second:
        return None

    def ends(signature: Signature) -> Iterator[tuple[int, str]]:
        end = 0
        for element, itemsize, repeats in cycle(signature):
            end += itemsize * repeats if len(signature) > 1 else size
            yield end, element

    # Two repeating sequences that agree for both their periods together agree for ever.
    limit, position = min(size, _period(first) + _period(second)), 0
    ours, theirs = ends(first), ends(second)
    (our_end, our), (their_end, their) = next(ours), next(theirs)
    while position < limit:
        if our and their and our != their:
            return position, our, their
        position = min(our_end, their_end)
        if our_end == position:
            our_end, our = next(ours)
        if their_end == position:
            their_end, their = next(theirs)
    return None


def check_pieces(pieces: int) -> None:
    if pieces > MAX_PIECES:
        raise LimitError(
            f"This datatype names about {pieces:,} separate pieces of memory, and the simulator's limit is "
            f"{MAX_PIECES:,}."
        )


def _period(signature: Signature) -> int:
    return sum(basic.itemsize * basic.repeats for basic in signature)


def _ints(values: Any) -> Ints:
    return np.array(values, dtype=np.int64, ndmin=1)


def _repeat(values: Ints, counts: Ints) -> Ints:
    return np.repeat(values, counts.astype(np.intp))  # in a browser, it refuses counts of 64 bits


def _merged(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """A piece that begins where the one before it ends is joined to that."""
    if len(starts) < 2:
        return starts, lengths
    firsts = np.flatnonzero(np.append(True, starts[1:] != (starts + lengths)[:-1]))
    return starts[firsts], np.add.reduceat(lengths, firsts)


EMPTY = TypeMap(_ints([]), _ints([]), (), 0, 0)
BYTES = TypeMap.basic("", 1)
