"""Standard input, output and error, kept apart by rank."""

import io
import os
from collections import defaultdict
from typing import IO, Any

from pycomm.job import OUTPUT_LISTENERS
from pycomm.mpi.engine.rank import ALIVE
from pycomm.mpi.engine.world import World
from pycomm.mpi.process.stand_ins import acting
from pycomm.units import format_size

MAX_OUTPUT = 10_000_000  # bytes of each stream, from all ranks together


class _Stream(io.TextIOWrapper):
    def detach(self) -> Any:
        return self.buffer  # and stay attached, for the other ranks


class _Reader(io.BufferedReader):
    def close(self) -> None:
        pass  # it may be other ranks' too


class Input(io.RawIOBase):
    """Reads text or bytes from a `source`, if there is one.

    `check` runs a program many times, so `kept` may hold what its runs have read so far.
    """

    name = "<stdin>"

    def __init__(self, source: IO[Any] | None = None, kept: bytearray | None = None) -> None:
        self._source, self._keeps = source, kept is not None
        self._data, self._position = bytearray() if kept is None else kept, 0
        self.stream = _Stream(_Reader(self), "utf-8", "surrogateescape", None if os.name == "nt" else "\n")
        vars(self.stream)["mode"] = "r"

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, into: Any) -> int:
        if self._position == len(self._data) and self._source is not None:
            if not self._keeps:
                self._data, self._position = bytearray(), 0
            # No more than is there, since whatever writes to a pipe may take its time.
            more = getattr(self._source, "read1", self._source.readline)()
            self._data += more.encode(errors="surrogateescape") if isinstance(more, str) else more
        piece = self._data[self._position : self._position + len(into)]
        into[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


class Capture(io.RawIOBase):
    """Files what is written under the rank that writes it.

    All ranks share one of these, so that it does no harm if a library keeps the first that it sees.
    """

    def __init__(self, world: World, outside: IO[str] | None, descriptor: int) -> None:
        self._world, self._outside, self._descriptor = world, outside, descriptor
        self._written: dict[int, bytearray] = defaultdict(bytearray)
        self._total = 0
        self.name = "<stdout>" if descriptor == 1 else "<stderr>"
        self.stream = _Stream(self, "utf-8", "backslashreplace", "\n", write_through=True)
        vars(self.stream)["mode"] = "w"

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        pass  # one rank must not close it for the others

    def write(self, data: Any) -> int:
        rank = acting()
        if rank is None:
            if self._outside is not None:
                self._outside.write(bytes(data).decode(errors="replace"))
                self._outside.flush()  # a forked child may end without doing so
        elif rank.fate is ALIVE and not self._world.halted:  # a killed process runs no `finally` block
            self._written[rank.world_rank] += data
            for listener in OUTPUT_LISTENERS.values():
                listener(rank.world_rank, bytes(data).decode(errors="replace"))
            self._total += len(data)
            if self._total > MAX_OUTPUT:
                self._written = {number: text[:2000] for number, text in self._written.items()}
                self._world.halt("limit", f"the ranks printed more than {format_size(MAX_OUTPUT)}")
        return len(data)

    def texts(self) -> list[str]:
        return [
            self._written.get(rank.world_rank, b"").decode(errors="replace") for rank in self._world.ranks
        ]
