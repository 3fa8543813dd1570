"""What a datatype's handles name, and MPI's predefined datatypes, each with NumPy's type of that layout."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.typemap import TypeMap, struct

# The numbers are those of MPICH.
COMBINERS = {
    "NAMED": 1, "DUP": 2, "CONTIGUOUS": 3, "VECTOR": 4, "HVECTOR": 6, "INDEXED": 7, "HINDEXED": 9,
    "INDEXED_BLOCK": 10, "STRUCT": 12, "SUBARRAY": 13, "DARRAY": 14, "F90_REAL": 15, "F90_COMPLEX": 16,
    "F90_INTEGER": 17, "RESIZED": 18, "HINDEXED_BLOCK": 19, "VALUE_INDEX": 20,
}  # fmt: skip
# An MPI may leave these out, and then they are null.
ABSENT = "BFLOAT16_T LOGICAL1 LOGICAL2 LOGICAL4 LOGICAL8 LOGICAL16 INTEGER16 REAL2 REAL16 COMPLEX4 COMPLEX32"
_BROWSER = sys.platform == "emscripten"
# Names on one line are one datatype, unless a comma parts them.
_NAMES = {
    "u1": "BYTE, PACKED, UNSIGNED_CHAR, UINT8_T",
    "S1": "CHAR, CHARACTER",
    "U1": "WCHAR",
    "?": "C_BOOL BOOL, CXX_BOOL",
    "b": "SIGNED_CHAR, INT8_T SINT8_T, INTEGER1",
    "h": "SHORT SIGNED_SHORT, INT16_T SINT16_T, INTEGER2",
    "i": "INT SIGNED_INT, INT32_T SINT32_T, INTEGER F_INT, INTEGER4, LOGICAL F_BOOL",
    "l": "LONG SIGNED_LONG",
    "q": "LONG_LONG SIGNED_LONG_LONG",
    "i8": "INT64_T SINT64_T, INTEGER8, OFFSET, COUNT",
    "p": "AINT",
    "H": "UNSIGNED_SHORT, UINT16_T",
    "I": "UNSIGNED UNSIGNED_INT, UINT32_T",
    "L": "UNSIGNED_LONG",
    "Q": "UNSIGNED_LONG_LONG",
    "u8": "UINT64_T",
    "e": "FLOAT16_T",
    "f": "FLOAT FLOAT32_T, REAL F_FLOAT, REAL4",
    "d": "DOUBLE FLOAT64_T, DOUBLE_PRECISION F_DOUBLE, REAL8",
    "g": "LONG_DOUBLE",
    "F": "C_FLOAT_COMPLEX C_COMPLEX, CXX_FLOAT_COMPLEX, COMPLEX F_COMPLEX F_FLOAT_COMPLEX, COMPLEX8",
    "D": "C_DOUBLE_COMPLEX, CXX_DOUBLE_COMPLEX, DOUBLE_COMPLEX F_DOUBLE_COMPLEX, COMPLEX16",
    "G": "C_LONG_DOUBLE_COMPLEX, CXX_LONG_DOUBLE_COMPLEX",
    # A value and its location, for MINLOC and MAXLOC.
    "h,i": "SHORT_INT",
    "i,i": "INT_INT TWOINT",
    "l,i": "LONG_INT",
    "f,i": "FLOAT_INT",
    "d,i": "DOUBLE_INT",
    "g,i": "LONG_DOUBLE_INT",
}
# NumPy's type codes, and the formats of Python's buffer protocol.
_CODES = {
    "C_BOOL": "? b1",
    "SIGNED_CHAR": "b",
    "SHORT": "h",
    "INT": "i",
    "LONG": "l",
    "LONG_LONG": "q",
    "UNSIGNED_CHAR": "B",
    "UNSIGNED_SHORT": "H",
    "UNSIGNED": "I",
    "UNSIGNED_LONG": "L N P",
    "UNSIGNED_LONG_LONG": "Q",
    "FLOAT16_T": "e f2",
    "FLOAT": "f f4",
    "DOUBLE": "d f8",
    "LONG_DOUBLE": "g f16",
    "C_FLOAT_COMPLEX": "F Zf c8",
    "C_DOUBLE_COMPLEX": "D Zd c16",
    "C_LONG_DOUBLE_COMPLEX": "G Zg c32",
    "AINT": "p n",
    "CHAR": "c s 1s S S1",
    "WCHAR": "u w 1w U U1",
} | {f"{u}INT{8 * size}_T": f"{code}{size}" for u, code in (("", "i"), ("U", "u")) for size in (1, 2, 4, 8)}


class Definition:
    """A type map, and how it was made: by which constructor, from which `base`, with which arguments."""

    name = ""
    dtype: Any = None  # NumPy's, if it is predefined

    def __init__(self, typemap: TypeMap, combiner: str, base: Any, arguments: dict[str, Any]) -> None:
        self.typemap = replace(typemap, datatype=self)
        self.combiner, self.base, self.arguments = combiner, base, arguments
        self.committed = combiner == "NAMED"
        self.sound_uses: dict[Any, str] = {}  # see `items_of`
        parts = {each.made_of for each in arguments.get("datatypes", [base] if base else [])}
        # The one predefined type that it consists of, if there is one.
        self.made_of: Definition | None = self if self.committed else parts.pop() if len(parts) == 1 else None

    def codes(self) -> tuple[str, str]:
        """Its character code and its type string, as NumPy would write them."""
        if self.combiner == "DUP":
            return self.base.codes()  # type: ignore[no-any-return]
        if self.dtype is None or self.dtype.fields:
            return "V", f"V{self.typemap.extent}"
        return {"S": "c", "U": "u"}.get(self.dtype.char, self.dtype.char), self.dtype.str[1:]

    def contents(self) -> tuple[list[int], list[int]]:
        """The numbers among its arguments, as MPI 4 lists them: its integers, and its large counts."""
        given = self.arguments
        if self.combiner == "SUBARRAY":
            return [len(given["sizes"]), given["order"]], given["sizes"] + given["subsizes"] + given["starts"]
        if self.combiner == "DARRAY":
            grid = [*given["distribs"], *given["dargs"], *given["psizes"], given["order"]]
            return [given["size"], given["rank"], len(given["gsizes"]), *grid], list(given["gsizes"])
        numbers = [len(given["displacements"])] if "displacements" in given else []
        for name, value in given.items():
            numbers += [] if name == "datatypes" else value if type(value) is list else [value]
        return [], numbers


def defined(datatype: Any) -> Definition:
    """Of a Datatype, or of a type code."""
    if isinstance(datatype, str):
        if datatype not in BY_CODE:
            raise KeyError(f"cannot map {datatype!r} to MPI datatype")
        return BY_CODE[datatype]
    if getattr(datatype, "_family", None) != "Datatype":
        raise TypeError(f"expecting an MPI datatype, such as MPI.DOUBLE, not {datatype!r:.40}")
    if datatype._handle is None:
        raise misuse(Code.ERR_TYPE, "it is DATATYPE_NULL, or has been freed.")
    definition: Definition = datatype._handle
    return definition


def listed(datatypes: Any, number: int) -> list[Definition]:
    found = [defined(each) for each in datatypes]
    if len(found) != number:
        raise ValueError(f"expecting {number} items, got {len(found)}")
    return found


def _basic(dtype: np.dtype[Any], raw: bool = False) -> TypeMap:
    if dtype.fields:
        return struct([_basic(field[0]).blocks(1, field[1]) for field in dtype.fields.values()])
    return TypeMap.basic("" if raw or dtype.kind in "SU" else dtype.name, dtype.itemsize, dtype.alignment)


def _predefined() -> dict[str, Definition]:
    by_name: dict[str, Definition] = {}
    for code, line in _NAMES.items():
        # In a browser a C long has 4 bytes, but programs that were written elsewhere expect 8.
        dtype = np.dtype(code.replace("l", "q").replace("L", "Q") if _BROWSER else code, align=True)
        for names in map(str.split, line.split(",")):
            definition = Definition(_basic(dtype, names[0] in ("BYTE", "PACKED")), "NAMED", None, {})
            definition.name, definition.dtype = f"MPI_{names[0]}", dtype
            by_name |= dict.fromkeys(names, definition)
    return by_name


BY_NAME = _predefined()
BY_CODE = {code: BY_NAME[name] for name, codes in _CODES.items() for code in codes.split()}
if _BROWSER:
    BY_CODE |= {"l": BY_CODE["i"], "L": BY_CODE["I"]}
