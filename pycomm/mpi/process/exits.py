"""The end of a process: it waits for its threads, calls its exit handlers, and finalizes its objects."""

import atexit
import builtins
import contextlib
import functools
import os
import sys
import threading
import traceback
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from pycomm.mpi.engine.errors import NotSupported
from pycomm.mpi.engine.rank import ALIVE, Rank, running
from pycomm.mpi.engine.stopwatch import OF_PROCESS
from pycomm.mpi.process.modules import is_ours, site_in
from pycomm.mpi.process.stand_ins import Attributes, Entry, acting, host, stand_in, swap, thread_owners

_register, _unregister, _build_class = atexit.register, atexit.unregister, builtins.__build_class__
_start, _excepthook, _finalize = threading.Thread.start, threading.excepthook, weakref.finalize.__init__

Handler = tuple[dict[str, Any], "functools.partial[Any]"]  # with the globals of the code that registered it


def _ignoring_errors(function: Callable[[], object], where: str) -> None:
    """As Python does while it shuts down."""
    try:
        function()
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not is_ours(frame.filename)]
        print(f"Exception ignored in {where}:\n", *report.format(), sep="", end="", file=sys.stderr)


class Exits:
    def __init__(self) -> None:
        self.handlers: dict[Rank, list[Handler]] = defaultdict(list)
        self.threads: dict[Rank, list[threading.Thread]] = defaultdict(list)
        self._owners: dict[int, Rank] = {}  # by id, of each object that has a __del__
        self._living: dict[Rank, dict[int, Callable[[], Any]]] = defaultdict(dict)  # in order of creation
        self._finalized: list[Any] = []  # kept, or Python would call __del__ again

    def track(self, cls: Any) -> list[Entry]:
        """The patches that make an object's `__del__` run on the rank that made it.

        Python's collector knows nothing of ranks, and would call it in any turn, or after the run.
        """
        new, delete = cls.__new__, cls.__del__

        def tracked_new(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            made = new(cls) if new is object.__new__ else new(cls, *args, **kwargs)
            self._owners.pop(id(made), None)
            if rank := running.rank:
                self._owners[id(made)] = rank
                with contextlib.suppress(TypeError):  # it has no room for a weak reference
                    self._living[rank][id(made)] = weakref.ref(made)
            return made

        def tracked_del(dying: Any) -> None:
            owner = self._owners.get(id(dying))
            if owner is None or (owner is running.rank and owner.fate is ALIVE and not owner.call):
                if owner is not None:
                    self._living[owner].pop(id(dying), None)
                delete(dying)
            elif not owner.finished:
                self._living[owner][id(dying)] = lambda: dying

        space = Attributes(cls)
        return [[space, "__new__", staticmethod(tracked_new)], [space, "__del__", tracked_del]]

    def finish(self, rank: Rank) -> None:
        """In Python's own order. MPI still works, for mpi4py finalizes it last."""
        while self.threads.get(rank):
            self.threads[rank].pop().join()
        owns = host(rank).imports.owns
        for caller, handler in reversed(self.handlers.pop(rank, [])):
            if owns(caller):
                _ignoring_errors(handler, "an atexit callback")
            else:
                _register(handler)  # a shared library's, which outlives the run
        while living := self._living.get(rank):
            for key in list(living):
                if key in living and (dying := living.pop(key)()) is not None:
                    self._finalized.append(dying)
                    _ignoring_errors(dying.__del__, f"{type(dying).__name__}.__del__")

    def close(self, owns: Callable[[dict[str, Any]], bool]) -> None:
        """A rank that did not finish may still have imported a shared library."""
        for caller, handler in (each for handlers in self.handlers.values() for each in handlers):
            if not owns(caller):
                _register(handler)
        self._finalized.clear()
        self._living.clear()
        thread_owners.clear()


def has_finalizer(cls: Any) -> bool:
    return isinstance(cls, type) and isinstance(vars(cls).get("__del__"), FunctionType)


def _new_class(body: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    cls, rank = _build_class(body, *args, **kwargs), running.rank
    if rank and has_finalizer(cls) and host(rank).imports.owns(body.__globals__):
        swap(host(rank).exits.track(cls))
    return cls


def _at_exit(rank: Rank, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    handler = functools.partial(function, *args, **kwargs)
    host(rank).exits.handlers[rank].append((sys._getframe(2).f_globals, handler))
    return function


def _finalizer(self: Any, /, *args: Any, **kwargs: Any) -> None:
    _finalize(self, *args, **kwargs)
    caller, rank = sys._getframe(1).f_globals, running.rank
    if rank and host(rank).imports.owns(caller):
        host(rank).exits.handlers[rank].append((caller, functools.partial(lambda: self.atexit and self())))


def _not_at_exit(rank: Rank, function: Callable[..., Any]) -> None:
    handlers = host(rank).exits.handlers
    handlers[rank] = [each for each in handlers[rank] if each[1].func != function]
    _unregister(function)


def _start_thread(thread: threading.Thread) -> None:
    rank = acting()
    if rank is not None:
        thread_owners[thread] = rank
        rank.local["thread site"] = site_in(sys._getframe()) or rank.site
        if rank.stopwatch and rank is running.rank:
            rank.stopwatch.hold()
            rank.stopwatch.clock = OF_PROCESS
            rank.stopwatch.release()
    _start(thread)
    # An executor's threads end only when it is shut down.
    pooled = sys._getframe(1).f_globals.get("__name__", "").startswith("concurrent.")
    if rank is not None and not thread.daemon and not pooled:
        host(rank).exits.threads[rank].append(thread)


def _thread_failed(failure: Any) -> None:
    if not isinstance(failure.exc_value, NotSupported):  # which the run itself reports
        _excepthook(failure)


def _input(prompt: object = "") -> str:
    print(prompt, end="")
    line = sys.stdin.readline()
    if not line:
        error = EOFError("EOF when reading a line")
        error.add_note("(Only rank 0 has input, and only what is piped in. Read it there, and bcast it.)")
        raise error
    return line.removesuffix("\n")


def patches() -> Iterator[Entry]:
    yield stand_in(os, "_exit", lambda rank, status: sys.exit(status))
    yield stand_in(atexit, "register", _at_exit)
    yield stand_in(atexit, "unregister", _not_at_exit)
    yield [Attributes(weakref.finalize), "__init__", _finalizer]
    yield [Attributes(threading.Thread), "start", _start_thread]
    yield [vars(threading), "excepthook", _thread_failed]
    # IPython takes `exit` and `quit` away, and has `input` ask the reader.
    own = {"exit": sys.exit, "quit": sys.exit, "input": _input, "__build_class__": _new_class}
    yield from ([vars(builtins), name, value] for name, value in own.items())
