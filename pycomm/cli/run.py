"""Run an mpi4py program, on the simulator or on real MPI."""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from pycomm import files
from pycomm.cli import quick_start
from pycomm.cli._output import print_json, print_run, run_fields
from pycomm.errors import InputError, ProgramError
from pycomm.job import COMPUTATION, Run, Script
from pycomm.models.spec import DEFAULT_MODEL
from pycomm.trace import Trace
from pycomm.units import format_time, parse_time

SIMULATOR_ONLY = ("model", "eager", "seed", "algorithm", "measure", "timeline", "profile")
REAL_ONLY = ("transport", "hostfile", "launcher")


def add_simulator_options(parser: argparse.ArgumentParser, ranks: bool = True) -> Any:
    """The options that `pycomm run`, `pycomm check` and `%%mpi` share. Returns the simulator's group."""
    if ranks:
        parser.add_argument("-n", "--ranks", type=int, required=True, metavar="P", help="number of ranks")
    parser.add_argument("-t", "--timeout", default=60, help="stop a run after this long (default: 60 s)")
    group = parser.add_argument_group("simulator")
    group.add_argument("--model", metavar="M", help=f"a profile, or a model (default: {DEFAULT_MODEL})")
    group.add_argument(
        "--eager", metavar="S", help="the largest send that is buffered (default: the model's, or 8112 B)"
    )
    group.add_argument("--seed", type=int, help="for the random numbers that the program does not seed")
    return group


def add_run_options(parser: argparse.ArgumentParser, ranks: bool = True) -> Any:
    """Those, and the options that `pycomm run`, `pycomm scale` and `%%mpi` share."""
    simulator = add_simulator_options(parser, ranks)
    simulator.add_argument(
        "--algorithm", action="append", metavar="C=A", help="time a collective otherwise, as in bcast=chain"
    )
    simulator.add_argument(
        "--measure", action="store_true", default=None, help="count the program's CPU time as computation"
    )
    group = parser.add_argument_group("real MPI")
    group.add_argument("--transport", help="auto, or tcp to avoid shared memory")
    group.add_argument("--hostfile", help="a file that lists a cluster's hosts")
    group.add_argument("--launcher", help="what starts the ranks, such as srun (default: mpiexec)")
    return simulator


def add_profile_option(group: Any) -> None:
    group.add_argument(
        "--profile", action="store_true", default=None, help="split the time by line, and explain the waits"
    )


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", help="a Python file")
    parser.add_argument("args", nargs=argparse.REMAINDER, help="the program's own arguments")


def read_program(options: argparse.Namespace) -> Script:
    """The program, with a note on each of the command's own options that was put after its name."""
    script = Script.read(options.program, options.args)
    for option in dict.fromkeys(argument.partition("=")[0] for argument in options.args):
        if option.startswith("--") and option[2:] in vars(options) and option not in script.source:
            print(
                f"Note: {option} goes to {options.program}, because it follows that name. "
                f"If it is for pycomm {options.command}, put it before the name.",
                file=sys.stderr,
            )
    return script


def simulator_settings(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("model", "eager", "seed")}
    return {"timeout": parse_time(options.timeout)} | {k: v for k, v in given.items() if v is not None}


def refuse_others(options: argparse.Namespace, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if getattr(options, name, None) is not None:
            raise InputError(f"--{name} {reason}.")


def run_settings(options: argparse.Namespace, real: bool) -> dict[str, Any]:
    """The keywords for `real.run`, or for `mpi.run`."""
    if real:
        refuse_others(options, SIMULATOR_ONLY, "is for the simulator, and this run is on real MPI")
        given = {name: getattr(options, name) for name in REAL_ONLY}
        return given | {"timeout": parse_time(options.timeout), "transport": options.transport or "auto"}
    refuse_others(options, REAL_ONLY, "is for real MPI, and this run is on the simulator")
    pairs = [text.partition("=") for text in options.algorithm or ()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("--algorithm names a collective and its algorithm, as in bcast=chain.")
    algorithms = {name: choice for name, _, choice in pairs}
    return simulator_settings(options) | {"algorithms": algorithms, "measure": bool(options.measure)}


def run_script(script: Script, options: argparse.Namespace, real: bool, stdin: IO[Any] | None = None) -> Run:
    settings = run_settings(options, real)
    # Each is imported only if it is wanted, which keeps start-up short.
    if real:
        from pycomm.real import run as run_for_real

        return run_for_real(script, options.ranks, stdin=stdin, **settings)
    from pycomm.mpi import run

    record = any(getattr(options, name, None) is not None for name in ("timeline", "profile", "result"))
    return run(script, options.ranks, record=record, stdin=stdin, **settings)


def piped_input() -> Any:
    # Output is shown at the end, so a prompt would go unseen: only piped input reaches rank 0.
    return sys.__stdin__.buffer if sys.__stdin__ and not sys.__stdin__.isatty() else None


def _is_perfetto(start: bytes) -> bool:
    return b'"traceEvents"' in start


def timeline_path(name: str | Path | None, options: argparse.Namespace) -> Path | None:
    """Refuse a bad name now, and not after a long run."""
    if name is None:
        return None
    path = Path(name).absolute()  # the program may change its folder
    is_kind = {".svg": files.is_figure, ".json": _is_perfetto}.get(path.suffix.lower())
    if is_kind is None:
        raise InputError(f"A timeline's name ends in .svg, or in .json for Perfetto, unlike {name!r}.")
    inputs = [options.program, options.model, *options.args]
    files.check_output(name, "timeline", inputs, is_kind)
    return path


def save_timeline(trace: Trace | None, path: Path | None) -> None:
    if path is not None and trace is not None:
        from pycomm.draw import chrome_trace, timeline

        text = timeline(trace, lines=True).svg if path.suffix.lower() == ".svg" else chrome_trace(trace)
        files.write(path, text)


def configure(parser: argparse.ArgumentParser) -> None:
    simulator = add_run_options(parser)
    simulator.add_argument("--timeline", metavar="OUT", help="draw the run as .svg, or as .json for Perfetto")
    add_profile_option(simulator)
    parser.add_argument("--real", action="store_true", help="run on real MPI, and not on the simulator")
    add_program(parser)


def execute(options: argparse.Namespace) -> int:
    picture = timeline_path(options.timeline, options)
    if not options.real:
        with quick_start():
            import_module("pycomm.mpi")
    try:
        run = run_script(read_program(options), options, options.real, piped_input())
    except ProgramError as error:
        save_timeline(error.run and error.run.trace, picture)
        raise
    if run.computation == "free":
        run.notes.append(COMPUTATION["free"])
    found = None
    if options.profile:
        from pycomm.scaling import profile

        found = profile(run)
        found.notes = [note for note in found.notes if note not in run.notes]
    if options.json:
        print_json(run_fields(run) | ({"profile": found.as_json()} if found else {}))
        for finding in run.findings + run.warnings:
            print(f"Warning: {finding}", file=sys.stderr)
    else:
        print_run(run)
        if not options.real:
            print(f"Simulated time: {format_time(run.seconds)}", file=sys.stderr)
        if found:
            print(found)
    save_timeline(run.trace, picture)
    return 0
