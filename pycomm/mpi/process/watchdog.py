"""Stops a run at its limit of real time or at an interrupt, even inside a loop that makes no MPI call."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from time import monotonic, process_time
from types import CodeType, FrameType
from typing import Any

from pycomm.mpi.engine.rank import ALIVE
from pycomm.mpi.engine.world import World, turn
from pycomm.mpi.process.modules import is_users, site_in

REPEAT = 0.2  # seconds between alarms once the time is up, for a rank that loops again as it is unwound
GLANCE_EVERY = 1000
IDLE = 20  # times its limit of CPU time, after which a run that hardly uses the CPU is stopped all the same
MONITOR = 4  # a tool number that sys.monitoring does not reserve


class Watchdog:
    """Uses an alarm signal where it can. Failing that, as in a browser, it has Python report every turn of
    the user's loops. On Python 3.11 without signals, it can look at the clock only in MPI calls."""

    def __init__(self, world: World, seconds: float, of_cpu: bool = False) -> None:
        self._world, self._seconds = world, seconds
        self._deadline = monotonic() + seconds
        self._cpu_deadline = process_time() + seconds if of_cpu else 0.0
        self._countdown = GLANCE_EVERY
        self.glancing = not _alarm_is_free()

    def glance(self) -> None:
        self._countdown -= 1
        if not self._countdown:
            self._countdown = GLANCE_EVERY
            if monotonic() > self._deadline:
                self._stop("timeout", sys._getframe())

    def _stop(self, why: str, frame: FrameType | None) -> None:
        world, rank = self._world, turn.rank
        has_time = process_time() < self._cpu_deadline and monotonic() < self._deadline + IDLE * self._seconds
        if why == "timeout" and has_time:
            return
        if rank is None or not rank.task.inside():
            world.halt(why)
        elif rank.fate is not ALIVE:
            rank.task.suspend()  # for good
        else:
            rank.site = site_in(frame) or rank.site
            world.halt(why)

    def _jumped(self, code: CodeType, *_: int) -> Any:
        if not is_users(code.co_filename):
            return sys.monitoring.DISABLE  # type: ignore[attr-defined, unused-ignore]
        return self.glance()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        monitoring: Any = getattr(sys, "monitoring", None)
        with contextlib.ExitStack() as undo:

            def stop_at(number: int, why: str) -> None:
                usual = signal.signal(number, lambda _, frame: self._stop(why, frame))
                undo.callback(signal.signal, number, usual)

            # As an exception, an interrupt could be caught by the program, or land in the middle of an event.
            if _has_signals() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                stop_at(signal.SIGINT, "interrupt")
            if not self.glancing:
                stop_at(signal.SIGALRM, "timeout")
                undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_REAL, self._seconds, REPEAT)
            elif monitoring is not None and monitoring.get_tool(MONITOR) is None:
                monitoring.use_tool_id(MONITOR, "pycomm")
                undo.callback(monitoring.free_tool_id, MONITOR)
                undo.callback(monitoring.set_events, MONITOR, 0)
                monitoring.register_callback(MONITOR, monitoring.events.JUMP, self._jumped)
                monitoring.set_events(MONITOR, monitoring.events.JUMP)
            yield


def _has_signals() -> bool:
    return sys.platform != "emscripten" and threading.current_thread() is threading.main_thread()


def _alarm_is_free() -> bool:
    return (
        _has_signals()
        and hasattr(signal, "setitimer")
        and signal.getsignal(signal.SIGALRM) is not None
        and not signal.getitimer(signal.ITIMER_REAL)[0]
    )
