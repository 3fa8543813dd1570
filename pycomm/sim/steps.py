"""Walks each rank through its steps of a schedule, on the event loop. Simulated MPI's collectives do too."""

from collections.abc import Callable, Sequence
from typing import Any

from pycomm.models import Cost, Model
from pycomm.sim.message import Transmission, is_eager
from pycomm.sim.network import Network
from pycomm.sim.plan import Plan
from pycomm.trace import Trace


def eager_in_schedule(model: Model, size: int, cost: Cost) -> bool:
    # With no delay there is no wire to wait on: an early message would hold the receiver's port
    # against the message of an earlier round.
    return is_eager(size, model.eager_limit, cost.delay > 0 and model.has_ports)


class Walker:
    """One rank's progress through a plan. `index` is its number there, and `rank` that on the network."""

    __slots__ = ("halted", "index", "label", "latest", "pending", "rank", "site", "steps", "to_reduce")

    def __init__(self, index: int, rank: int, label: str = "", site: Any = None) -> None:
        self.index, self.rank, self.label, self.site = index, rank, label, site
        self.steps = iter(range(0))
        self.pending = self.to_reduce = 0  # messages of this step that are not complete, and their bytes
        self.halted = False  # it takes no further step
        self.latest: Any = None  # if set, it becomes the greatest `latest` among those that it has waited on


class Walk:
    """A rank begins a step by issuing its sends and posting its receives. When all of them are complete,
    it reduces what it received, and begins its next step. After its last, `arrive(walker)` is called.

    `ranks` says which rank of the network each rank of the plan is. The ranks may `start` at different times.
    """

    def __init__(
        self,
        network: Network,
        plan: Plan,
        ranks: Sequence[int],
        gamma: float,
        arrive: Callable[[Walker], Any],
    ) -> None:
        self._network, self._plan, self._ranks, self._gamma, self._arrive = (
            network,
            plan,
            ranks,
            gamma,
            arrive,
        )
        self._walkers: dict[int, Walker] = {}
        self._starting: list[Walker] = []
        # Messages that only one of their two ranks has reached. None means that it is the receiver.
        self._unpaired: dict[int, Transmission | None] = {}
        self._eager: dict[int, bool] = {}  # by size
        self._carried: dict[int, Any] = {}  # by message: its sender's `latest`
        self.size_of: Callable[[int], int] = plan.size.__getitem__  # a message's bytes, by its number
        # The eager limit towards a rank that has not started, or if `by_size` towards any rank.
        self.eager_limit: float | None = None
        self.by_size = False
        self.issued: list[int] | None = None  # the messages' numbers, in the order of the trace

    def start(self, walker: Walker) -> None:
        self._walkers[walker.index] = walker
        walker.steps = iter(self._plan.steps(walker.index))
        # Through the queue, so that all who start at this instant are in before the first message leaves.
        if not self._starting:
            self._network.loop.soon.append((self._set_off, None))
        self._starting.append(walker)

    def _set_off(self, _: None) -> None:
        walkers, self._starting = self._starting, []
        if len(walkers) > 1:  # ties go to whatever was queued first, so keep to the schedule's order
            walkers.sort(key=lambda walker: self._plan.first_message(walker.index))
        for walker in walkers:
            self._step(walker)

    def _step(self, walker: Walker) -> None:
        if walker.halted:
            return
        step = next(walker.steps, None)
        if step is None:
            self._arrive(walker)
            return
        plan, unpaired = self._plan, self._unpaired
        numbers = plan.messages_in(step)
        walker.pending = len(numbers)
        for number in numbers:
            if plan.source[number] == walker.index:
                self._send(walker, number)
            elif number in unpaired:
                message: Any = unpaired.pop(number)
                message.receive_site = walker.site
                self._network.receive(message)
            else:
                unpaired[number] = None

    def _send(self, walker: Walker, number: int) -> None:
        network, index = self._network, self._plan.target[number]
        source, target, size = walker.rank, self._ranks[index], self.size_of(number)
        if self.by_size or index not in self._walkers:
            eager = is_eager(size, self.eager_limit)
        elif size in self._eager:
            eager = self._eager[size]
        else:
            eager = eager_in_schedule(network.model, size, network.price(size, source, target).stated)
            if network.model.uniform:
                self._eager[size] = eager
        message = Transmission(
            source, target, size, eager, 0, walker.label, self._sent, None, self._received, walker.site
        )
        message.payload = number
        if walker.latest:
            self._carried[number] = walker.latest
        if self.issued is not None:
            self.issued.append(number)
            message.label = f"round {self._plan.round[number]}"
        if number in self._unpaired:
            del self._unpaired[number]
            message.matched, message.receive_site = True, self._walkers[index].site
        else:
            self._unpaired[number] = message
        network.send(message)

    def _sent(self, message: Transmission) -> None:
        message.on_sent = None  # a trace keeps the message, but must not keep this walk
        walker = self._walkers[self._plan.source[message.payload]]
        if walker.latest and not message.eager:
            walker.latest = max(walker.latest, self._walkers[self._plan.target[message.payload]].latest or ())
        walker.pending -= 1
        if not walker.pending:
            self._end_step(walker)

    def _received(self, message: Transmission) -> None:
        message.on_received = None
        walker = self._walkers[self._plan.target[message.payload]]
        if walker.latest:
            walker.latest = max(walker.latest, self._carried.pop(message.payload, ()))
        if self._gamma and self._plan.reduces[message.payload]:
            walker.to_reduce += int(message.size)
        walker.pending -= 1
        if not walker.pending:
            self._end_step(walker)

    def _end_step(self, walker: Walker) -> None:
        network = self._network
        if walker.to_reduce:
            seconds, walker.to_reduce = self._gamma * walker.to_reduce, 0
            network.compute(walker.rank, seconds, self._step, walker, "reduce", walker.site)
        else:
            # Through the queue, or a long run of steps that take no time would nest without end.
            network.loop.soon.append((self._step, walker))


def walk_alone(plan: Plan, model: Model, gamma: float, record: bool) -> Trace:
    """The trace of a plan that has the network to itself, with all its ranks starting at time 0."""
    network, finish = Network(model, plan.ranks, record), [0.0] * plan.ranks

    def arrive(walker: Walker) -> None:
        finish[walker.rank] = network.loop.now

    walk = Walk(network, plan, range(plan.ranks), gamma, arrive)
    walk.issued = [] if record else None
    for rank in filter(plan.steps, range(plan.ranks)):
        walk.start(Walker(rank, rank))
    network.loop.run()

    trace = network.trace(finish)
    data = zip(walk.issued or (), (message for message in trace.messages if not message.control), strict=True)
    controls = [message for message in trace.messages if message.control]
    trace.messages = [message for _, message in sorted(data)] + controls
    return trace
