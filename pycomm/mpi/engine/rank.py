"""One rank: how it takes its turns, how it spends time, and its place in each communicator."""

import functools
import pickle
import threading
from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from typing import Any, NoReturn

from pycomm.errors import LimitError
from pycomm.job import name_ranks
from pycomm.mpi.engine.context import Context
from pycomm.mpi.engine.errors import Code, MPIError, Stopped
from pycomm.mpi.engine.stopwatch import Stopwatch
from pycomm.mpi.engine.switch import Task
from pycomm.mpi.engine.world import Halted, World, turn
from pycomm.mpi.findings import Site, kind_of
from pycomm.sim.matching import ANY

MAX_UNWINDINGS = 100  # of a rank that catches Stopped and carries on
_NOWHERE = Site("<program>", 0)


class Fate(Enum):
    ALIVE = "alive"
    KILLED = "killed"  # by a `Failure`
    STOPPED = "stopped"  # because the run is over


ALIVE = Fate.ALIVE


class _Running(threading.local):
    rank: "Rank | None" = None  # `turn.rank`, but only for the thread that runs the simulation


running = _Running()


class Rank:
    # These are rarely used, and live on the class because there may be thousands of ranks.
    started = finished = has_computed = False
    wants_any = False  # of `waiting`, and the checker is to say which
    asked: Iterable[Any] = ()  # the operations of its latest failed poll
    clock: Any = None
    finish = 0.0
    without_mpi = ""  # or "before MPI.Init", or "after MPI.Finalize"
    stopwatch: Stopwatch | None = None  # if its CPU time is measured
    value: Any = None
    dumps: Any = staticmethod(
        functools.partial(pickle.dumps, protocol=pickle.HIGHEST_PROTOCOL)
    )  # see MPI.pickle
    loads: Any = pickle.loads
    attached: Any = None  # the buffer for Bsend
    room = 0.0  # bytes of it that are free
    _unwindings = 0
    _alone: "Membership | None" = None

    def __init__(self, world: World, world_rank: int) -> None:
        self.world = world
        self.world_rank = world_rank
        self.task = Task(self._live)
        self._wake = Rank.resume, self  # as an event
        self._running = vars(running)  # this thread's, which is far quicker to set than `running.rank`
        self.fate = ALIVE
        self.call, self.site = "", _NOWHERE  # the MPI call that it is in, and the line of its latest
        self.supervised = False  # `supervise` must come before each call
        self.watchers: list[Callable[[], None]] = []  # which that calls
        self.blocked = self.polling = False
        self.waiting: Iterable[Any] = ()  # the operations that it is blocked on
        self.waiting_since = 0.0
        self.probe: Any = None
        self.open: dict[Any, None] = {}  # operations whose requests the program has yet to complete
        self.buffered: dict[Any, Any] = {}  # buffered sends, each with its wait to leave
        self.polled: dict[Hashable, int] = {}  # failed polls since its last news
        self.local: dict[Hashable, Any] = {}  # what `api/` keeps for this process
        self.unfreed: dict[Any, tuple[str, Site]] = {}  # what each object is, and where it was made
        self.everyone = Membership(self, world.contexts[0], "MPI_COMM_WORLD")

    @property
    def alone(self) -> "Membership":
        self._alone = self._alone or Membership(self, Context([self.world_rank]), "MPI_COMM_SELF")
        return self._alone

    def _live(self) -> None:
        world = self.world
        self.started = True
        if world.measure:
            self.stopwatch = Stopwatch()
        self.supervised = world.measure or world.host.needs_glances or world.max_calls is not None
        try:
            self.value = world.host.run(self.world_rank)
            self.supervise()
        except BaseException as error:
            if self.fate is ALIVE:
                world.crashes.append((self, error))
                if isinstance(error, KeyboardInterrupt):
                    world.halted = "interrupt"
                elif isinstance(error, LimitError) and kind_of(error) == "invalid_argument":
                    world.halted = "limit"  # one of ours, which every other rank would only meet too
        if self.fate is ALIVE:
            self.finish = world.loop.now
        self.finished = True

    # Taking turns.

    def resume(self, to_unwind: bool = False) -> None:
        """The event that gives the rank a turn. It lasts until the rank suspends itself or finishes."""
        world = self.world
        if (self.fate is ALIVE and not world.halted) or to_unwind:
            world.host.switch_to(self.world_rank)
            self._running["rank"] = turn.rank = self
            try:
                self.task.resume()
            finally:
                self._running["rank"] = turn.rank = None
        if (world.halted or world.crashes) and not to_unwind:
            world.grace -= 1
            if world.halted or world.grace < 0:
                raise Halted

    def suspend(self) -> None:
        """Let the other ranks run, until an event resumes this one."""
        self.task.suspend()
        if self.fate is not ALIVE:
            self._unwind()

    def block(self) -> None:
        """Suspend until `notify` wakes it."""
        self.blocked = True
        self.task.suspend()
        if self.fate is not ALIVE:
            self._unwind()

    def notify(self, wake: bool = False) -> None:
        """Something has happened that concerns this rank."""
        if self.polled:
            self.polled.clear()
        if self.blocked and (wake or self.polling):
            self.blocked = False
            # Through the queue, because this may be called in the middle of another rank's turn.
            self.world.loop.soon.append(self._wake)

    # Spending time.

    def compute(self, seconds: float, label: str) -> None:
        self.polled.clear()
        if seconds:
            self.has_computed = True
        self.world.network.compute(self.world_rank, seconds, Rank.resume, self, label, self.site)
        self.suspend()

    def idle_until(self, time: float) -> None:
        if time > self.world.loop.now:
            self.world.loop.at(time, Rank.resume, self)
            self.suspend()

    def supervise(self) -> None:
        """What must be seen to before each call, but only in a few runs, or at the end of one."""
        if self.fate is not ALIVE:
            self._unwind()
        used = self.stopwatch.lap() if self.stopwatch else 0.0  # the end of the call releases it
        self.world.host.glance()
        self.world.count_call()
        for watcher in self.watchers:
            watcher()
        if self.stopwatch:
            self.compute(used, "")

    def leave_call(self) -> None:
        """The same, after each call."""
        if self.stopwatch:
            self.stopwatch.release()
        elif self.watchers and self.fate is ALIVE and (pace := self.world.audit.pace) is not None:
            pace.hold(self)  # only a rank with a window has watchers

    # Ending.

    def stop(self, fate: Fate) -> None:
        """From now on its calls only raise Stopped."""
        self.fate, self.supervised = fate, True

    def park(self) -> NoReturn:
        """Go no further."""
        while True:
            self.suspend()

    def _unwind(self) -> NoReturn:
        self._unwindings += 1
        while self._unwindings > MAX_UNWINDINGS:
            self.task.suspend()
        raise Stopped

    def warn(self, kind: str, message: str, site: Site | None = None) -> None:
        self.world.find(kind, self.world_rank, site or self.site, message)


class Membership:
    """One rank's place in a context: what a communicator is to that rank."""

    def __init__(self, owner: Rank, context: Context, name: str = "", topology: Any = None) -> None:
        self.owner = owner
        self.context = context
        self.rank = context.rank_of[owner.world_rank]
        self.size = len(context.world_ranks)
        self.mailbox = context.mailboxes[owner.world_rank]
        self.name = name
        self.topology = topology
        self.freed = False
        self.turn = 0  # how many collectives it has called
        self.calls: dict[Hashable, int] = {}  # and how often each
        self.subgroups: dict[Hashable, Membership] = {}
        self.acknowledged = 0  # how many of the failures it has said that it knows of

    def failed(self) -> list[int]:
        """The members that have died, in that order, numbered as in COMM_WORLD."""
        return [rank for rank in self.owner.world.dead if rank in self.context.rank_of]

    def failure_with(self, partner: int) -> MPIError | None:
        """The error that dealing with this world rank, or with ANY, now meets."""
        if self.context.revoked:
            return MPIError(Code.ERR_REVOKED)
        failed = self.failed()
        lost = failed[self.acknowledged :] if partner == ANY else [partner] * (partner in failed)
        return MPIError(Code.ERR_PROC_FAILED, f"{name_ranks(lost)} died.") if lost else None
