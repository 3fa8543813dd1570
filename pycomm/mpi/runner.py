"""Runs a program on the simulated MPI."""

import contextlib
import gc
import math
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import IO, Any

from pycomm.errors import InputError, whole_number
from pycomm.job import Program, Run, Script, prepare
from pycomm.models import Model, load_model
from pycomm.models.base import check_quantity
from pycomm.models.spec import DEFAULT_MODEL
from pycomm.mpi.engine import failures as failing
from pycomm.mpi.engine import scheduler
from pycomm.mpi.engine.calls import calling
from pycomm.mpi.engine.chooser import Chooser
from pycomm.mpi.engine.failures import Failure
from pycomm.mpi.engine.rank import running
from pycomm.mpi.engine.world import World
from pycomm.mpi.outcome import Outcome, conclude
from pycomm.mpi.process.isolation import Processes
from pycomm.mpi.process.streams import Input
from pycomm.mpi.process.watchdog import Watchdog
from pycomm.mpi.trials.audit import Audit
from pycomm.units import parse_size

DEFAULT_EAGER = 8112  # bytes: what MPICH 5 buffers between ranks on one machine
DEFAULT_TIMEOUT = 60.0
MAX_TIMEOUT = 7 * 24 * 3600.0
MAX_RANKS = 100_000

_busy = threading.Lock()
# In a rank of real MPI: the steps at which it is to be killed, each with the function that does it.
fatal_steps: dict[Hashable, Callable[[], None]] = {}


@contextlib.contextmanager
def _fewer_collections(ranks: int) -> Iterator[None]:
    """A trace is many objects and no garbage. The program may make some, so collection stays on."""
    usual = gc.get_threshold()
    gc.set_threshold(min(10_000 + 700 * ranks, 200_000), 20, 20)  # 700 is the usual for one process
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@dataclass
class Job:
    """A program and its settings, checked once and then run as often as need be."""

    program: Callable[..., Any] | Script
    ranks: int
    args: Sequence[Any]
    model: Model
    eager: float
    timeout: float
    seed: int
    algorithms: Mapping[str, str] = field(default_factory=dict)
    failures: Sequence[Failure] = ()
    measure: bool = False
    record: bool = True
    paths_made: dict[str, object] = field(default_factory=dict)  # by any of its runs
    calls: float | None = None  # the most that the ranks may make
    by_cpu_time: bool = False  # the timeout is of that, and so does not depend on the machine's load

    @classmethod
    def of(
        cls,
        program: Program,
        ranks: int,
        args: Sequence[Any],
        model: Model | str,
        eager: float | str | None,
        timeout: float,
        seed: int,
    ) -> "Job":
        if (
            isinstance(timeout, bool)
            or not isinstance(timeout, int | float)
            or not 0 < timeout <= MAX_TIMEOUT
        ):
            raise InputError(
                f"The timeout must be above 0 and at most {MAX_TIMEOUT:,.0f} s, not {timeout!r}."
            )
        model = load_model(model)
        if eager is None:
            eager = DEFAULT_EAGER if model.eager_limit is None else model.eager_limit
        limit = math.inf if eager in (math.inf, "inf") else parse_size(eager)
        ranks = whole_number("The number of simulated ranks", ranks, most=MAX_RANKS)
        return cls(
            prepare(program, args), ranks, args, model, limit, timeout, whole_number("The seed", seed, 0)
        )

    def simulate(
        self, chooser: Chooser | None = None, audit: Audit | None = None, stdin: Input | None = None
    ) -> tuple[Outcome, World]:
        if not _busy.acquire(blocking=False):
            raise InputError("Another simulation is running in this process, and two cannot run at once.")
        try:
            eager, strict = self.eager if chooser is None else -1, audit is not None
            world = World(self.ranks, self.model, eager, self.algorithms, self.measure, strict, chooser)
            world.network.record, world.audit, world.max_calls = self.record, audit, self.calls
            world.observed = self.record or audit is not None or chooser is not None
            scheduler.populate(world)
            watchdog = Watchdog(world, self.timeout, self.by_cpu_time)
            processes = world.host = Processes(
                world, self.program, self.args, self.seed, stdin or Input(), watchdog, self.paths_made
            )
            for failure in self.failures:
                failing.arrange(world, failure)
            with processes.installed(), watchdog.watching(), _fewer_collections(self.ranks):
                try:
                    scheduler.run(world)
                    if audit is not None:
                        audit.conclude(world)
                    return conclude(world, processes, self.timeout), world
                finally:
                    scheduler.close(world)
        finally:
            _busy.release()


def run(
    program: Program,
    ranks: int,
    *args: Any,
    model: Model | str = DEFAULT_MODEL,
    eager: float | str | None = None,
    algorithms: Mapping[str, str] | None = None,
    failures: Iterable[Failure] = (),
    measure: bool = False,
    record: bool = True,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    calls: int | None = None,
    stdin: IO[Any] | None = None,
) -> Run:
    """Run a function `program(comm, *args)`, a file or a `Script` on `ranks` simulated ranks.

    A standard send of up to `eager` bytes is buffered; the default is the model's limit, or else 8,112.
    `algorithms` fixes the schedules of collectives, as in `{"bcast": "chain"}`. `failures` kills ranks.
    With `measure`, the program's real CPU time counts as computation. `seed` seeds the random numbers that
    the program leaves unseeded, and rank 0 reads `stdin`. `record=False` saves time and memory, and
    leaves the trace without messages and spans. `calls` limits the MPI calls of all ranks together; `timeout`
    is then of CPU time, so that no limit depends on the machine's load.

    Raises `RankError`, `DeadlockError`, or after `timeout` real seconds `TimeLimitError`. Each has a `.run`
    whose trace can be drawn. Faults that real MPI lets pass are in `.findings`, and warned of in `.stderr`.

    >>> def greet(comm):
    ...     return comm.sendrecv(f"from {comm.rank}", dest=1 - comm.rank)
    >>> done = run(greet, 2, model="postal:lambda=3")
    >>> done.values, done.seconds
    (['from 1', 'from 0'], 3.0)
    """
    job = Job.of(program, ranks, args, model, eager, timeout, seed)
    job.measure, job.record = measure, record
    if calls is not None:
        job.calls, job.by_cpu_time = whole_number("The number of calls", calls), True
    job.algorithms, job.failures = dict(algorithms or {}), list(failures)
    if job.algorithms:
        from pycomm.collectives.catalogue import find

        for collective, algorithm in job.algorithms.items():
            find(collective, algorithm)
    for failure in job.failures:
        if not isinstance(failure, Failure) or failure.rank >= job.ranks:
            raise InputError(f"Expected a Failure of a rank from 0 to {job.ranks - 1}, not {failure!r}.")
    outcome, _ = job.simulate(stdin=Input(stdin))
    if isinstance(job.program, Script):
        outcome.run.sources = {job.program.filename: job.program.source.split("\n")}
    if outcome.error is not None:
        raise outcome.error
    return outcome.run


def compute(seconds: float, label: str = "") -> None:
    """Stand for `seconds` of work: in virtual time on the simulator, and by keeping the CPU busy elsewhere.

    >>> run(lambda comm: compute(2.0 * comm.rank, "solve"), 2).trace.spans
    [Span(rank=1, activity='compute', start=0.0, end=2.0, label='solve')]
    """
    check_quantity("The time to compute", seconds)
    rank = running.rank
    if rank is None:
        end = perf_counter() + seconds
        while perf_counter() < end:
            pass
    else:
        with calling(rank, "compute", sys._getframe(1)):
            rank.world.progress()
            rank.compute(float(seconds), str(label))


def step(name: Hashable) -> None:
    """Mark a point in the program at which `Failure(rank, step=name)` kills a rank. It does no more.

    >>> def work(comm):
    ...     step(1)
    ...     return "alive"
    >>> run(work, 2, failures=[Failure(0, step=1)]).values
    [None, 'alive']
    """
    rank = running.rank
    if rank is None and name in fatal_steps:
        fatal_steps[name]()
    if rank is not None and (rank.world_rank, name) in rank.world.doomed:
        failing.kill(rank)
        rank.park()
