from hypothesis import given
from hypothesis import strategies as st

from pycomm.sim.matching import ANY, Mailbox
from pycomm.sim.message import Transmission

ARRIVAL = st.tuples(st.just("message"), st.integers(0, 2), st.integers(0, 2))
RECEIVE = st.tuples(st.just("receive"), st.integers(ANY, 2), st.integers(ANY, 2))
PROBE = st.tuples(st.just("probe"), st.integers(ANY, 2), st.integers(ANY, 2))
CANCEL = st.tuples(st.just("cancel"), st.integers(0, 5), st.none())


def fits(receive, message):
    return receive[0] in (ANY, message.source) and receive[1] in (ANY, message.tag)


@given(st.lists(ARRIVAL | RECEIVE | RECEIVE | PROBE | CANCEL, max_size=40))
def test_agrees_with_scanning_two_lists(events):
    mailbox, posted, unexpected = Mailbox(), [], []
    for number, (kind, source, tag) in enumerate(events):
        if kind == "message":
            message = Transmission(source, 0, 1, tag=tag)
            oldest = next((receive for receive in posted if fits(receive, message)), None)
            assert mailbox.arrive(message) == oldest
            posted.remove(oldest) if oldest else unexpected.append(message)
        elif kind == "probe":
            fitting = [message for message in unexpected if fits((source, tag), message)]
            assert mailbox.peek(source, tag) is next(iter(fitting), None)
            assert mailbox.matches(source, tag) == fitting
        elif kind == "cancel":
            if posted:
                receive = posted.pop(source % len(posted))
                mailbox.cancel(*receive[:2], receive)
        else:
            receive = (source, tag, number)
            oldest = next((message for message in unexpected if fits(receive, message)), None)
            assert mailbox.post(source, tag, receive) is oldest
            unexpected.remove(oldest) if oldest else posted.append(receive)


def test_peeking_leaves_a_message_and_cancelling_forgets_a_receive():
    mailbox, first, second = Mailbox(), Transmission(1, 0, 8, tag=5), Transmission(2, 0, 8, tag=5)
    mailbox.post(ANY, 5, "cancelled")
    mailbox.cancel(ANY, 5, "cancelled")
    assert mailbox.arrive(first) is mailbox.arrive(second) is mailbox.peek(1, 6) is None
    assert (mailbox.peek(ANY, 5), mailbox.matches(ANY, ANY)) == (first, [first, second])
    mailbox.remove(first)
    assert mailbox.post(ANY, ANY, "receive") is second
