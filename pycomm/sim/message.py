"""A message while it is being simulated."""

from collections.abc import Callable, Hashable
from math import inf
from typing import Any

from pycomm import trace
from pycomm.models import Cost

Callback = Callable[[Any], object]  # it is given the message


def is_eager(size: float, limit: float | None, waits_on_wire: bool = True) -> bool:
    """Whether a message leaves before its receive is posted. The alternative is a rendezvous.

    Where nothing sets a `limit`, it does, unless it would have no wire to wait on.
    """
    return waits_on_wire if limit is None else size <= limit


class Price:
    """The `Cost` that the model has `stated`, in a form that Python reads much faster than a named tuple."""

    __slots__ = ("stated", *Cost._fields)

    def __init__(self, stated: Cost) -> None:
        self.stated = stated
        self.send_cpu, self.out_port, self.delay, self.in_port, self.drain, self.receive_cpu = map(
            float, stated
        )


class Transmission:
    """One message, with the calls to make as it goes.

    An eager message leaves at once. A rendezvous message's data waits for its receive.

    - `on_sent`: the sender may go on. If eager, that is when its CPU is done; if not, when the data has left.
    - `on_visible`: a receive can match it. One pair's messages become visible in the order sent.
    - `on_received`: the receive is complete.
    """

    __slots__ = (  # noqa: RUF023 (they are grouped by purpose)
        "source", "target", "size", "eager", "tag", "label", "payload", "site", "receive_site",
        "on_sent", "on_visible", "on_received",
        "cost", "route", "request", "follower", "behind", "announced", "visible", "matched",
        "issued", "start", "left", "arrived", "landed", "end",
    )  # fmt: skip

    control = False  # see `Control`
    payload: Any  # the sender's to set; the network never looks inside
    cost: Price
    request: "Transmission | None"  # of a rendezvous: the control message that announces it
    announced: bool  # of one that is `behind`: its envelope is here
    # The times of `trace.Message`. Each is set when it comes.
    issued: float
    start: float
    left: float
    arrived: float
    landed: float
    end: float

    def __init__(
        self,
        source: int,
        target: int,
        size: float,
        eager: bool = True,
        tag: int = 0,
        label: str = "",
        on_sent: Callback | None = None,
        on_visible: Callback | None = None,
        on_received: Callback | None = None,
        site: Any = None,
    ) -> None:
        self.source = source
        self.target = target
        self.size = size
        self.eager = eager
        self.tag = tag
        self.label = label
        self.on_sent = on_sent
        self.on_visible = on_visible
        self.on_received = on_received
        self.site = site  # the lines of a program that send it
        self.receive_site: Any = None  # and that receive it
        self.route: tuple[Hashable, ...] = ()
        self.follower: Transmission | None = None  # the pair's next, which is `behind` until this is visible
        self.behind = self.visible = self.matched = False

    def record(self) -> trace.Message:
        try:
            times = [self.issued, self.start, self.left, self.arrived, self.landed, self.end]
        except AttributeError:
            times = [getattr(self, name, inf) for name in trace.Message._fields[3:9]]
        return trace.Message._make((self.source, self.target, self.size, *times, self.label, self.control))


class Control(Transmission):
    """A message that carries none of the program's data, such as a handshake's."""

    __slots__ = ()
    control = True
