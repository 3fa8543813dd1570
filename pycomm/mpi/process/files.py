"""The files of a rank: its standard streams by number, and what an earlier run of `check` has made."""

import builtins
import io
import os
from collections.abc import Iterator
from typing import Any

from pycomm.mpi.engine.errors import NotSupported
from pycomm.mpi.engine.rank import Rank
from pycomm.mpi.process.stand_ins import Entry, host, stand_in

_real_open, _real_mkdir, _real_read, _real_write, _real_dup2 = io.open, os.mkdir, os.read, os.write, os.dup2
_OPTIONS = "buffering", "encoding", "errors", "newline"  # of `open`
_DEVICES = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}


def _left_over(rank: Rank, path: Any) -> bool:
    """`check` runs a program many times. Each run may make, once, what an earlier one made."""
    made, name = host(rank).paths_made, os.path.abspath(path)
    if not os.path.lexists(name):
        made[name] = rank.world
    elif made.get(name, rank.world) is not rank.world:
        made[name] = rank.world
        return True
    return False


def _mkdir(rank: Rank, path: Any, *args: Any, **kwargs: Any) -> None:
    if not _left_over(rank, path):
        _real_mkdir(path, *args, **kwargs)


def _capture(rank: Rank, descriptor: object) -> Any:
    return {1: host(rank).stdout, 2: host(rank).stderr}.get(descriptor) if type(descriptor) is int else None


def _open(rank: Rank, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    descriptor = _DEVICES.get(str(file), file)
    if type(descriptor) is int and descriptor == 0:
        reader, given = host(rank).input_of(rank), dict(zip(_OPTIONS, args, strict=False)) | kwargs
        _, encoding, errors, newline = map(given.get, _OPTIONS)
        return reader if "b" in mode else io.TextIOWrapper(reader, encoding, errors, newline)
    if capture := _capture(rank, descriptor):
        return capture if "b" in mode else capture.stream
    if "x" in mode and not isinstance(file, int) and _left_over(rank, file):
        mode = mode.replace("x", "w")
    return _real_open(file, mode, *args, **kwargs)


def _read(rank: Rank, descriptor: int, most: int) -> bytes:
    return _real_read(descriptor, most) if descriptor else bytes(host(rank).input_of(rank).read1(most))


def _write(rank: Rank, descriptor: int, data: Any) -> int:
    capture = _capture(rank, descriptor)
    return int(capture.write(data)) if capture else _real_write(descriptor, data)


def _dup2(rank: Rank, fd: int, fd2: int, inheritable: bool = True) -> int:
    if fd2 in (0, 1, 2):  # it would redirect all the ranks, and the notebook that runs them
        raise NotSupported("os.dup2 onto a standard stream")
    return _real_dup2(fd, fd2, inheritable)


def patches() -> Iterator[Entry]:
    yield from (stand_in(module, "open", _open) for module in (builtins, io))
    yield from (stand_in(os, each.__name__[1:], each) for each in (_mkdir, _read, _write, _dup2))
