"""Gives each rank its own variables, modules and streams, by swapping them in for its turn and out again."""

import builtins
import contextlib
import functools
import gc
import itertools
import linecache
import logging
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, ModuleType
from typing import Any

from pycomm.job import Script
from pycomm.mpi.api import MPI
from pycomm.mpi.engine.errors import NotSupported
from pycomm.mpi.engine.rank import ALIVE, Rank, running
from pycomm.mpi.engine.world import World
from pycomm.mpi.findings import Site
from pycomm.mpi.process import clocks, dice, exits, files, modules, settings
from pycomm.mpi.process.imports import Imports, package_of
from pycomm.mpi.process.stand_ins import MISSING, Entry, StandIn, acting, swap
from pycomm.mpi.process.streams import Capture, Input
from pycomm.mpi.process.variables import Variables, own_copy
from pycomm.mpi.process.watchdog import Watchdog

_SYS, _LOG, _LOGGERS = vars(sys), logging.root, logging.root.manager


@functools.cache
def _patches() -> list[Entry]:
    return [*clocks.patches(), *dice.patches(), *settings.patches(), *exits.patches(), *files.patches()]


def _collecting(phase: str, _: object) -> None:
    """The collector goes through the objects of all the ranks, and ours."""
    if running.rank and (stopwatch := running.rank.stopwatch):
        (stopwatch.hold if phase == "start" else stopwatch.release)()


class Processes:
    """The engine's `Host`. `paths_made` lasts through all the runs of one program."""

    def __init__(
        self,
        world: World,
        program: Callable[..., Any] | Script,
        args: Sequence[Any],
        seed: int,
        stdin: Input,
        watchdog: Watchdog,
        paths_made: dict[str, object],
    ) -> None:
        self.glance, self.needs_glances = watchdog.glance, watchdog.glancing
        self._world, self._program, self._args = world, program, args
        self.dice, self.exits, self.settings = dice.Dice(seed), exits.Exits(), settings.Settings()
        self.imports, self.paths_made = Imports(self.settings), paths_made
        self.stdout, self.stderr = Capture(world, sys.stdout, 1), Capture(world, sys.stderr, 2)
        self._stdin, self._no_input = stdin, Input()
        self.refusal: tuple[Rank, NotSupported, Site] | None = None  # the first, even if it was caught
        self.afterwards = contextlib.ExitStack()  # what else must be put back
        self._resident: int | None = None  # the rank whose variables are in place
        self._parted = self.settings.parted
        self._code: CodeType | None = None
        self._mains = [sys.modules["__main__"]] * len(world.ranks)
        self._inputs: list[Any] = [self._no_input.stream] * len(world.ranks)  # each rank's sys.stdin
        self._inputs[0] = stdin.stream
        self._private: list[list[Entry]] = [[] for _ in world.ranks]
        self._module_count = 0

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Put the simulator in mpi4py's place, and afterwards leave everything as it was."""
        shared = self._replacements()
        swap(shared)
        if self._world.measure:
            gc.callbacks.append(_collecting)
        self.imports.shared |= {*sys.modules, "__main__"}
        self._module_count = len(sys.modules)
        try:
            self.imports.patch_libraries()
            with self.dice.installed():
                yield
        finally:
            if self._world.measure:
                gc.callbacks.remove(_collecting)
            if self._resident is not None:
                self._leave(self._resident)
            self.settings.switch(None, None)
            self.exits.close(self.imports.owns)
            if isinstance(self._program, Script) and not self._program.outputs:
                for main in set(self._mains) - {self._outer_main}:
                    vars(main).clear()  # its functions refer back to it, and would keep its arrays alive
            swap(self.imports.patches)
            swap(shared)
            self.afterwards.close()

    def _replacements(self) -> list[Entry]:
        program, real, ours = self._program, modules.loaded_mpi4py(), modules.mpi4py_modules()
        shared = [list(entry) for entry in _patches()]
        self._twins = {id(value.__wrapped__): value for _, _, value in shared if type(value) is StandIn}  # type: ignore[attr-defined]
        self._twins |= {id(real[name]): ours[name] for name in real if name in ours}
        for name, value in vars(real["mpi4py.MPI"]).items() if "mpi4py.MPI" in real else ():
            if name in vars(MPI) and not name.startswith("_") and type(value) is not int:
                self._twins[id(value)] = getattr(MPI, name)
        shared += [[sys.modules, name, ours.get(name, MISSING)] for name in real | ours]

        afresh, path = modules.bound_to_real_mpi(), list(sys.path)
        self.imports.packages |= afresh
        hidden = {name for name in list(sys.modules) if package_of(name) in afresh} if afresh else set()
        if isinstance(program, Script):
            variables = Variables(program.inputs.values(), self._twins, afresh)
            # The ranks import the user's modules afresh, even those that the notebook has already.
            loaded = {name for name, module in list(sys.modules.items()) if modules.is_users_module(module)}
            kept = {package_of(name) for name in variables.modules}  # a folder's modules need the folder
            hidden |= loaded - variables.modules - kept - {"__main__"}
            lines = 0, None, program.source.splitlines(keepends=True), program.filename
            shared.append([linecache.cache, program.filename, lines])  # a cell has no file to quote
            self._file = os.path.abspath(program.filename) if os.path.isfile(program.filename) else None
            if self._file:
                path.insert(0, os.path.dirname(os.path.realpath(program.filename)))
        else:
            variables = Variables([program, *self._args], self._twins, afresh)
        self._places, self._imported = variables.places(), variables.imported
        shared += [[sys.modules, name, MISSING] for name in hidden]
        shared += map(list, self._places)  # so that they come back even if an interrupt lands in mid-swap
        for cls in filter(exits.has_finalizer, variables.classes):
            shared += self.exits.track(cls)

        argv = [program.filename, *program.argv] if isinstance(program, Script) else list(sys.argv)
        self._usual = self.stdout.stream, self.stderr.stream, argv, print, logging.WARNING
        self._outer_main = sys.modules["__main__"]
        return [
            *shared,
            [_SYS, "path", path],
            [_SYS, "stdin", self._inputs[-1]],
            [sys.modules, "__main__", self._outer_main],
            *self.imports.stand_ins(),
            [_SYS, "__stdout__", self.stdout.stream],
            [_SYS, "__stderr__", self.stderr.stream],
            [NotSupported.listeners, "run", self._refused],
            *self._fresh_assignables(),
        ]

    def input_of(self, rank: Rank) -> Any:
        """The bytes behind its descriptor 0."""
        return (self._no_input if rank.world_rank else self._stdin).stream.buffer

    def _refused(self, error: NotSupported) -> None:
        rank = acting() or self._world.ranks[self._resident or 0]
        if self.refusal is None and rank.fate is ALIVE:
            self.refusal = (
                rank,
                error,
                modules.site_in(sys._getframe()) or rank.local.get("thread site", rank.site),
            )

    def switch_to(self, world_rank: int) -> None:
        """A rank's variables stay in place after its turn, until another rank's begins."""
        resident, private = self._resident, self._private
        if resident == world_rank:
            return
        # Most programs give the ranks nothing to swap but their main module and their input.
        if resident is not None:
            self._inputs[resident] = sys.stdin
            if private[resident] or len(sys.modules) != self._module_count or self._has_assigned():
                self._leave(resident)
        if self._parted:
            self.settings.switch(resident, world_rank)
        if private[world_rank]:
            swap(private[world_rank])
            self._module_count = len(sys.modules)
        sys.modules["__main__"] = self._mains[world_rank]
        _SYS["stdin"] = self._inputs[world_rank]
        self._resident = world_rank

    def _leave(self, rank: int) -> None:
        private, shared, self._resident = self._private[rank], self.imports.shared, None
        if len(sys.modules) != self._module_count:
            new = sys.modules.keys() - shared - {name for at, name, _ in private if at is sys.modules}
            own = set(filter(self.imports.is_own, new))
            private += ([sys.modules, name, MISSING] for name in own)
            shared |= new - own
        swap(private)
        self._module_count = len(sys.modules)
        # Few ranks change these, so they are swapped only for those that have.
        if self._has_assigned():
            fresh = self._fresh_assignables()
            *system, handlers, level, loggers, _ = (space[name] != value for space, name, value in fresh)
            changed = [*system, *[handlers or level or loggers] * 4]  # those of logging go together
            fresh = list(itertools.compress(fresh, changed))
            swap(fresh)
            private += fresh

    def _has_assigned(self) -> Any:
        """Whether any of `_fresh_assignables` differs. This is asked after every turn."""
        stdout, stderr, argv, printer, level = self._usual
        return (
            sys.stdout is not stdout
            or sys.stderr is not stderr
            or sys.argv != argv
            or sys.excepthook is not sys.__excepthook__
            or print is not printer
            or _LOG.handlers
            or _LOG.level != level
            or _LOGGERS.loggerDict
        )

    def _fresh_assignables(self) -> list[Entry]:
        """What a program changes by plain assignment, which no stand-in can see."""
        stdout, stderr, argv, printer, level = self._usual
        system = {"stdout": stdout, "stderr": stderr, "argv": list(argv), "excepthook": sys.__excepthook__}
        log = {"handlers": [], "level": level}
        return [
            *([_SYS, name, value] for name, value in system.items()),
            [vars(builtins), "print", printer],
            *([vars(_LOG), name, value] for name, value in log.items()),
            [vars(_LOGGERS), "loggerDict", {}],
            [vars(_LOG), "_cache", {}],  # it follows from the level
        ]

    def _load(self, world_rank: int) -> Callable[[], Any]:
        """Make the rank's own copy of the program and of all that it reaches."""
        program, memo = self._program, dict(self._twins)
        for value, name in self._imported:
            memo[id(value)] = pkgutil.resolve_name(name)
        entries = [[space, name, own_copy(value, memo)] for space, name, value in self._places]
        swap(entries)
        self._private[world_rank] += entries
        if not isinstance(program, Script):
            function, *args = (own_copy(value, memo) for value in (program, *self._args))
            return functools.partial(function, MPI.COMM_WORLD, *args)
        main = sys.modules["__main__"] = self._mains[world_rank] = ModuleType("__main__")
        vars(main).update({name: own_copy(value, memo) for name, value in program.inputs.items()})
        if self._file:
            main.__file__ = self._file
        self._code = self._code or compile(program.source, program.filename, "exec", dont_inherit=True)
        return functools.partial(exec, self._code, vars(main))

    def run(self, world_rank: int) -> Any:
        """The life of one rank."""
        rank, program, value = self._world.ranks[world_rank], self._program, None
        try:
            try:
                start = self._load(world_rank)
                if rank.stopwatch:
                    rank.stopwatch.release()
                value = start()
            except SystemExit as leaving:
                if leaving.code not in (None, 0):
                    raise
            if isinstance(program, Script):
                variables = vars(self._mains[world_rank])
                value = {name: variables[name] for name in program.outputs if name in variables}
            self.exits.finish(rank)
            return value
        finally:
            for stream in sys.stdout, sys.stderr:  # the program may have put a buffered one in their place
                with contextlib.suppress(Exception):
                    stream.flush()
