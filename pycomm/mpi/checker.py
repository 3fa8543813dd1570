"""Finds the faults that real MPI hides, by running a program in every way that the standard allows."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import process_time
from typing import IO, Any

from pycomm.errors import DeadlockError, InputError, whole_number
from pycomm.job import Program, Script
from pycomm.models import Model
from pycomm.models.base import check_quantity
from pycomm.models.spec import DEFAULT_MODEL
from pycomm.mpi.engine.chooser import Choice, Chooser
from pycomm.mpi.engine.world import World
from pycomm.mpi.findings import FIXES, Finding
from pycomm.mpi.outcome import Outcome
from pycomm.mpi.process.streams import Input
from pycomm.mpi.report import Replay, Report
from pycomm.mpi.runner import DEFAULT_TIMEOUT, Job
from pycomm.mpi.search import Steering, Tree
from pycomm.mpi.trials.audit import Audit
from pycomm.mpi.trials.plan import compare, compare_paces
from pycomm.mpi.trials.timing import find_message_race
from pycomm.mpi.trials.trial import Trial, contrast

DEFAULT_RUNS = 1000
DEFAULT_SECONDS = 10.0
RUNS_AFTER_FAILURE = 50  # to see whether the program can also succeed, and what else is wrong
MAX_CHOICES_SHOWN = 8
MAX_COMPARED = 8  # runs whose output differs from the first one's, to see if matching is the cause


def check(
    program: Program,
    ranks: int,
    *args: Any,
    runs: int = DEFAULT_RUNS,
    seconds: float = DEFAULT_SECONDS,
    calls: int | None = None,
    model: Model | str = DEFAULT_MODEL,
    eager: float | str | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    stdin: IO[Any] | None = None,
) -> Report:
    """Look for faults in a function `program(comm, *args)`, a file or a `Script` on `ranks` ranks.

    It makes an ordinary run, one with no send buffered, and one with every send buffered. It tries other
    values in buffers that are being filled, and other answers to polls. Then it tries the mixtures, and each
    message that a wildcard could take, until it has made `runs` runs or spent `seconds` of CPU time.
    A budget of MPI `calls` takes the place of `seconds`, and gives the same report on every machine. The
    other options are as for `run`.

    >>> def swap(comm):
    ...     comm.send("hello", dest=1 - comm.rank)
    ...     comm.recv(source=1 - comm.rank)
    >>> report = check(swap, 2)
    >>> [finding.kind for finding in report.findings], report.exhaustive
    (['unsafe_buffering'], True)
    """
    check_quantity("The time for the search", seconds)
    job = Job.of(program, ranks, args, model, eager, timeout, seed)
    calls = None if calls is None else whole_number("The number of calls", calls)
    return _Search(job, stdin, whole_number("The number of runs", runs), seconds, calls).run()


def replay(
    program: Program,
    ranks: int,
    *args: Any,
    decisions: Sequence[int] | None = (),
    model: Model | str = DEFAULT_MODEL,
    eager: float | str | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Replay:
    """Run the program with MPI's choices made by `decisions`, and stop at the first that they leave open.

    Each decision is an index into a `Choice`'s options. A finding's `decisions` repeat its run; None stands
    for an ordinary run, which has no open choices.

    >>> def swap(comm):
    ...     comm.send("hello", dest=1 - comm.rank)
    ...     comm.recv(source=1 - comm.rank)
    >>> replay(swap, 2).choice.options
    ('waits for its receive', 'is buffered')
    >>> [replay(swap, 2, decisions=taken).outcome for taken in ([0], [0, 0], [1])]
    ['open', 'deadlock', 'finished']
    """
    job = Job.of(program, ranks, args, model, eager, timeout, seed)
    if decisions is not None and not isinstance(decisions, list | tuple):
        raise InputError(f"The decisions are a list of whole numbers, not {decisions!r}.")
    taken = [whole_number("A decision", each, least=0) for each in decisions or ()]

    def follow(choice: Choice, position: int) -> int | None:
        if position < len(taken) and taken[position] >= len(choice.options):
            allowed = f"0 to {len(choice.options) - 1}"
            raise InputError(f"Decision {position + 1} is {taken[position]}, but must be {allowed}: {choice}")
        return taken[position] if position < len(taken) else None

    chooser = Chooser(follow)
    outcome, _ = job.simulate(None if decisions is None else chooser, Audit())
    if len(chooser.made) < len(taken) and (outcome.fatal is None or outcome.fatal.kind != "time_limit"):
        raise InputError(f"There are {len(taken)} decisions, but the run ended after {len(chooser.made)}.")
    if outcome.error is not None:
        ending = "deadlock" if isinstance(outcome.error, DeadlockError) else "error"
    else:
        ending = "finished" if chooser.open is None else "open"
    return Replay(ending, chooser.open, chooser.made, outcome.run)


class _Search:
    def __init__(self, job: Job, stdin: IO[Any] | None, runs: int, seconds: float, calls: int | None) -> None:
        self._job, self._stdin = replace(job, calls=math.inf, by_cpu_time=calls is not None), stdin
        self._most, self._seconds, self._most_calls = runs, seconds, calls
        self._deadline = process_time() + seconds
        self._input_read = bytearray()
        self._found: dict[Any, Finding] = {}
        self._runs, self._calls = 0, 0.0
        self._failed_at: int | None = None
        self._can_succeed = self._races = self._polled = False
        self._doubt = ""  # a reason not to call the search exhaustive
        self._first: tuple[Trial, Chooser] | None = None  # of the search's runs that succeeded
        self._compared = 0

    def run(self) -> Report:
        tree, generator, start = Tree(), random.Random(0), process_time()
        ordinary = self._simulate(self._job, None, Audit(observing=True))
        self._ordinary = ordinary.outcome
        if ordinary.stopped:
            return self._report("The first run did not end.")
        # MPI may starve a rank, and false values may feed a loop, so the other runs need not end.
        limit, patience = 10 * self._calls + 10_000, 10 * (process_time() - start) + 10
        if self._most_calls is not None:
            self._job = replace(self._job, calls=max(limit, self._most_calls))
        self._try(tree.next_policy(), tree)
        self._try(Steering(buffer=1), None)
        bounded = replace(self._job, calls=limit, timeout=min(self._job.timeout, patience), by_cpu_time=True)
        shortfall = self._compare(compare, ordinary, bounded)

        while tree.frontier and not shortfall:
            if self._failed_at is not None and self._runs >= self._failed_at + RUNS_AFTER_FAILURE:
                shortfall = "The search stopped early, since the program can fail."
            elif budget := self._spent():
                shortfall = f"The budget of {budget} ran out before every choice had been tried."
            elif (
                self._runs % 5 == 4 and len(tree.frontier) > self._most
            ):  # the tree cannot be finished anyway
                self._try(Steering((), generator.random(), generator), None)
            else:
                self._try(tree.next_policy(), tree)
        if not (shortfall or self._races or any(not each.is_warning for each in self._found.values())):
            shortfall = self._compare(compare_paces, ordinary, bounded)
        return self._report(self._unrepeatable(ordinary) or shortfall or self._doubt)

    def _unrepeatable(self, ordinary: Trial) -> str:
        """A run can spoil the next, by removing a file, say. Then only the first one proves anything."""
        usual = {(each.kind, each.file, each.line): each for each in ordinary.outcome.survived}
        news = any(key not in usual for key in self._found) or (ordinary.outcome.fatal and self._can_succeed)
        if not news:
            return ""
        again = self._run_once(self._job, None, Audit(observing=True))[0]
        if not again.differences(ordinary, ["ending", "faults"]):
            return ""
        self._found, self._can_succeed = dict(usual), False
        change = contrast(("ending",), ordinary, again).removesuffix(".")
        return f"Only the first run counts, for it may have changed files: when it is repeated, {change}."

    def _spent(self, needed: int = 1) -> str:
        """The budget that has run out, if one has."""
        if self._runs + needed > self._most:
            return f"{self._most:,} runs"
        if self._most_calls is not None:
            return f"{self._most_calls:,} calls" * (self._calls > self._most_calls)
        return f"{self._seconds:g} s" * (process_time() > self._deadline)

    def _compare(self, plan: Callable[..., tuple[list[Finding], str]], ordinary: Trial, job: Job) -> str:
        """Look for faults that one run cannot show. Returns why that was cut short, if it was."""

        def again(audit: Audit) -> Trial:  # it only explains a difference, and is not counted
            return self._run_once(job, None, audit)[0]

        def first(audit: Audit) -> Trial:
            self._runs += 1
            if (trial := again(audit)).stopped:
                self._doubt = "One run was stopped at its limit."
            return trial

        def spent(needed: int) -> str:  # as with buffering, the first few runs are made however slow they are
            return self._spent(needed) if self._runs > 3 or self._runs + needed > self._most else ""

        found, shortfall = plan(ordinary, first, again, spent)
        self._found |= {each.kind: each for each in found}
        return shortfall

    def _report(self, shortfall: str) -> Report:
        found = sorted(self._findings(), key=lambda each: each.kind not in _CAUSES_OF_ANYTHING)
        found = [replace(each, code=each.code or self._code_at(each)) for each in found]
        findings, warnings = ([each for each in found if each.is_warning is so] for so in (False, True))
        return Report(findings, not shortfall, self._runs, shortfall, warnings)

    def _code_at(self, found: Finding) -> str:
        """Python knows the lines of a cell only while it runs."""
        script = self._job.program
        lines = (
            script.source.split("\n") if isinstance(script, Script) and script.filename == found.file else []
        )
        return "".join(lines[found.line - 1 : found.line]).strip()

    def _run_once(self, job: Job, chooser: Chooser | None, audit: Audit) -> tuple[Trial, World]:
        outcome, world = job.simulate(chooser, audit, Input(self._stdin, self._input_read))
        return Trial(outcome, audit), world

    def _simulate(self, job: Job, chooser: Chooser | None, audit: Audit | None = None) -> Trial:
        """A run that MPI itself could make, so that whatever goes wrong in it is a finding."""
        trial, world = self._run_once(job, chooser, audit or Audit())
        outcome = trial.outcome
        if outcome.unsupported:
            raise InputError(f"Cannot check this program. {outcome.unsupported}")
        self._runs += 1
        self._calls += world.calls
        for cause in sorted(world.unsearched):
            self._doubt = f"It did not try every {cause}."
        self._polled = world.polled
        if world.polled:
            self._doubt = "The program polls or cancels, and not every timing of that was tried."
        self._can_succeed |= outcome.fatal is None
        if outcome.fatal is not None and self._failed_at is None:
            self._failed_at = self._runs
        for each in outcome.survived:
            self._found.setdefault((each.kind, each.file, each.line), each)
        return trial

    def _compare_output(self, trial: Trial, chooser: Chooser) -> None:
        self._first = self._first or (trial, chooser)
        differs = trial.outcome.run.stdout != self._first[0].outcome.run.stdout
        if differs and chooser.matches != self._first[1].matches and self._compared < MAX_COMPARED:
            self._compared += 1
            if found := find_message_race(self._first, (trial, chooser), self._repeat):
                self._found[found.kind], self._compared = found, MAX_COMPARED

    def _repeat(self, audit: Audit, chooser: Chooser) -> Trial:
        return self._run_once(self._job, chooser, audit)[0]

    def _try(self, policy: Steering, tree: Tree | None) -> None:
        chooser = Chooser(policy)
        trial = self._simulate(self._job, chooser)
        outcome, polled = trial.outcome, self._polled
        if outcome.fatal is None:
            self._compare_output(trial, chooser)
        if policy.strayed:
            self._doubt = "The program does not repeat itself from run to run, so some choices were missed."
        raced = any(choice.kind != "buffering" for choice in chooser.made)
        self._races |= raced
        if tree is not None:
            tree.grow(chooser, complete=outcome.fatal is None and not polled)
        fatal, ordinary = outcome.fatal, self._ordinary.fatal
        if fatal is not None and fatal.kind == "time_limit":  # these runs are slower, so that proves nothing
            self._doubt = "One run was stopped at its limit."
            return
        if fatal is None or (ordinary is not None and _symptom(self._ordinary) == _symptom(outcome)):
            return
        kind = fatal.kind
        if isinstance(outcome.error, DeadlockError):
            if any(self._explains(each, fatal) for each in self._found.values()):
                return
            kind = "wildcard_race" if raced and not self._buffering_would_help(fatal) else "unsafe_buffering"
        elif kind == "rank_exception" and raced:
            kind = "wildcard_race"
        key = kind if kind in ("wildcard_race", "unsafe_buffering") else (kind, fatal.file, fatal.line)
        self._found.setdefault(key, _recast(fatal, kind, chooser.made))

    def _explains(self, earlier: Finding, deadlock: Finding) -> bool:
        same_line = (earlier.file, earlier.line) == (deadlock.file, deadlock.line)
        return earlier.kind == "collective_mismatch" or (same_line and earlier.kind in _CAUSES_OF_DEADLOCK)

    def _buffering_would_help(self, deadlock: Finding) -> bool:
        chooser = Chooser(Steering(deadlock.decisions or (), buffer=1), relent=True)
        return self._simulate(self._job, chooser).outcome.fatal is None

    def _findings(self) -> list[Finding]:
        """The ordinary run's own ending comes first, unless another finding is its cause."""
        fatal, found = self._ordinary.fatal, list(self._found.values())
        if fatal is None:
            return found
        deadlock = isinstance(self._ordinary.error, DeadlockError)
        causes = ("collective_mismatch", "pickle_buffer_mix")
        if deadlock and any(each.kind in causes for each in self._ordinary.survived):
            return found
        if self._races and self._can_succeed and (deadlock or fatal.kind == "rank_exception"):
            buffered = replace(self._job, eager=math.inf)
            if not deadlock or self._simulate(buffered, None).outcome.fatal is not None:
                fatal = _recast(fatal, "wildcard_race", [])
        same = fatal.kind, fatal.file, fatal.line
        return [fatal, *(each for each in found if (each.kind, each.file, each.line) != same)]


_CAUSES_OF_ANYTHING = ("early_read", "polling")  # so they are listed first
_CAUSES_OF_DEADLOCK = ("unreceived_message", "pickle_buffer_mix")
_OPENINGS = {
    "unsafe_buffering": "The program works only if MPI buffers its messages, and deadlocks otherwise. ",
    "wildcard_race": "The program fails for some orders in which messages can arrive. ",
}


def _symptom(outcome: Outcome) -> Any:
    """Two runs that end alike are one finding."""
    fatal = outcome.fatal
    return isinstance(outcome.error, DeadlockError) or (fatal and (fatal.kind, fatal.file, fatal.line))


def _recast(fatal: Finding, kind: str, made: Sequence[Choice]) -> Finding:
    opening = _OPENINGS.get(kind, "")
    if kind == "unsafe_buffering" and any(choice.kind == "buffering" and choice.taken for choice in made):
        opening = "The program deadlocks if MPI buffers some of its messages and not others. "
    lines = [opening + fatal.message]
    if made:
        shown = made[-MAX_CHOICES_SHOWN:]
        lines.append(
            "MPI's choices in this run:" if shown == made else "The last of MPI's choices in this run:"
        )
        lines += [f"  {choice}" for choice in shown]
    return replace(fatal, kind=kind, message="\n".join(lines), fix=FIXES[kind])
