import math
import tracemalloc
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pycomm.errors import InputError
from pycomm.models import Cost, Hockney, LogGOPS, LogGP, LogP, Model, Postal
from pycomm.sim import send_all
from pycomm.sim.loop import Loop
from pycomm.sim.message import Transmission
from pycomm.sim.network import Network

BOOK = Hockney(20e-6, 1e-10)


class Root(Model):
    def time(self, size):
        return 1 + math.sqrt(size)


class ByPair(Hockney):
    def time(self, size, source=0, target=1):
        return abs(source - target)


class Bus(Hockney):
    def channel(self, source, target):
        return "bus"


@dataclass(frozen=True)
class Polite(LogGP):
    def handshake(self, source, target):
        return Cost(self.o, 0, self.o + self.L, 0, 0, self.o)


MODELS = [
    BOOK,
    Postal(2.5),
    LogP(6, 2, 4),
    LogGP(6, 2, 4, 1),
    LogGOPS(25, 15, 10, 6, 8, S=99),
    Root(),
    Bus(1, 2),
]


@given(st.sampled_from(MODELS), st.integers(0, 10**6))
def test_a_lone_message_takes_what_the_formula_says(model, size):
    assert send_all(model, [(0, 1, size)]).finish[1] == pytest.approx(model.time(size))


def test_one_message_against_a_thousand():
    assert send_all(BOOK, [(0, 1, 10**6)]).seconds == pytest.approx(120e-6)
    assert send_all(BOOK, [(0, 1, 1000)] * 1000).seconds == pytest.approx(20_100e-6)


def test_a_rank_has_one_port_each_way():
    assert send_all(Hockney(1, 0), [(0, 1, 0), (1, 0, 0)]).seconds == 1
    assert send_all(Hockney(1, 0), [(0, 1, 0), (0, 2, 0), (0, 3, 0)]).seconds == 3
    assert send_all(Hockney(1, 0), [(1, 0, 0), (2, 0, 0), (3, 0, 0)]).seconds == 3


@given(st.integers(1, 20), st.integers(0, 9), st.integers(0, 9), st.integers(0, 9), st.integers(1, 9))
def test_a_train_of_messages_pays_for_one_flight(count, L, o, g, size):
    train = [(0, 1, size)] * count
    assert send_all(LogP(L, o, g), train).seconds == 2 * o + L + (count - 1) * max(g, o)
    assert send_all(LogGP(L, o, g, 1), train).seconds == 2 * o + L + size - 1 + (count - 1) * max(
        o, g + size - 1
    )
    assert send_all(Postal(1 + L), train).seconds == L + count


def test_prices_are_not_reused_across_pairs_that_differ():
    assert send_all(ByPair(0, 0), [(0, 1, 8), (2, 5, 8)]).finish[1::4] == [1, 3]


def test_logp_stalls_senders_beyond_its_capacity():
    # Two may be under way. They arrive at 8 and are taken at 8 and 12; only then may the others go.
    trace = send_all(LogP(L=6, o=2, g=4), [(source, 0, 1) for source in range(1, 5)])
    assert trace.finish == [22, 2, 2, 8, 12]


def test_contention_prices_the_remainder_again():
    # Both crawl at half speed until the short one is done at 2; the long one has 2 of its 3 left.
    trace = send_all(Bus(0, 1), [(0, 1, 1), (2, 3, 3)])
    assert [message.end for message in trace.messages] == pytest.approx([2, 4])


@given(st.lists(st.floats(0, 1e3), min_size=1, max_size=8))
def test_a_fairly_shared_channel_is_never_idle(sizes):
    trace = send_all(Bus(0, 0.1), [(2 * i, 2 * i + 1, size) for i, size in enumerate(sizes)])
    assert trace.seconds == pytest.approx(0.1 * sum(sizes))


def late_receive(model, eager, posted):
    network, sent = Network(model, 2), []
    message = Transmission(0, 1, 5, eager)
    message.on_sent = lambda _: sent.append(network.loop.now)
    network.send(message)
    network.loop.at(posted, network.receive, message)
    network.loop.run()
    return sent[0], message.end


def test_rendezvous_data_waits_for_its_receive():
    assert late_receive(Hockney(5, 1), eager=True, posted=100) == (0, 100)
    assert late_receive(Hockney(5, 1), eager=False, posted=100) == (110, 110)


@pytest.mark.parametrize("posted", [0, 100])
def test_a_handshake_costs_a_round_trip(posted):
    L, o = 6, 2
    handshake = max(o + L, posted) + o + (o + L + o)
    assert late_receive(Polite(L, o, 4, 1), eager=False, posted=posted)[1] == handshake + 14


def test_a_rendezvous_does_not_overtake_an_eager_message():
    network, seen = Network(Hockney(1, 1), 2), []
    for message in Transmission(0, 1, 100, label="first"), Transmission(0, 1, 1, eager=False, label="second"):
        message.on_visible = lambda message: seen.append(message.label)
        network.send(message)
    network.loop.run()
    assert seen == ["first", "second"]


def test_receiving_waits_for_the_cpu_only_if_it_needs_it():
    for model, end in [(Hockney(10, 0), 10), (LogP(6, 2, 4), 52)]:
        network, message = Network(model, 2), Transmission(0, 1, 1)
        network.compute(1, 50, lambda _: None)
        network.receive(message)
        network.send(message)
        network.loop.run()
        assert message.end == end


def test_the_loop_breaks_ties_by_order_and_never_goes_back():
    loop, log = Loop(), []
    for time, name in [(2, "c"), (1, "b"), (1, "a")]:
        loop.at(time, log.append, name)
    loop.run()
    assert log == ["b", "a", "c"]
    with pytest.raises(ValueError, match="only moves forward"):
        loop.at(1, log.append)


@pytest.mark.parametrize(
    ("message", "cause"), [((0, 1), "source, target, size"), ((0, -1, 8), "rank"), ((0, 1, -8), "size")]
)
def test_refuses_a_bad_message(message, cause):
    with pytest.raises(InputError, match=cause):
        send_all(BOOK, [message])


def test_refuses_a_model_that_goes_back_in_time():
    class Backwards(Model):
        def time(self, size):
            return -1

    with pytest.raises(InputError, match="Backwards's out_port for 8 bytes"):
        send_all(Backwards(), [(0, 1, 8)])


def test_ranks_that_send_nothing_cost_almost_no_memory():
    last = 500_000
    tracemalloc.start()
    trace = send_all("postal:lambda=3", [(0, last, 8), (0, 1, 8)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (trace.finish[last], trace.finish[1]) == (3, 4)
    assert peak < 50 * last  # a few lists of times, and no ports
