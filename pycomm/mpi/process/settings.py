"""What a process has one of: its folder, its environment, its id, its signals, pyplot's figures.

A setting is shared until some rank changes it. Only from then on is it swapped between turns.
"""

import functools
import gc
import logging
import os
import signal
import sys
import tempfile
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from pycomm.mpi.api.unsupported import refusal
from pycomm.mpi.engine.errors import NotSupported
from pycomm.mpi.engine.rank import Rank, running
from pycomm.mpi.process.modules import site_in
from pycomm.mpi.process.stand_ins import MISSING, Attributes, Entry, acting, host, stand_in, swap

FIRST_PID = 5_000_000  # above the ids that Linux and macOS give out, so it names no real process

_chdir, _umask, _getpid, _gc_on, _gc_off = os.chdir, os.umask, os.getpid, gc.enable, gc.disable


class Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]
    copy: Callable[[Any], Any] = lambda value: value  # makes each rank's first value


class Settings:
    def __init__(self) -> None:
        self.parted: dict[Hashable, Setting] = {}
        self._values: dict[tuple[int | None, Hashable], Any] = {}  # under None, what every rank starts with

    def part(self, name: Hashable, setting: Setting) -> None:
        """A rank is about to change this."""
        if name not in self.parted:
            self._values[None, name] = setting.copy(setting.read())
            self.parted[name] = setting

    def switch(self, old: int | None, new: int | None) -> None:
        values = self._values
        for name, (read, write, copy) in list(self.parted.items()):
            present = read()
            if old is not None:
                values[old, name] = present
            wanted = values[new, name] if (new, name) in values else copy(values[None, name])
            if wanted is not present and not (type(wanted) in (str, int) and wanted == present):
                write(wanted)


def _folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def _enter(folder: str | None) -> None:
    try:
        _chdir(folder or "")
    except OSError:  # it has been removed, and a process would still be in it
        _chdir(gone := tempfile.mkdtemp())
        os.rmdir(gone)


def _mask() -> int:
    _umask(mask := _umask(0o077))
    return mask


def _variable(name: str) -> Setting:
    def write(value: str | None) -> None:
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value

    return Setting(lambda: os.environ.get(name), write)


def variable_of(module: Any, name: str) -> Setting:
    variables = vars(module)
    return Setting(lambda: variables.get(name, MISSING), lambda value: swap([[variables, name, value]]))


def _filter(filters: list[Any]) -> None:
    if filters != warnings.filters:
        warnings.resetwarnings()
        vars(warnings)["filters"][:] = filters


def _changing(module: Any, name: str, key: str, setting: Setting, own_only: bool = False) -> Entry:
    real = getattr(module, name)

    def simulated(rank: Rank, *args: Any, **kwargs: Any) -> Any:
        # A library that all ranks share sets some things up once, for them all.
        if not own_only or host(rank).imports.owns(sys._getframe(2).f_globals):
            host(rank).settings.part(key, setting)
        return real(*args, **kwargs)

    return stand_in(module, name, simulated)


def _changing_variable(name: str) -> Entry:
    """os.environ calls these before it notes a change."""
    real = getattr(os, name)

    def simulated(rank: Rank, key: str | bytes, *value: Any) -> None:
        real(key, *value)
        host(rank).settings.part(("variable", os.fsdecode(key)), _variable(os.fsdecode(key)))

    return stand_in(os, name, simulated)


def _pid(rank: Rank) -> int:
    """Shared libraries, such as multiprocessing, deal with the system and must have the true id."""
    caller = sys._getframe(2).f_globals
    own = caller.get("__name__") == "logging" or host(rank).imports.owns(caller)
    return FIRST_PID + rank.world_rank if own else _getpid()


def _true_pid(rank: Rank | None, pid: Any) -> Any:
    ours = rank is not None and type(pid) is int and 0 <= pid - FIRST_PID < len(rank.world.ranks)
    return _getpid() if ours else pid


def _taking_pid(name: str) -> Entry:
    real = getattr(os, name)

    def simulated(rank: Rank, pid: int, *args: Any) -> Any:
        if name == "kill" and _true_pid(rank, pid) == _getpid() and any(args):
            raise NotSupported("Sending a signal to a rank")
        return real(_true_pid(rank, pid), *args)

    return stand_in(os, name, simulated, threads=True)


def _handle_signal(rank: Rank, signalnum: int, handler: Any) -> Any:
    """No signal is ever sent to a rank, so its handler is only remembered."""
    key = "signal", signal.Signals(signalnum)
    usual = signal.default_int_handler if signalnum == signal.SIGINT else signal.SIG_DFL
    previous, rank.local[key] = rank.local.get(key, usual), handler
    return previous


def _logging() -> Iterator[Entry]:
    """Handlers and levels are swapped with the standard streams. These are rarer."""
    root = logging.root
    yield _changing(logging, "disable", "quiet", Setting(lambda: root.manager.disable, logging.disable))
    for name in "LogRecordFactory", "LoggerClass":
        read, write = (getattr(logging, verb + name) for verb in ("get", "set"))
        yield _changing(logging, f"set{name}", name, Setting(read, write))
    tables = vars(logging)["_levelToName"], vars(logging)["_nameToLevel"]

    def name_levels(wanted: list[dict[Any, Any]]) -> None:
        for table, entries in zip(tables, wanted, strict=True):
            table.clear()
            table.update(entries)

    levels = Setting(lambda: [dict(table) for table in tables], name_levels)
    yield _changing(logging, "addLevelName", "levels", levels, own_only=True)

    def add_filter(self: logging.Logger, filter: Any) -> None:
        if running.rank:
            host(running.rank).settings.part("log filters", variable_of(root, "filters")._replace(copy=list))
        logging.Logger.addFilter(self, filter)

    yield [Attributes(logging.RootLogger), "addFilter", add_filter]


def patches() -> Iterator[Entry]:
    folder, filters = Setting(_folder, _enter), Setting(lambda: list(warnings.filters), _filter)
    yield from (_changing(os, name, "folder", folder) for name in ("chdir", "fchdir") if name in vars(os))
    yield _changing(os, "umask", "umask", Setting(_mask, _umask))
    yield _changing(sys, "setrecursionlimit", "depth", Setting(sys.getrecursionlimit, sys.setrecursionlimit))
    for name in "simplefilter", "filterwarnings":
        yield _changing(warnings, name, "filters", filters, own_only=True)
    yield from _logging()
    yield from map(_changing_variable, ("putenv", "unsetenv"))
    collector = Setting(gc.isenabled, lambda enabled: (_gc_on if enabled else _gc_off)())
    yield from (_changing(gc, name, "collector", collector) for name in ("enable", "disable"))

    yield stand_in(os, "getpid", _pid, threads=True)
    yield from (_taking_pid(name) for name in ("kill", "getpgid", "sched_getaffinity") if name in vars(os))
    yield stand_in(signal, "signal", _handle_signal)
    # Each of these would act on all the ranks, and on the notebook that runs them.
    for module, names in ((os, "execv execve abort"), (signal, "alarm setitimer raise_signal")):
        for name in set(names.split()) & set(vars(module)):
            yield stand_in(module, name, refusal(f"{module.__name__}.{name}"))


class _Figures:
    """Takes the place of pyplot's table of open figures."""

    def __init__(self, outside: Any) -> None:
        self._outside = outside

    def __get__(self, *_: object) -> Any:
        rank = acting()
        return self._outside if rank is None else rank.local.setdefault("figures", OrderedDict())


def _pyplot(helpers: Any) -> Iterator[Entry]:
    yield [Attributes(helpers.Gcf), "figs", _Figures(helpers.Gcf.figs)]


def _matplotlib(matplotlib: Any) -> Iterator[Entry]:
    styles, real = matplotlib.rcParams, matplotlib.RcParams.__setitem__

    def set_item(self: Any, key: str, value: Any) -> None:
        if running.rank and self is styles and key == "backend":
            if isinstance(usual := dict.get(styles, key), str) and usual != value:
                host(running.rank).afterwards.callback(
                    matplotlib.use, usual
                )  # or the notebook would not draw
        elif running.rank and self is styles and key in styles:
            read, write = (functools.partial(each, styles, key) for each in (dict.get, dict.__setitem__))
            host(running.rank).settings.part(("style", key), Setting(read, write))
        real(self, key, value)

    yield [Attributes(matplotlib.RcParams), "__setitem__", set_item]


def _psutil(psutil: Any) -> Iterator[Entry]:
    real = psutil.Process.__init__
    yield [
        Attributes(psutil.Process),
        "__init__",
        lambda self, pid=None: real(self, _true_pid(acting(), pid)),
    ]


def _asyncio(events: Any) -> Iterator[Entry]:
    """A thread has one event loop, and that would wait in real time for a virtual clock."""
    yield stand_in(events, "new_event_loop", refusal("asyncio's event loop"))


def _seeding(name: str, module: Any) -> Iterator[Entry]:
    real = getattr(module, name)

    def simulated(rank: Rank, *args: Any, **kwargs: Any) -> Any:
        if len(rank.world.ranks) > 1:
            cause = f"The ranks share {module.__name__}'s generator, so their numbers are not real MPI's."
            rank.warn("shared_state", cause, site_in(sys._getframe()))
        return real(*args, **kwargs)

    yield stand_in(module, name, simulated)


# Patches that must wait until their module is imported, each with a name that shows that it is ready.
LIBRARIES: dict[tuple[str, str], Callable[[Any], Iterator[Entry]]] = {
    ("torch", "manual_seed"): functools.partial(_seeding, "manual_seed"),
    ("cupy.random", "seed"): functools.partial(_seeding, "seed"),
    ("matplotlib", "rcParams"): _matplotlib,
    ("matplotlib._pylab_helpers", "Gcf"): _pyplot,
    ("psutil", "Process"): _psutil,
    ("asyncio.events", "new_event_loop"): _asyncio,
}
