"""`pycomm run` beside SimGrid's SMPI and beside mpiexec, as whole processes.

The aims: each of `RACES` takes at most twice the CPU time that SMPI takes for it in C; cost grows with the
messages and no faster; 10,000 ranks fit in 300 MB; hello world on 64 ranks is 10 times quicker than under
mpiexec. Name some of speed, patterns, growth, memory and hello to run only those.
"""

import compileall
import json
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from _loggopsim import measure, pycomm

from pycomm import mpi
from pycomm.real.launcher import find_launcher

REPEATS = 5
HELLO = "from mpi4py import MPI\nprint('Hello from', MPI.COMM_WORLD.Get_rank())"
PROGRAMS = Path(__file__).with_name("programs")
LOGGP = "--model", "loggp:L=5us,o=1us,g=2us,G=1ns"
SAME_ALGORITHMS = "--cfg=smpi/allreduce:rdb", "--cfg=smpi/barrier:ompi_bruck"


class Race(NamedTuple):
    program: str
    ranks: int
    arguments: str
    ours: tuple[str, ...] = ()  # options
    theirs: tuple[str, ...] = ()


RACES = [
    Race("halo", 256, "30"),
    Race("master", 64, "60000"),
    Race("alltoall", 128, "12", theirs=("--cfg=smpi/alltoall:pair",)),
    Race("ring", 1000, "100", ours=LOGGP),
]
# Each has about 100,000 messages.
STEPS = {
    "pingpong": 1500, "large": 1500, "pickles": 1500, "probe": 750, "shift": 1500, "stencil": 750,
    "column": 1500, "put": 220, "bcast": 1500, "allreduce": 250,
}  # fmt: skip
PATTERNS = [Race("patterns", 64, f"{name} {steps}", theirs=SAME_ALGORITHMS) for name, steps in STEPS.items()]


def _backlog(comm: Any, count: int) -> None:
    # Receiving the newest message first is the worst order for a queue that is scanned.
    for tag in range(count):
        comm.recv(source=0, tag=count - 1 - tag) if comm.rank else comm.send(tag, 1, tag)


def _many_requests(comm: Any, count: int, call: str) -> None:
    requests = [comm.irecv(source=0) if comm.rank else comm.isend(0, 1) for _ in range(count)]
    if call == "Testall":
        while not requests[0].Testall(requests):
            pass
    else:
        for _ in range(count):
            requests[0].Waitany(requests)


def _blocks(comm: Any, call: str) -> None:
    one, each = np.ones(1), np.ones(comm.size)
    for _ in range(3):
        comm.Allgather(one, each) if call == "Allgather" else comm.Reduce_scatter_block(each, one)


def _puts(comm: Any, count: int) -> None:
    from mpi4py import MPI

    window, one = MPI.Win.Allocate(8 * count, 8, comm=comm), np.ones(1)
    window.Fence()
    for place in range(count):
        window.Put(one, 1 - comm.rank, place)
    window.Fence()
    window.Free()


# Each gives a program, its ranks and its arguments, for a size.
GROWING: dict[str, Callable[[int], tuple[Any, ...]]] = {
    "waiting messages": lambda n: (_backlog, 2, 20 * n),
    "a Testall loop": lambda n: (_many_requests, 2, 10 * n, "Testall"),
    "a Waitany loop": lambda n: (_many_requests, 2, 10 * n, "Waitany"),
    "Allgather": lambda n: (_blocks, n, "Allgather"),
    "Reduce_scatter_block": lambda n: (_blocks, n, "Reduce_scatter_block"),
    "Puts in one epoch": lambda n: (_puts, 2, 10 * n),
}


def write(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def race(folder: Path, program: str, ranks: int, arguments: str, ours: Any, theirs: Any) -> None:
    name, given = f"{program} {arguments}", arguments.split()
    command = "run", "--json", "-t", 600, "-n", ranks, *ours, PROGRAMS / f"{program}.py", *given
    if not shutil.which("smpicc"):
        print(f"{name}: {pycomm(*command).seconds:.2f} s. For SMPI, install Debian's libsimgrid-dev.")
        return
    subprocess.run(["smpicc", "-O2", PROGRAMS / f"{program}.c", "-o", folder / program], check=True)
    settings = "--cfg=smpi/simulate-computation:no", "--log=root.thres:critical", *theirs
    peer = "smpirun", "-np", ranks, "-platform", PROGRAMS / "platform.xml", *settings, folder / program
    turns = [(pycomm(*command), measure(*peer, *given)) for _ in range(REPEATS)]  # so both meet the same load
    here, there = map(min, zip(*turns, strict=True))
    if json.loads(here.output)["stdout"][0] != there.output:
        sys.exit(f"{name} prints {there.output!r} under SMPI, and something else here.")
    ratio = here.seconds / there.seconds
    print(f"{name:23} {here.seconds:.2f} s of CPU; SMPI {there.seconds:.2f} s; ours / SMPI = {ratio:.2f}")


def speed(folder: Path) -> None:
    for each in RACES:
        race(folder, *each)


def patterns(folder: Path) -> None:
    for each in PATTERNS:
        race(folder, *each)


def growth(folder: Path) -> None:
    for name, job in GROWING.items():
        seconds, messages = [], []
        for size in (100, 1000):
            messages.append(len(mpi.run(*job(size)).trace.messages))  # type: ignore[union-attr]
            run = partial(mpi.run, *job(size), record=False)
            seconds.append(min(timeit.repeat(run, "gc.enable()", time.process_time, REPEATS, 1)))
        more, longer = messages[1] / messages[0], seconds[1] / seconds[0]
        print(f"{name:21} {more:.0f} times the messages take {longer:.0f} times as long")


def memory(folder: Path) -> None:
    program = write(
        folder / "many.py", f"{(PROGRAMS / 'ring.py').read_text()}comm.Allreduce(MPI.IN_PLACE, token)"
    )
    used = pycomm("run", "--json", "-t", 600, "-n", 10_000, program, 2)
    print(f"10,000 ranks, 2 laps and an Allreduce: {used.megabytes:.0f} MB, {used.seconds:.1f} s of CPU")


def hello(folder: Path) -> None:
    program = write(folder / "hello.py", HELLO)
    ours = pycomm("run", "--json", "-n", 64, program, repeats=REPEATS).seconds
    start = time.perf_counter()
    theirs = measure(*find_launcher(), "-n", 64, sys.executable, program).seconds
    elapsed = time.perf_counter() - start
    print(f"Hello world, 64 ranks: {ours:.2f} s of CPU; mpiexec: {theirs:.1f} s of CPU in {elapsed:.1f} s")
    print(f"  mpiexec / ours = {theirs / ours:.0f} in CPU time")


if __name__ == "__main__":
    # As pip does for a package that it installs. Python may have been told to keep no bytecode.
    compileall.compile_dir(Path(mpi.__file__).parents[1], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (speed, patterns, growth, memory, hello):
            if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
                benchmark(Path(scratch))
