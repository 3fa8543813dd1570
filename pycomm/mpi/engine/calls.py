"""How a call of the program reaches its rank, which then knows what it is doing and on which line."""

import contextlib
import functools
import inspect
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from sys import _getframe
from types import CodeType, FrameType
from typing import Any, TypeVar, cast

from pycomm.mpi.engine.errors import Code, NotSupported, misuse
from pycomm.mpi.engine.rank import ALIVE, Rank, running
from pycomm.mpi.findings import Site, blame  # noqa: F401 (`_WRAPPER` uses `blame`)

Function = TypeVar("Function", bound=Callable[..., Any])

# Python finds a frame's line by reading a table from its start, so lines are remembered by instruction.
_sites: dict[int, tuple[CodeType | None, Site]] = defaultdict(lambda: (None, Site("", 0)))
_names: set[str] = set()  # of all the calls


def current() -> Rank:
    rank = running.rank
    if rank is None:
        raise NotSupported("Calling MPI from another thread, or after the run,")
    return rank


def require_mpi(rank: Rank, name: str) -> None:
    if rank.without_mpi and rank.fate is ALIVE:
        raise misuse(Code.ERR_OTHER, f"{name} is called {rank.without_mpi}.", "rank_exception")


def site_of(frame: FrameType) -> Site:
    code, site = _sites[frame.f_lasti]
    if code is not frame.f_code:
        site = Site(frame.f_code.co_filename, frame.f_lineno)
        _sites[frame.f_lasti] = frame.f_code, site
    return site


# This is text, so that a wrapper can take just its call's own parameters. To pass on *args and **kwargs,
# Python builds a tuple and a dict, and nests a C call that each switch of rank must save.
_BLANK_LINES = "\n" * _getframe().f_lineno  # so that a debugger finds the text's lines in this file
_WRAPPER = """
def wrap(function, name):
    def wrapper({parameters}):
        rank = running.rank or current()
        if rank.call:  # one call is built from another
            return function({parameters})
        caller = _getframe(1)
        code, rank.site = _sites[caller.f_lasti]  # which nearly always spares a call
        if code is not caller.f_code:
            rank.site = site_of(caller)
        if rank.supervised:
            require_mpi(rank, name)
            rank.supervise()
        rank.call = name
        try:
            return function({parameters})
        except (TypeError, ValueError, KeyError, BufferError, OverflowError) as error:
            blame(error, "invalid_argument")
            raise
        finally:
            rank.call = ""
            if rank.supervised:
                rank.leave_call()
    return wrapper
"""


@functools.cache
def _wrap(count: int) -> Any:
    """Compiling is slow, so calls with equally many parameters share this, and `call` renames them."""
    made: dict[str, Any] = {}
    text = _WRAPPER.format(parameters=", ".join(f"_{index}" for index in range(count)))
    exec(compile(_BLANK_LINES + text, __file__, "exec"), globals(), made)
    return made["wrap"]


def call(function: Function, like: Callable[..., Any] | None = None, skip: int = 0) -> Function:
    """Mark a function as an MPI call. One that takes *args is `like` another, less its first `skip`."""
    like, name = like or function, function.__name__
    parameters = like.__code__.co_varnames[skip : like.__code__.co_argcount]
    wrapper = _wrap(len(parameters))(function, name)
    variables = parameters + wrapper.__code__.co_varnames[len(parameters) :]
    wrapper.__code__, wrapper.__defaults__ = (
        wrapper.__code__.replace(co_varnames=variables),
        like.__defaults__,
    )
    wrapper.__module__, wrapper.__doc__ = function.__module__, function.__doc__
    wrapper.__name__ = wrapper.__qualname__ = name  # or a TypeError would name a class of ours
    _names.add(name)
    return cast(Function, wrapper)


def is_misfit(error: BaseException) -> bool:
    """Whether Python refused the arguments of an MPI call, so that not even its wrapper ran."""
    text = error.args[0] if type(error) is TypeError and error.args else None
    name = text.partition("() ")[0] if type(text) is str else ""
    if name not in _names:
        return False
    *_, (caller, _) = traceback.walk_tb(error.__traceback__)
    namesake = caller.f_globals.get(name)  # students write their own `gather`
    return not inspect.isfunction(namesake) or namesake.__code__.co_filename == __file__


@contextlib.contextmanager
def calling(rank: Rank, name: str, caller: FrameType) -> Iterator[None]:
    """Like `call`, for what is no part of MPI and so is allowed after Finalize."""
    outer = rank.call
    if not outer:
        rank.site = site_of(caller)
        if rank.supervised:
            rank.supervise()
        rank.call = name
    try:
        yield
    finally:
        rank.call = outer
        if rank.supervised and not outer:
            rank.leave_call()
