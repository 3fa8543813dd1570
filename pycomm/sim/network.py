"""Moves messages through each rank's three resources: its CPU, its outgoing port and its incoming port."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from functools import partial
from math import inf
from typing import Any, TypeVar

from pycomm.models import Cost, Model
from pycomm.models.base import check_quantity
from pycomm.sim.loop import Action, Loop, Port
from pycomm.sim.message import Control, Price, Transmission
from pycomm.sim.sharing import Sharing
from pycomm.trace import Activity, Mark, Span, Trace

Item = TypeVar("Item")


def _by_rank(ranks: int, make: Callable[[], Item]) -> list[Item] | dict[int, Item]:
    """A list is quicker to read. But of very many ranks few may send, so theirs are made when needed."""
    return [make() for _ in range(ranks)] if ranks <= 10_000 else defaultdict(make)


def _lead(cost: Cost | Price) -> float:
    """How long after its start a message enters the network. A train does so while its CPU still works."""
    return min(cost.send_cpu, cost.delay)


class _Handshake(Control):
    """The network's own, which takes no place in its pair's order."""

    __slots__ = ()


class Network:
    """The timing core. A driver calls `send`, `receive` and `compute`, and is called back.

    A message goes: outgoing port and sender's CPU, delay, incoming port, drain, receiver's CPU. Each
    resource serves in order of asking, and a step that needs no CPU time does not wait for the CPU.
    Under the simpler models most steps take no time, and those skip the loop's queue. So callbacks may
    come before the call that causes them returns.
    """

    def __init__(self, model: Model, ranks: int, record: bool = True) -> None:
        model.check_ranks(ranks)
        self.model = model
        self.loop = Loop()
        self.cpu_free = [0.0] * ranks
        self.record = record
        self.spans: list[Span] = []
        self.marks: list[Mark] = []
        self.jitter = model.jitter()
        self._messages: list[Transmission] = []
        self._out = _by_rank(ranks, partial(Port, self.loop, self._start))
        self._in = _by_rank(ranks, partial(Port, self.loop, self._take))
        self._sharing = Sharing(self.loop, model, self._land)
        self._uniform, self._shares, self._ports = model.uniform, model.shares, model.has_ports
        self._costs: dict[Hashable, Price] = {}
        self._adjusts = self._shares or self.jitter is not None
        self._last_unseen = _by_rank(ranks, dict[int, Transmission])  # and then by target
        self._capacity = model.capacity
        self._under_way: dict[int, int] = defaultdict(int)
        self._stalled: dict[int, deque[Transmission]] = defaultdict(deque)

    def send(self, message: Transmission, by_card: bool = False) -> None:
        """Issue a message now. One that the network card sends by itself, as in RDMA, needs no CPU."""
        source, target = message.source, message.target
        message.cost = self._costs.get(message.size) or self.price(message.size, source, target)
        message.issued = self.loop.now
        if by_card or self._adjusts:
            self._adjust(message, by_card)
        if self.record:
            self._messages.append(message)
        unseen = self._last_unseen[source]
        if target in unseen:
            unseen[target].follower = message
            message.behind, message.announced = True, False
        unseen[target] = message
        if message.eager:
            self._start(message)
        elif (handshake := self.model.handshake(source, target)) is None:
            message.request = None
            self._announce(message)
        else:
            self._request(message, Price(handshake))

    def receive(self, message: Transmission) -> None:
        """Say that the message's receive is posted. It need not be visible, or even sent, yet."""
        message.matched = True
        if not message.visible:
            return
        if message.eager:
            self._deliver(message)
        elif message.request is None:
            self._start(message)
        else:
            message.request.receive_site = message.receive_site
            self.receive(message.request)

    def compute(
        self, rank: int, seconds: float, done: Action, argument: Any = None, label: str = "", site: Any = None
    ) -> None:
        """Keep the rank's CPU busy, and then call `done(argument)`."""
        self.loop.at(self._use_cpu(rank, seconds, "compute", label, site) + seconds, done, argument)

    def trace(self, finish: list[float]) -> Trace:
        """The record so far. Only the driver knows when each rank finished."""
        return Trace(finish, [message.record() for message in self._messages], self.spans, self.marks)

    def price(self, size: float, source: int, target: int) -> Price:
        """The model's cost, checked once and then remembered."""
        key = size if self._uniform else (size, source, target)
        if key not in self._costs:
            cost = self.model.cost(size, source, target)
            for name, seconds in zip(cost._fields, cost, strict=True):
                check_quantity(f"{type(self.model).__name__}'s {name} for {size} bytes", seconds)
            self._costs[key] = Price(cost)
        return self._costs[key]

    def _use_cpu(self, rank: int, seconds: float, activity: Activity, label: str, site: Any) -> float:
        """Book the CPU's next free stretch, and return its start."""
        start = self.cpu_free[rank]
        if start <= self.loop.now:
            start = self.loop.now
        self.cpu_free[rank] = start + seconds
        if self.record and seconds:
            self.spans.append(span := Span(rank, activity, start, start + seconds, label))
            if site is not None:
                span.site = site
        return start

    # The sender's side.

    def _adjust(self, message: Transmission, by_card: bool) -> None:
        cost = message.cost.stated
        if by_card and cost.send_cpu:
            cost = cost._replace(send_cpu=0, delay=cost.delay - _lead(cost))
        if self.jitter is not None:
            cost = self.jitter(cost)
        if cost is not message.cost.stated:
            message.cost = Price(cost)
        if self._shares:
            message.route = self.model.route(message.source, message.target)

    def _start(self, message: Transmission, its_turn: bool = False) -> None:
        port = self._out[message.source]
        start = self.loop.now
        if (port.free_at > start or port.queue) and not its_turn:
            port.wait(message)
            return
        if cpu := message.cost.send_cpu:
            start = self._use_cpu(message.source, cpu, "send", message.label, message.site)
        message.start = start
        if self._capacity is None:
            self._depart(message, start, port)
        else:
            port.free_at = inf
            self.loop.at(start + _lead(message.cost), self._inject, message)

    def _inject(self, message: Transmission) -> None:
        if self._under_way[message.target] == self._capacity:
            self._stalled[message.target].append(message)
        else:
            self._under_way[message.target] += 1
            self._depart(message, message.start, self._out[message.source])

    def _depart(self, message: Transmission, start: float, port: Port) -> None:
        """`start` is later than `message.start` by the time that the sender was stalled."""
        cost, loop = message.cost, self.loop
        now = loop.now
        message.left = left = start + cost.out_port
        if not self._ports:
            port.release(now)
        elif message.route:
            port.free_at = inf  # nobody knows yet how long shared links will take; `_land` frees it
        else:
            port.free_at = left if left > now else now
            if port.queue:
                port.release(port.free_at)
        arrival = start + cost.delay
        if arrival <= now:
            self._take(message)
        else:
            loop.at(arrival, self._take, message)
        on_sent = message.on_sent
        if on_sent is None:
            return
        if message.eager:
            sent = start + cost.send_cpu
        elif message.route:
            return  # `_land` tells the sender
        else:  # the sender of a rendezvous waits until the data has left; `min` and `max` would be slow
            through = cost.delay + cost.drain
            leaving = cost.out_port if cost.out_port < through else through
            sent = start + (leaving if leaving > cost.send_cpu else cost.send_cpu)
        if sent <= now:
            on_sent(message)
        else:
            loop.at(sent, on_sent, message)

    # The receiver's side.

    def _take(self, message: Transmission, its_turn: bool = False) -> None:
        port, now = self._in[message.target], self.loop.now
        if (port.free_at > now or port.queue) and not its_turn:
            port.wait(message)
            return
        message.arrived = now
        if not message.route:
            cost = message.cost
            port.free_at = now + cost.in_port
            if port.queue:
                port.release(port.free_at)
            # Always through the queue: with free messages, calls would otherwise nest without end.
            landed = message.landed = now + cost.drain
            self.loop.at(landed, self._announce if message.eager else self._deliver, message)
        else:
            port.free_at = inf
            if not self._ports:
                port.release(now)
            self._sharing.enter(message)
        if self._capacity is not None:
            if stalled := self._stalled[message.target]:
                waiting = stalled.popleft()  # it takes over this message's place
                self._depart(waiting, now - _lead(waiting.cost), self._out[waiting.source])
            else:
                self._under_way[message.target] -= 1

    def _land(self, message: Transmission) -> None:
        """Its last byte is through the links that it shared."""
        now = message.landed = self.loop.now
        message.left = max(message.left, now)
        if self._ports:
            self._out[message.source].release(message.left)
            self._in[message.target].release(now + max(message.cost.in_port - message.cost.drain, 0))
        if message.eager:
            self._announce(message)
        else:
            if message.on_sent is not None:
                message.on_sent(message)
            self._deliver(message)

    def _announce(self, message: Transmission) -> None:
        """The envelope is here. It becomes visible once its pair's earlier ones are: none may overtake."""
        if message.behind:
            message.announced = True
            return
        while True:
            follower = message.follower
            if follower is not None:
                follower.behind, message.follower = False, None
            elif type(message) is not _Handshake:
                del self._last_unseen[message.source][message.target]
            message.visible = True
            if message.matched:
                self._deliver(message) if message.eager else self.receive(message)
            elif (on_visible := message.on_visible) is not None:
                on_visible(message)
            if follower is None or not follower.announced:
                return
            message = follower

    def _request(self, message: Transmission, cost: Price) -> None:
        request = self._control(message.source, message.target, cost, "request to send", message.site)
        request.on_visible = lambda _: self._announce(message)
        request.on_received = lambda _: self._acknowledge(message, cost)
        message.request = request
        self._start(request)

    def _acknowledge(self, message: Transmission, cost: Price) -> None:
        reply = self._control(message.target, message.source, cost, "clear to send", message.receive_site)
        reply.matched, reply.receive_site = True, message.site
        reply.on_received = lambda _: self._start(message)
        self._start(reply)

    def _control(self, source: int, target: int, cost: Price, label: str, site: Any) -> Transmission:
        message = _Handshake(source, target, 0, label=label, site=site)
        message.cost, message.issued = cost, self.loop.now
        if self.record:
            self._messages.append(message)
        return message

    def _deliver(self, message: Transmission) -> None:
        cpu, end = message.cost.receive_cpu, self.loop.now
        if cpu:
            end = self._use_cpu(message.target, cpu, "receive", message.label, message.receive_site) + cpu
        message.end = end
        if (on_received := message.on_received) is not None:
            if cpu:
                self.loop.at(end, on_received, message)
            else:
                on_received(message)
