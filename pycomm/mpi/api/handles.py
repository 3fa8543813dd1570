"""What mpi4py's objects have in common, and how it reads whole numbers."""

import operator
from types import MethodType
from typing import Any, ClassVar, Self

from pycomm.mpi.api.unsupported import HANDLES, lacking


@lacking(HANDLES, "handle")
class Handle:
    """A name for something inside MPI. Copies name the same thing, and a null handle names nothing."""

    _family: ClassVar[str]  # handles of one family can be compared, and made from each other
    _constants: ClassVar[dict[tuple[str, Any], "Handle"]] = {}
    _handle: Any = None
    _name = ""  # in the module MPI, if it is one of the constants there

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("pycomm."):
            cls.__module__ = "mpi4py.MPI"  # so that it prints and pickles as the real one does

    def __new__(cls, other: Any = None, *args: Any, **kwargs: Any) -> Self:
        if other is not None and getattr(other, "_family", None) != cls._family:
            raise TypeError(f"A {cls.__name__} cannot be made from a {type(other).__name__}.")
        return cls._of(None if other is None else other._handle)

    @classmethod
    def _of(cls, it: Any) -> Self:
        self = object.__new__(cls)
        self._handle = it
        return self

    @classmethod
    def _constant(cls, name: str, it: Any = None) -> Self:
        self = cls._constants[cls._family, it] = cls._of(it)
        self._name = name
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Handle) or other._family != self._family:
            return NotImplemented
        return bool(self._handle == other._handle)

    def __bool__(self) -> bool:
        return self._handle is not None

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._name:
            return self._name
        if (self._family, self._handle) not in self._constants:
            raise ValueError(
                f"cannot serialize object: this {type(self).__name__} exists only on its own rank"
            )
        return type(self), (self._constants[self._family, self._handle],)

    def free(self) -> None:
        if self and not self._name:
            self.Free()

    def Free(self) -> None:
        if not self._name:
            self._handle = None

    def toint(self) -> int:
        return -1  # as mpi4py says of an MPI that has no integer handles


class Marker:
    """A constant that takes the place of a buffer or a list."""

    __module__ = "mpi4py.MPI"

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name

    __reduce__ = __repr__


def integer(value: Any) -> int:
    """Like mpi4py, this takes a float too, and drops its fraction."""
    if isinstance(value, str | bytes) or value is None:
        raise TypeError(f"an integer is required, not {value!r}")
    if isinstance(value, MethodType):
        raise TypeError(f"an integer is required, not a method. Call it: {value.__name__}()")
    return int(value)


def integers(values: Any, number: int | None = None) -> list[int]:
    """In a list, though, mpi4py takes no float."""
    listed = list(map(operator.index, values))
    if number not in (None, len(listed)):
        raise ValueError(f"expecting {number} items, got {len(listed)}")
    return listed
