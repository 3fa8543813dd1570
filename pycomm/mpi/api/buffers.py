"""Reads mpi4py's ways of naming a buffer: an array, `[buf, type]`, `[buf, count, type]` and the rest."""

import operator
from collections.abc import Sequence
from itertools import accumulate
from numbers import Integral
from typing import Any

from numpy import ndarray

from pycomm.mpi.api.datatypes import BY_CODE, Datatype
from pycomm.mpi.api.definitions import listed
from pycomm.mpi.api.handles import Marker, integers
from pycomm.mpi.api.memory import ADVICE, BOTTOM
from pycomm.mpi.api.region import Region, check_disjoint, items_of
from pycomm.mpi.engine.buffer import Blocks, Buffer, Buffers

IN_PLACE, BUFFER_AUTOMATIC = Marker("IN_PLACE"), Marker("BUFFER_AUTOMATIC")
_PLAIN = {code: each._typemap for code, each in BY_CODE.items()}
_NAMED = {id(each): each._typemap for each in BY_CODE.values() if each._typemap.size > 1}


def single(spec: Any, writable: bool) -> Buffer:
    # An array that is read as its own type is by far the commonest, and needs no closer look.
    if type(spec) is ndarray:
        view = spec.data
        try:
            typemap = _PLAIN[view.format]
            if not (writable and view.readonly):
                return Buffer(view.cast("B"), spec.size, typemap, typemap.element, spec.shape)
        except (KeyError, TypeError):  # it holds records, or has gaps, or is in Fortran order
            pass
    elif type(spec) in (list, tuple) and 2 <= len(spec) <= 3 and type(array := spec[0]) is ndarray:
        named, count = _NAMED.get(id(spec[-1])), spec[1] if len(spec) == 3 else array.size
        if named is not None and type(count) is int and 0 < count <= array.size:
            view = array.data
            own = _PLAIN.get(view.format) if view.c_contiguous and not view.readonly else None
            if own is not None and own.element == named.element:
                return Buffer(view.cast("B")[: count * named.size], count, named, named.element, array.shape)
        elif len(spec) == 3 and type(count) is int and type(spec[2]) is Datatype:
            return items_of(array, count, spec[2], writable)
    return _whole(spec, 1, writable)[0]


def _split(spec: Any, pairs: type | tuple[type, ...]) -> tuple[Any, Any, Any, Any]:
    """The object, the count or counts, the displacement or displacements, and the type."""
    if not isinstance(spec, (list, tuple)):
        if spec is None or isinstance(spec, Marker):
            raise TypeError(f"message: expecting buffer or list/tuple, not {spec}")
        return spec, None, None, None
    if 2 <= len(spec) <= 4 and type(spec[0]) in (int, float, str):
        raise TypeError(f"message: expecting a buffer, not a list that starts with {spec[0]!r:.40}. {ADVICE}")
    if len(spec) == 4:
        return spec[0], spec[1], spec[2], spec[3]
    if len(spec) not in (2, 3):
        raise ValueError("message: expecting 2 to 4 items. To send a list, use the lower-case call.")
    data, count, stated = spec[0], spec[1], spec[2] if len(spec) == 3 else None
    if len(spec) == 2 and isinstance(count, (Datatype, str)):
        return data, None, None, count
    pair: Any = count if isinstance(count, pairs) else (count, None)
    count, displacement = pair
    return data, count, displacement, stated


def blocks(spec: Any, number: int, writable: bool) -> Blocks:
    """A buffer as `number` equal blocks. A count, if there is one, is that of one block."""
    whole, count = _whole(spec, number, writable)
    return Blocks(whole, range(0, count * number + 1, count) if count else [0] * (number + 1))


def _whole(spec: Any, number: int, writable: bool) -> tuple[Buffer, int]:
    """All the blocks together, and the count of one."""
    data, count, displacement, stated = _split(spec, (list, tuple))
    region = Region(data, stated, writable)
    start = 0 if displacement is None else operator.index(displacement)
    if start < 0:
        raise ValueError(f"message: negative displacement {start}")
    offset = start * region.typemap.extent
    if offset > len(region.memory):
        raise ValueError(f"message: displacement {start} out of bounds")
    if count is None:
        entries = region.entries(offset)
        if number and entries % number:
            cause = f"number of entries {entries} is not a multiple of required number of blocks {number}"
            raise ValueError(f"message: cannot infer count, {cause}. The v-form takes unequal blocks.")
        count = entries // max(number, 1)
    count = operator.index(count)
    if data is None and count > 0:
        raise ValueError(f"message: buffer is None but count is {count}")
    return region.cut(offset, count * number if count >= 0 else count), count


def vector(spec: Any, number: int, writable: bool) -> Buffers:
    """A buffer as the `number` blocks of a v-form."""
    data, counts, displacements, stated = _split(spec, tuple)
    region = Region(data, stated, writable)
    if counts is None:
        each, odd = divmod(region.entries(0), max(number, 1))
        counts = [each + 1] * odd + [each] * (number - odd)
    counts = integers([counts] * number if isinstance(counts, Integral) else counts, number)
    edges = [0, *accumulate(counts)]
    if isinstance(displacements, Integral):
        displacements = [block * int(displacements) for block in range(number)]
    displacements = edges[:-1] if displacements is None else integers(displacements, number)
    if displacements == edges[:-1] and min(counts, default=0) >= 0:
        return Blocks(region.cut(0, edges[-1]), edges)
    offsets = [displacement * region.typemap.extent for displacement in displacements]
    return _irregular([region] * number, offsets, counts, writable)


def vector_of_types(spec: Any, number: int, writable: bool) -> Buffers:
    """A buffer as the blocks of a w-form. Each has its own type, and displacements are in bytes."""
    if len(spec) not in (2, 3, 4):
        raise ValueError("message: expecting 2 to 4 items")
    data, *middle, types = spec
    counts, offsets = middle[0] if len(middle) == 1 else middle or (None, None)
    if counts is None and offsets is None:
        if data is BOTTOM:
            raise ValueError("message: BOTTOM requires counts")
        counts, offsets = [1] * number, [0] * number
    types = listed([types] * number if isinstance(types, Datatype) else types, number)
    region = {each: Region(data, Datatype._of(each), writable) for each in dict.fromkeys(types)}
    regions = [region[each] for each in types]
    return _irregular(regions, integers(offsets, number), integers(counts, number), writable)


def _irregular(regions: Sequence[Region], offsets: list[int], counts: list[int], writable: bool) -> Buffers:
    cut = list(map(Region.cut, regions, offsets, counts))
    if writable:
        check_disjoint(cut)
    return cut
