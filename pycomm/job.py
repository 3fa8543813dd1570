"""What goes into a run of an MPI program and what comes out, on real MPI and on the simulator alike."""

import os
import re
import tokenize
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pycomm.errors import InputError
from pycomm.trace import Trace

__all__ = ["Run", "Script"]

MAX_SOURCE = 10_000_000  # bytes

# Told of what each simulated rank prints, as it prints. A page that may kill the run shows output this way.
OUTPUT_LISTENERS: dict[str, Callable[[int, str], None]] = {}

# What a simulated time counts as computation, and how to tell the user.
COMPUTATION = {
    "free": "Computation was free: this time is that of the messages alone. To count it, use --measure "
    "(measure=True), or declare it with pycomm.mpi.compute.",
    "declared": "Only the computation that the program declares takes time. --measure (measure=True) "
    "counts the rest too.",
    "measured": "Computation is this machine's CPU time, as if each rank had a core and a memory to itself.",
}


@dataclass(frozen=True)
class Script:
    """The text of an mpi4py program.

    Each rank starts with its own copy of `inputs` as global variables, and hands back those of its
    global variables that `outputs` names.
    """

    source: str
    filename: str = "<cell>"
    argv: Sequence[str] = ()
    inputs: Mapping[str, Any] = field(default_factory=dict)
    outputs: Sequence[str] = ()

    @classmethod
    def read(cls, path: str | os.PathLike[str], argv: Sequence[str] = ()) -> "Script":
        try:
            if Path(path).stat().st_size > MAX_SOURCE:
                raise InputError(f"{path} is larger than {MAX_SOURCE:,} bytes, the limit for a program.")
            with tokenize.open(path) as file:
                return cls(file.read(), os.fspath(path), argv)
        except OSError as error:
            cause = error.strerror or "it is not a plain file"
            raise InputError(f"Cannot read the program {path}: {cause}.") from None
        except (SyntaxError, UnicodeDecodeError):
            raise InputError(f"{path} is not Python text. Save it as UTF-8.") from None


# A function is called as `function(comm, *args)`; a path names a file, and `args` are its sys.argv[1:].
Program = Callable[..., Any] | Script | str | os.PathLike[str]


def prepare(program: Program, args: Sequence[Any]) -> Callable[..., Any] | Script:
    """Read the program if it is a path."""
    if isinstance(program, str | os.PathLike):
        return Script.read(program, [str(arg) for arg in args])
    if isinstance(program, Script) and args:
        raise InputError("A Script carries its own arguments: give them as its argv.")
    if not isinstance(program, Script) and not callable(program):
        raise InputError(f"A program is a function of comm, a Script or a file's path, not {program!r}.")
    return program


@dataclass
class Run:
    """What each rank printed and returned. Every list is in order of rank."""

    stdout: list[str]
    stderr: list[str]
    values: list[Any]  # a function's result, or a dict of a script's outputs
    seconds: float  # the slowest rank's time: by the clock on real MPI, virtual on the simulator
    notes: list[str] = field(default_factory=list)  # what the user should know about this run
    trace: Trace | None = None  # from the simulator only
    findings: list[Any] = field(default_factory=list)  # likewise: a `pycomm.mpi.Finding` for each fault met
    warnings: list[Any] = field(default_factory=list)  # and for each thing that may or may not be one
    computation: str = ""  # on the simulator: "free", "declared" or "measured"
    sources: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a script's lines, by its file name

    def labelled(self, stream: str = "stdout") -> str:
        """Every line printed, rank by rank, each behind its rank's number."""
        texts: list[str] = getattr(self, stream)
        width = len(str(len(texts) - 1))
        return "\n".join(
            f"[{rank:>{width}}] {line}" for rank, text in enumerate(texts) for line in text.splitlines()
        )

    def __repr__(self) -> str:
        return self.labelled() or f"<Run: {len(self.stdout)} ranks, {self.seconds:.3g} s>"


def short_name(filename: str) -> str:
    """A kernel keeps each cell in a temporary file, whose name means nothing to the user.

    >>> short_name("/tmp/ipykernel_7/123.py"), short_name("<cell 9>")  # the second is the website's
    ('<cell>', '<cell>')
    """
    in_cell = re.search(r"ipykernel_\d+[/\\]\d+\.py$|^<ipython-input-|^<cell \d+>$", filename)
    return "<cell>" if in_cell else filename


def name_line(file: str, line: int) -> str:
    """A place in a program, briefly, as in `"solver.py, line 12"`. Line 0 stands for no line."""
    name = os.path.basename(short_name(file))
    return name if not line else f"line {line}" if name == "<cell>" else f"{name}, line {line}"


def name_ranks(ranks: Sequence[int]) -> str:
    """`[0, 1, 2, 5]` gives `"ranks 0-2, 5"`."""
    runs: list[list[int]] = []
    for rank in sorted(ranks):
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    listed = ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)
    return f"rank {listed}" if len(ranks) == 1 else f"ranks {listed}"
