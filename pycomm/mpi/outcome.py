"""Turns a world whose run is over into a Run, its findings, and the error that ended it."""

import math
import traceback
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from difflib import get_close_matches

from pycomm.errors import DeadlockError, InputError, Interrupted, ProgramError, RankError, TimeLimitError
from pycomm.job import Run, name_ranks
from pycomm.mpi import deadlock
from pycomm.mpi.api import MPI
from pycomm.mpi.engine.calls import is_misfit
from pycomm.mpi.engine.errors import NotSupported
from pycomm.mpi.engine.rank import Rank
from pycomm.mpi.engine.receives import RecvOp
from pycomm.mpi.engine.world import MAX_RECORDED, World
from pycomm.mpi.findings import Finding, Site, finding, kind_of
from pycomm.mpi.process.isolation import Processes
from pycomm.mpi.process.modules import is_ours, users_site
from pycomm.trace import Mark, Span, Trace
from pycomm.units import format_time


@dataclass
class Outcome:
    run: Run
    survived: list[Finding]  # the findings and warnings that the run got past
    fatal: Finding | None = None
    error: ProgramError | None = None
    unsupported: str = ""  # set if the simulator is what fell short, and not the program


def conclude(world: World, processes: Processes, timeout: float) -> Outcome:
    stuck = deadlock.stuck_ranks(world)
    if not stuck and not world.crashes and not world.has_failures:
        _find_leftovers(world)
    trace = _trace(world, stuck)
    decisions = None if world.chooser is None else tuple(choice.taken or 0 for choice in world.chooser.made)
    survived = [replace(each, decisions=decisions, trace=trace) for each in world.findings.values()]
    stderr = processes.stderr.texts()
    for each in survived:
        stderr[each.rank] += f"Warning: {each}\n"
    notes = [f"The trace holds only the first {MAX_RECORDED:,} events."] * world.trace_is_partial
    values = [rank.value for rank in world.ranks]
    run = Run(processes.stdout.texts(), stderr, values, trace.seconds, notes, trace)
    declared = any(rank.has_computed for rank in world.ranks)
    run.computation = "measured" if world.measure else "declared" if declared else "free"
    for each in survived:
        (run.warnings if each.is_warning else run.findings).append(each)
    outcome = Outcome(run, survived)

    if world.halted == "interrupt":
        raise Interrupted("\n".join(["Where each rank was:", *deadlock.places(stuck)] * bool(stuck)), run)
    if processes.refusal and not (world.crashes and isinstance(world.crashes[0][1], NotSupported)):
        _blame_refusal(*processes.refusal, outcome)
    elif world.crashes:
        _blame_crash(world, outcome)
    elif world.halted in ("abort", "timeout", "limit"):
        _blame_halt(world, stuck, timeout, outcome)
    elif stuck and world.halted != "choice":
        outcome.fatal = deadlock.explain(world)
        outcome.error = DeadlockError(
            f"Deadlock. {outcome.fatal.message}\nLikely fix: {outcome.fatal.fix}", run
        )
    if outcome.fatal is not None:
        outcome.fatal = replace(outcome.fatal, decisions=decisions, trace=trace)
        run.findings.insert(0, outcome.fatal)
    return outcome


def _blame_crash(world: World, outcome: Outcome) -> None:
    rank, error = world.crashes[0]  # the earliest is the likeliest cause of the others
    if isinstance(error, InputError) and kind_of(error) == "invalid_argument":
        raise error from None  # it came from inside a call, so from the model or from a limit of ours
    if isinstance(error, AttributeError) and (name := _misspelt(error)):
        error.add_note(f"(The nearest name is {name}.)")
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not is_ours(frame.filename)]
        link = link.__cause__ or link.__context__
    sites = [Site(frame.filename, frame.lineno or 0) for frame in reversed(report.stack)]
    site = users_site(sites) or (sites[0] if sites else rank.site)
    if isinstance(error, SyntaxError) and not sites:
        site = Site(error.filename or "", error.lineno or 0)
    headline = f"Rank {rank.world_rank} raised {_summary(error)}"
    lines = [headline, "".join(report.format()).rstrip()]
    later = defaultdict(list)
    for other, exception in world.crashes[1:]:
        later[_summary(exception)].append(other.world_rank)
    if later:
        lines.append("Other ranks failed too:")
        lines += [
            f"  {name_ranks(ranks)}: {text}" for text, ranks in list(later.items())[: deadlock.MAX_LINES]
        ]
    kind = "invalid_argument" if is_misfit(error) else kind_of(error)
    outcome.fatal = finding(kind, rank.world_rank, vars(error).get("finding_site", site), headline)
    if outcome.fatal.kind != "rank_exception":
        lines.append(f"Likely fix: {outcome.fatal.fix}")
    outcome.error = RankError("\n".join(lines), outcome.run)
    if isinstance(error, NotSupported):
        outcome.unsupported = f"{site}: {error}"


def _misspelt(error: AttributeError) -> str | None:
    """The nearest of MPI's own names, if one of its objects was asked for another."""
    if error.name is None or not (error.obj is MPI or type(error.obj).__module__ == "mpi4py.MPI"):
        return None
    return next(iter(get_close_matches(error.name, dir(error.obj), 1, 0.8)), None)


def _blame_refusal(rank: Rank, error: NotSupported, site: Site, outcome: Outcome) -> None:
    """It was caught, or it ended only a thread. Whatever came after it is not what real MPI would do."""
    outcome.unsupported = f"{site}: {error}"
    message = f"Rank {rank.world_rank}, {outcome.unsupported}"
    outcome.fatal = finding("rank_exception", rank.world_rank, site, message)
    outcome.error = RankError(message, outcome.run)


def _summary(error: BaseException) -> str:
    lines = "".join(traceback.format_exception_only(error)).strip().splitlines()
    return lines[-1] if isinstance(error, SyntaxError) else " ".join(lines)


def _blame_halt(world: World, stuck: list[Rank], timeout: float, outcome: Outcome) -> None:
    if not stuck:  # the alarm rang as the last rank finished
        return
    rank = world.halted_in or next((each for each in stuck if not each.blocked), stuck[0])
    if world.halted == "abort":
        message = f"Rank {rank.world_rank} {world.halt_cause} at {rank.site}."
        outcome.fatal = finding("rank_exception", rank.world_rank, rank.site, message)
        outcome.error = RankError(message, outcome.run)
        return
    reason = (
        f"because {world.halt_cause}" if world.halt_cause else f"after {format_time(timeout)} of real time"
    )
    places = deadlock.places([rank, *(each for each in stuck if each is not rank)])
    message = "\n".join([f"Stopped {reason}. Where each rank was:", *places])
    outcome.fatal = finding("time_limit", rank.world_rank, rank.site, message)
    outcome.error = TimeLimitError(f"{message}\n{outcome.fatal.fix}", outcome.run)


def _find_leftovers(world: World) -> None:
    for check in world.final_checks:
        check()
    for message in world.unmatched:
        world.find("unreceived_message", message.source, message.site, f"This {message} is never received.")
    for rank in world.ranks:
        for operation in rank.open:
            lone = isinstance(operation, RecvOp) and not operation.done
            cause = f"This {operation} is never completed by Wait or Test{', and gets no message' * lone}."
            operation.warn("request_leak", cause)
    for context in world.contexts:
        for collective in context.collectives.values() if not context.disordered else ():
            for op in list(collective.ops.values())[:1]:
                absent = name_ranks(collective.missing())
                op.warn("collective_mismatch", f"Rank {op.rank} calls {op}, but {absent} never did.")


def _trace(world: World, stuck: list[Rank]) -> Trace:
    finish = [rank.finish for rank in world.ranks]
    trace = world.network.trace(finish)
    trace.partial = not world.network.record
    now = max(world.loop.now, *world.network.cpu_free) if stuck else 0.0
    for rank in stuck:
        finish[rank.world_rank] = now
        if rank.waiting:
            trace.spans.append(span := Span(rank.world_rank, "wait", rank.waiting_since, math.inf, rank.call))
            span.site = rank.site
            if world.halted in ("", "polling") and not world.crashes:
                trace.marks.append(Mark(rank.world_rank, rank.waiting_since, f"stuck in {rank.call}"))
    trace.marks += [Mark(rank.world_rank, rank.finish, type(error).__name__) for rank, error in world.crashes]
    trace.spans = _without_overlap(trace.spans, {rank: finish[rank] for rank in world.dead})
    return trace


def _without_overlap(spans: list[Span], deaths: dict[int, float]) -> list[Span]:
    """A rank is not idle while its CPU works on a message, and does nothing at all once dead."""
    if deaths:
        ends = [min(span.end, deaths.get(span.rank, math.inf)) for span in spans]
        spans = [span._replace(end=end) for span, end in zip(spans, ends, strict=True) if span.start < end]
    busy = defaultdict(list)  # in order of time, since a CPU is booked in that order
    for span in spans:
        if span.activity != "wait":
            busy[span.rank].append(span)
    if not busy:
        return spans
    kept = []
    for span in spans:
        if span.activity == "wait" and (work := busy.get(span.rank)):
            index, start = bisect_right(work, span.start, key=lambda each: each.end), span.start
            while index < len(work) and work[index].start < span.end:
                if start < work[index].start:
                    kept.append(span._replace(start=start, end=work[index].start))
                start, index = work[index].end, index + 1
            if start < span.end:
                kept.append(span._replace(start=start))
        else:
            kept.append(span)
    return kept
