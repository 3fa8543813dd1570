"""Virtual time: one queue of things that will happen, and a port that serves one message at a time."""

import gc
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any

Action = Callable[[Any], object]


class Loop:
    """Runs actions in order of time. Ties go to the one queued first, so every run is the same."""

    def __init__(self) -> None:
        self.now = 0.0
        self.soon: deque[tuple[Action, Any]] = deque()  # queued for this very instant; anyone may append
        # Ranks often march in step, so the events of one later instant share one entry of the heap.
        self._instants: list[float] = []
        self._due: dict[float, list[tuple[Action, Any]]] = {}

    def at(self, time: float, action: Action, argument: Any = None) -> None:
        """Queue `action(argument)`."""
        if time > self.now:
            events = self._due.get(time)
            if events is None:
                self._due[time] = [(action, argument)]
                heappush(self._instants, time)
            else:
                events.append((action, argument))
        elif time == self.now:
            self.soon.append((action, argument))
        else:
            raise ValueError(f"Time only moves forward: it is {self.now}, and an event asks for {time}.")

    def run(self) -> None:
        """Go on until nothing is left to happen. The caller knows whether anyone still waits."""
        soon, instants, due = self.soon, self._instants, self._due
        while True:
            while soon:
                action, argument = soon.popleft()
                action(argument)
            if not instants:
                return
            self.now = now = heappop(instants)
            for action, argument in due.pop(now):
                action(argument)


class TicketLoop:
    """A loop with its ties and its clock handed over, as LogGOPSim's policy needs.

    `push((time, ticket, action, argument))` queues an event, even for a time that has passed. An event
    that is put off may keep the number that it drew from `ticket()`, and so its place among ties.
    """

    def __init__(self) -> None:
        self.now: float = 0  # so that whole numbers stay exact, however large
        self._events: list[tuple[float, int, Action, Any]] = []
        self.ticket = count().__next__
        self.push = partial(heappush, self._events)

    def run(self) -> None:
        events = self._events
        while events:
            self.now, _, action, argument = heappop(events)
            action(argument)


class Port:
    """A way in or out of a rank, first come first served.

    It is taken until `free_at`, which is infinite while nobody knows yet, as under contention. A message
    that finds it taken, or others ahead, must `wait`. Then `serve(message, True)` is called at its turn.
    """

    __slots__ = ("_loop", "_serve", "free_at", "queue")

    def __init__(self, loop: Loop, serve: Callable[[Any, bool], object]) -> None:
        self._loop = loop
        self._serve = serve
        self.free_at = 0.0
        self.queue: Any = None  # a deque is large, so it is made only when a message has to wait

    def wait(self, message: Any) -> None:
        if self.queue is None:
            self.queue = deque()
        self.queue.append(message)
        if len(self.queue) == 1 and self.free_at < math.inf:
            self.release(self.free_at)

    def release(self, time: float) -> None:
        """With no `queue`, it is enough to set `free_at`."""
        self.free_at = time
        if self.queue:
            self._loop.at(time, Port._next, self)

    def _next(self) -> None:
        self._serve(self.queue.popleft(), True)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """A large run makes millions of objects, which Python would search for cycles again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
