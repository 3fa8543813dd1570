"""Reduction operations, on Python objects and on buffers."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pycomm.mpi.api.buffers import single
from pycomm.mpi.api.datatypes import Datatype
from pycomm.mpi.api.definitions import Definition
from pycomm.mpi.api.handles import Handle
from pycomm.mpi.api.memory import Memory
from pycomm.mpi.engine.buffer import Buffer, Scattered
from pycomm.mpi.engine.calls import call, current
from pycomm.mpi.engine.errors import Code, NotSupported, misuse
from pycomm.mpi.findings import blame


class _Rule(NamedTuple):
    on_objects: Callable[..., Any]
    on_arrays: Callable[[Any, Any], Any] | None = None  # None for the user's own
    kinds: str = ""  # of NumPy type that the standard allows, with "y" for BYTE
    commutes: bool = True


def _located(better: Callable[[Any, Any], Any]) -> _Rule:
    def on_objects(left: Any, right: Any) -> Any:
        (u, i), (v, j) = left, right
        return (u, i) if better(u, v) or not (better(v, u) or j < i) else (v, j)

    def on_arrays(left: Any, right: Any) -> Any:
        tie = (left["f0"] == right["f0"]) & (left["f1"] < right["f1"])
        return np.where(better(left["f0"], right["f0"]) | tie, left, right)

    return _Rule(on_objects, on_arrays, "V")


_RULES = {
    "MAX": _Rule(max, np.maximum, "iufS"),
    "MIN": _Rule(min, np.minimum, "iufS"),
    "SUM": _Rule(operator.add, np.add, "iufcS"),
    "PROD": _Rule(operator.mul, np.multiply, "iufcS"),
    "LAND": _Rule(lambda x, y: bool(x) & bool(y), np.logical_and, "iub"),
    "LOR": _Rule(lambda x, y: bool(x) | bool(y), np.logical_or, "iub"),
    "LXOR": _Rule(lambda x, y: bool(x) ^ bool(y), np.logical_xor, "iub"),
    "BAND": _Rule(operator.and_, np.bitwise_and, "iuy"),
    "BOR": _Rule(operator.or_, np.bitwise_or, "iuy"),
    "BXOR": _Rule(operator.xor, np.bitwise_xor, "iuy"),
    "MAXLOC": _located(operator.gt),
    "MINLOC": _located(operator.lt),
    "REPLACE": _Rule(lambda x, y: y, lambda x, y: y, commutes=False),
    "NO_OP": _Rule(lambda x, y: x, lambda x, y: x, commutes=False),
}


class Op(Handle):
    _family = "Op"

    @classmethod
    def Create(cls, function: Callable[..., Any], commute: bool = False) -> "Op":
        return cls._of(_Rule(function, commutes=bool(commute)))

    def __call__(self, x: Any, y: Any) -> Any:
        rule = self._rule()
        return rule.on_objects(x, y) if rule.on_arrays else rule.on_objects(x, y, None)

    def Is_commutative(self) -> bool:
        return self._rule().commutes

    @call
    def Reduce_local(self, inbuf: Any, inoutbuf: Any) -> None:
        left, right = single(inbuf, False), single(inoutbuf, True)
        check_operands(self, left, right)
        right.fill(combine(self, left.copy(), right.copy()).memory)

    def _rule(self) -> _Rule:
        if self._handle is None:
            raise misuse(Code.ERR_OP, "it is OP_NULL, or has been freed.")
        rule: _Rule = self._handle
        return rule

    is_commutative = property(Is_commutative)
    is_predefined = property(lambda self: self._handle is None or self._handle.on_arrays is not None)


BY_NAME = {name: Op._constant(name, rule) for name, rule in (_RULES | {"OP_NULL": None}).items()}
SUM = BY_NAME["SUM"]


def name_of(op: Any) -> str:
    """What must be the same on every rank. Functions cannot be compared, as each rank has its own."""
    if isinstance(op, Op) and op.is_predefined:
        return f"MPI.{Op._constants['Op', op._handle]._name}"
    return "a function of its own"


def check_operands(op: Any, sent: Buffer, received: Buffer | None = None) -> None:
    if not isinstance(op, Op):
        raise TypeError(f"Argument 'op' has incorrect type (expected MPI.Op, got {type(op).__name__})")
    ours = sent.typemap.datatype
    if received is not None and ours is not received.typemap.datatype:
        names = ", ".join(Datatype._of(side.typemap.datatype).name for side in (sent, received))
        raise blame(ValueError(f"mismatch in send and receive MPI datatypes: {names}"), "type_mismatch")
    if received is not None and sent.count != received.count:
        raise ValueError(f"mismatch in send count {sent.count} and receive count {received.count}")
    rule = op._rule()
    if rule.on_arrays and not applies(op, ours):
        raise misuse(Code.ERR_OP, f"{name_of(op)} is not defined for {ours.name or 'a derived datatype'}.")


def applies(op: Op, definition: Definition) -> bool:
    """Whether the standard defines this built-in operation for the type."""
    kind = "y" if definition.name == "MPI_BYTE" else definition.dtype.kind if definition.name else "derived"
    return kind in op._rule().kinds


def combine(op: Op, left: Buffer, right: Buffer) -> Buffer:
    return fold(op, [left, right], functools.reduce)


def fold(op: Op, shares: Sequence[Buffer], order: Callable[[Any, Sequence[Any]], Any]) -> Buffer:
    """`order(function, operands)` says which are combined first. The data is packed, and so is the result."""
    rule, last = op._rule(), shares[-1]
    if len(shares) == 1:
        return last
    if rule.on_arrays is None:
        result: Buffer = order(functools.partial(_by_own_function, rule.on_objects), shares)
        return result
    dtype = _as_packed(last.typemap.datatype.made_of.dtype)
    with np.errstate(all="ignore"):  # C overflows silently
        array = order(rule.on_arrays, [np.frombuffer(share.memory, dtype) for share in shares])
    return last.holding(array.astype(dtype, copy=False).tobytes(), last.count)


def _by_own_function(function: Callable[..., Any], left: Buffer, right: Buffer) -> Buffer:
    operands = _unpacked(left), _unpacked(right)
    datatype = Datatype._of(right.typemap.datatype)
    returned, data = function(operands[0].memory.obj, operands[1].memory.obj, datatype), operands[1].read()
    is_result = isinstance(returned, np.ndarray) and returned.nbytes == len(data)
    if is_result and data == right.read() != returned.tobytes():
        cause = "The op's function returns its result, and MPI ignores that. Write it into the second buffer."
        current().warn("invalid_argument", cause)
    return right.holding(data, right.count)


def _as_packed(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.fields:
        return np.dtype([(name, field[0]) for name, field in dtype.fields.items()])
    return np.dtype("b") if dtype.kind == "S" else dtype


def _unpacked(data: Buffer) -> Buffer:
    """In new memory, laid out as the program's own function expects."""
    typemap = data.typemap.datatype.typemap
    low, high = typemap.reach(data.count)
    if low < 0:
        raise NotSupported("Reducing a datatype with negative displacements")
    memory = Memory.allocate(max(high, data.count * typemap.extent)).data
    laid_out = (
        Buffer(memory, data.count, typemap)
        if typemap.contiguous
        else Scattered(memory, 0, data.count, typemap)
    )
    laid_out.fill(data.memory)
    return laid_out
