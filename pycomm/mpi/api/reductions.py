"""Combines the ranks' shares in the order that MPICH and mpi4py do, since rounding depends on it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pycomm.mpi.api import ops
from pycomm.mpi.api.base import pack, unpack
from pycomm.mpi.engine.buffer import PICKLE, Buffer, disagreement, wholes
from pycomm.mpi.engine.collective import Collective
from pycomm.mpi.engine.errors import Code, misuse

Operand = TypeVar("Operand")
Combine = Callable[[Operand, Operand], Operand]


def _tree(combine: Combine[Operand], operands: Sequence[Operand]) -> Operand:
    """Neighbours first, then neighbouring pairs, and so on."""
    while len(operands) > 1:
        operands = [*map(combine, operands[::2], operands[1::2]), *operands[len(operands) // 2 * 2 :]]
    return operands[0]


def _paired_up(combine: Combine[Operand], operands: Sequence[Operand]) -> Sequence[Operand]:
    """The first few, in pairs, so that a power of two is left."""
    paired = 2 * (len(operands) - (1 << len(operands).bit_length() - 1))
    return [*map(combine, operands[:paired:2], operands[1:paired:2]), *operands[paired:]]


def _recursive_doubling(combine: Combine[Operand], operands: Sequence[Operand]) -> Operand:
    return _tree(combine, _paired_up(combine, operands))


def _recursive_halving(combine: Combine[Operand], operands: Sequence[Operand]) -> Operand:
    """The farthest apart first, which only a commutative op allows."""
    operands = _paired_up(combine, operands)
    while half := len(operands) // 2:
        operands = list(map(combine, operands[:half], operands[half:]))
    return operands[0]


class Reduction:
    """The reduction of every rank's share, as rank `rank` works it out."""

    def __init__(self, collective: Collective, rank: int, op: Any) -> None:
        self._collective, self._op = collective, op
        self._mine = collective.ops[rank]
        self._ranks = len(collective.members)

    def _share(self, rank: int) -> Buffer:
        other, mine = self._collective.ops[rank], self._mine
        theirs, ours = wholes(other.share)[0], wholes(mine.share)[0]
        if other.detail != mine.detail:
            cause = f"This rank reduces with {mine.detail}, but rank {other.rank} ({other.site}) "
            mine.warn("collective_mismatch", f"{cause}with {other.detail}.")
        if ours.element != PICKLE:
            mismatch = disagreement(theirs, ours, other.rank, other.site)
            if theirs.size != ours.size:
                cause = (
                    f"this rank reduces {ours.size:,} bytes, but rank {other.rank} ({other.site}) reduces "
                )
                types = mismatch is not None and mismatch[0] == "type_mismatch"
                kind = "type_mismatch" if types else "collective_mismatch"
                raise misuse(Code.ERR_TRUNCATE, f"{cause}{theirs.size:,}.", kind)
            if mismatch is not None:
                mine.warn(*mismatch)
        return theirs

    def _combine(self, left: Buffer, right: Buffer) -> Buffer:
        if left.element == PICKLE:  # each use gets new objects, since the op may change them
            return pack(self._op(unpack(left), unpack(right)))
        return ops.combine(self._op, left, right)

    def at(self, root: int) -> Buffer:
        """By a binomial tree. Only a commutative op on buffers lets it start from the root."""
        shares = [self._share(rank) for rank in range(self._ranks)]
        if shares[0].element == PICKLE:
            return _tree(self._combine, shares)
        first = root if self._op.Is_commutative() else 0
        return ops.fold(self._op, shares[first:] + shares[:first], _tree)

    def everywhere(self, to_scatter: bool = False) -> Buffer:
        def work() -> Buffer:
            shares = [self._share(rank) for rank in range(self._ranks)]
            if shares[0].element == PICKLE:
                return _tree(self._combine, shares)
            halves = to_scatter and self._op.Is_commutative()
            return ops.fold(self._op, shares, _recursive_halving if halves else _recursive_doubling)

        result: Buffer = self._collective.once("everywhere", work)
        return result

    def below(self, rank: int, inclusive: bool) -> Buffer | None:
        """Of the lower ranks, in the runs of 1, 2, 4, ... that recursive doubling brings."""
        result = self._share(rank) if inclusive else None
        for bit in range(rank.bit_length()):
            if rank >> bit & 1:
                run = self._run(rank >> bit + 1 << bit + 1, 1 << bit)
                result = run if result is None else self._combine(run, result)
        return result

    def _run(self, first: int, length: int) -> Buffer:
        if length == 1:
            return self._share(first)
        half = length // 2
        run: Buffer = self._collective.once(
            (first, length), lambda: self._combine(self._run(first, half), self._run(first + half, half))
        )
        return run
