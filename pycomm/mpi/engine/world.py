"""What all the ranks of one simulated run share: its settings, its network, and what has gone wrong."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import count
from typing import Any, Protocol

from pycomm.models import Model
from pycomm.mpi.engine.context import Context
from pycomm.mpi.engine.history import History
from pycomm.mpi.findings import Finding, Site, finding
from pycomm.sim.network import Network

MAX_RECORDED = 1_000_000  # messages and spans in a trace
MAX_FINDINGS = 50
GRACE = 10_000  # turns, and ten more for each rank, that the others get after one has crashed


class Host(Protocol):
    """All that the engine asks of whatever makes each rank a process."""

    needs_glances: bool  # it has no other way to stop a run at its limit of real time

    def run(self, world_rank: int) -> Any:
        """Run the rank's program, and return its value."""

    def switch_to(self, world_rank: int) -> None:
        """This rank's turn is about to begin."""

    def glance(self) -> None:
        """If it `needs_glances`, this comes before each MPI call."""


class Choices(Protocol):
    """Who decides where the standard leaves MPI free. Without one, timing decides."""

    history: History
    made: list[Any]  # each `Choice` so far

    def defer(self, receive: Any) -> bool:
        """Take over the matching of this receive, or say no."""

    def forget(self, receive: Any) -> bool:
        """Give it up again, and say whether it was deferred."""

    def matched(self, message: Any) -> None:
        """A receive has taken this message."""

    def decide(self, world: "World") -> bool:
        """Every rank is waiting. Let something happen, if anything can."""


class Halted(Exception):
    """Ends the event loop."""


class _Turn:
    """Whose turn it is, in the one simulation that a process can run at a time."""

    __slots__ = ("rank",)

    def __init__(self) -> None:
        self.rank: Any = None


turn = _Turn()


class World:
    # Without slots, Python reads the attributes of an object more slowly once it has over thirty.
    __slots__ = (
        "_recorded", "algorithms", "audit", "backlog", "calls", "chooser", "contexts", "crashes",
        "dead", "doomed", "eager_limit", "failed_polls", "final_checks", "findings", "grace", "halt_cause",
        "halted", "halted_in", "has_failures", "host", "loop", "max_calls", "measure", "network", "observed",
        "patterns", "polled", "pollers", "polling_effort", "ranks", "strict", "tickets", "trace_is_partial",
        "unmatched", "unsearched",
    )  # fmt: skip

    host: Host

    def __init__(
        self,
        size: int,
        model: Model,
        eager_limit: float,
        algorithms: Mapping[str, str],
        measure: bool,
        strict: bool,
        chooser: Choices | None,
    ) -> None:
        self.network = Network(model, size)
        self.loop = self.network.loop
        self.eager_limit = eager_limit
        self.algorithms = algorithms
        self.measure = measure
        self.strict = strict  # also make the checks that cost a copy of each buffer
        self.chooser = chooser
        self.audit: Any = None  # the checker's `Audit`, which is told of buffers, polls and clocks
        self.observed = True  # someone may ask what happened when: a trace, the checker, or a ready send
        self.tickets = count()
        self.contexts = [Context(list(range(size)))]
        self.ranks: list[Any] = []  # each `Rank`
        self.patterns: dict[Hashable, Any] = {}

        self.unmatched: dict[Any, None] = {}  # each `SendOp` that no receive has taken
        self.backlog = 0  # at least the bytes that they hold

        self.failed_polls: Counter[int] = Counter()  # by rank, since anything was achieved
        self.polling_effort = 0
        self.pollers: dict[Any, None] = {}  # ranks that have polled so long that they wait for news
        self.polled = False  # so the program's course may depend on timing
        self.unsearched: set[str] = set()  # what else it may depend on that the checker cannot choose

        self.doomed: set[tuple[int, Hashable]] = set()  # (rank, step)
        self.dead: list[int] = []
        self.has_failures = False  # a death or a revocation

        self.findings: dict[tuple[str, Site], Finding] = {}
        self.final_checks: dict[Callable[[], None], None] = {}  # for when every rank has finished
        self.crashes: list[tuple[Any, BaseException]] = []
        self.grace = GRACE + 10 * size
        self.max_calls: float | None = None  # with a limit, the ranks' calls are counted
        self.calls = 0.0
        self.halted = ""  # why the run was cut short, if it was
        self.halt_cause = ""
        self.halted_in: Any = None
        self._recorded = 0
        self.trace_is_partial = False

    def new_context(self, world_ranks: Sequence[int]) -> Context:
        self.contexts.append(Context(world_ranks))
        return self.contexts[-1]

    def halt(self, why: str, cause: str = "") -> None:
        """End the run now. Called in a rank's turn, this does not return."""
        if not self.halted:
            self.halted, self.halt_cause, self.halted_in = why, cause, turn.rank
        if turn.rank is not None and turn.rank.task.inside():
            turn.rank.park()

    def progress(self, events: int = 1) -> None:
        """A message is sent, or work is done, so no poll is hopeless yet."""
        if self.polling_effort:
            self.polling_effort = 0
            self.failed_polls.clear()
        if self.network.record:
            self.count_recorded(events)

    def count_call(self) -> None:
        self.calls += 0.1 if self.polling_effort else 1  # a poll in vain is little work
        if self.max_calls is not None and self.calls > self.max_calls:
            self.halt("limit", f"the ranks had made {self.max_calls:,.0f} calls")

    def count_recorded(self, events: int) -> None:
        self._recorded += events
        if self._recorded >= MAX_RECORDED and self.network.record:
            self.network.record, self.trace_is_partial = False, True

    def find(
        self, kind: str, rank: int, site: Site, message: str, others: Sequence[tuple[int, Site]] = ()
    ) -> None:
        """Note a fault that does not stop the run. One line is blamed once for each kind."""
        if (kind, site) not in self.findings and len(self.findings) < MAX_FINDINGS:
            self.findings[kind, site] = finding(kind, rank, site, message, others)
