import random
from itertools import product

import pytest

from pycomm import mpi
from pycomm.errors import InputError
from pycomm.job import Script
from pycomm.mpi.engine import polling
from pycomm.mpi.findings import FIXES, WARNINGS

START = (
    "from mpi4py import MPI; import numpy as np, time; c = MPI.COMM_WORLD; a, b = np.ones(4), np.ones(4)\n"
)


def by_rank(*lines):
    """Rank r runs `lines[r]`, which is line r + 2 of the program."""
    return Script(START + "".join(f"if c.rank == {rank}: {line}\n" for rank, line in enumerate(lines)))


BUFFER = "MPI.Attach_buffer(bytearray(128)); "
MIXTURE = (
    "c.send(0, 1); c.send(0, 2)",
    "c.send(0, 2); c.recv(source=2); c.recv(source=0)",
    "c.recv(); c.send(0, 1); c.recv()",
)
# The kind, the rank to blame, and what each rank does.
FAULTS = [
    ("deadlock", 0, "c.recv(source=1)", "c.recv(source=2)", "c.recv(source=0)"),
    ("deadlock", 1, "c.send(0, 1, 3)", "c.recv(tag=4)"),
    ("deadlock", 0, "c.send(bytes(9999), 1); c.recv()", "c.send(bytes(9999), 0); c.recv()"),
    ("deadlock", 0, "c.Barrier(); c.send(0, 1)", "c.recv(); c.Barrier()"),
    ("deadlock", 0, "r = c.irecv(); any(iter(r.Test, True))", "pass"),
    ("unsafe_buffering", 0, "c.send(0, 1); c.recv()", "c.send(0, 0); c.recv()"),
    ("unsafe_buffering", 0, "c.send(0, 1, 1); c.send(0, 1, 2)", "c.recv(tag=2); c.recv(tag=1)"),
    ("unsafe_buffering", 0, "c.bcast(0); c.send(0, 1)", "c.recv(); c.bcast(0)"),
    ("unsafe_buffering", 1, *MIXTURE),
    ("wildcard_race", 0, "c.recv(); c.recv(source=2)", "c.send(0, 0)", "time.sleep(1); c.send(0, 0)"),
    ("wildcard_race", 0, "c.recv(); c.recv(source=1)", "c.send(0, 0)", "time.sleep(1); c.send(0, 0)"),
    ("wildcard_race", 0, "assert c.recv() < c.recv()", "c.send(1, 0)", "c.send(2, 0)"),
    ("wildcard_race", 0, "assert c.recv() > c.recv()", "c.send(1, 0)", "c.send(2, 0)"),
    ("wildcard_race", 0, "c.probe(); assert c.recv() == 1; c.recv()", "c.send(1, 0)", "c.send(2, 0)"),
    (
        "wildcard_race",
        0,
        "assert c.recv() == 1; c.recv()",
        "c.send(1, 0)",
        "c.recv(); c.send(2, 0)",
        "c.send(0, 2)",
    ),
    (
        "wildcard_race",
        0,
        "r = [c.irecv(source=1), c.irecv(source=2)]; assert MPI.Request.Waitany(r) == 0; r[1].wait()",
        "c.send(1, 0)",
        "c.send(2, 0)",
    ),
    ("collective_mismatch", 1, "c.bcast(0); c.gather(0)", "c.gather(0); c.bcast(0)"),
    ("collective_mismatch", 1, "c.Barrier()", "c.allreduce(0)"),
    ("collective_mismatch", 1, "c.Bcast(a, 0)", "c.Bcast(a, 1)"),
    ("collective_mismatch", 0, "c.Reduce(a, b, MPI.SUM)", "c.Reduce(a, b, MPI.MAX)"),
    ("collective_mismatch", 1, "c.Bcast(a)", "c.Bcast(a[:3])"),
    ("collective_mismatch", 1, "c.Bcast(a[:3])", "c.Bcast(a)"),
    ("collective_mismatch", 0, "c.Reduce(a, b)", "c.Reduce(a[:2], None)"),
    ("collective_mismatch", 0, "c.Gatherv(a[:2], [b, [2, 2]])", "c.Gatherv(a[:1], None)"),
    ("collective_mismatch", 0, "c.bcast(0)", "pass"),
    ("invalid_argument", 0, "c.send(0, 2)", "pass"),
    ("invalid_argument", 0, "c.send(0, 1, -1)", "pass"),
    ("invalid_argument", 0, "c.scatter([1, 2, 3])", "c.scatter(None)"),
    ("invalid_argument", 0, "c.Send([a, 5, MPI.DOUBLE], 1)", "c.Recv(np.ones(5))"),
    ("buffer_aliasing", 0, "c.Reduce(a, a)", "c.Reduce(a, None)"),
    ("buffer_aliasing", 0, "c.Sendrecv(a[:3], 0, 0, a[1:])"),
    ("truncation", 1, "c.Send(a, 1)", "c.Recv(a[:3])"),
    ("truncation", 1, "c.send(bytes(40_000), 1)", "c.irecv().wait()"),
    ("type_mismatch", 1, "c.Send(a, 1)", "c.Recv(np.ones(4, 'i8'))"),
    ("type_mismatch", 1, "c.Bcast(a.astype('f'))", "c.Bcast(a)"),
    ("type_mismatch", 0, "c.Send([np.arange(4), MPI.INT], 1)", "c.Recv(np.ones(8, 'i'))"),
    ("layout_mismatch", 1, "c.Send(a.reshape(2, 2).T, 1)", "c.Recv(a.reshape(2, 2))"),
    ("layout_mismatch", 1, "c.Bcast(np.ones((2, 3)))", "c.Bcast(np.ones((2, 3), order='F'))"),
    ("pickle_buffer_mix", 1, "c.send(1, 1)", "c.Recv(a)"),
    ("pickle_buffer_mix", 1, "c.send(a, 1)", "c.Recv(a)"),
    ("pickle_buffer_mix", 1, "c.Send(a, 1)", "c.recv()"),
    ("pickle_buffer_mix", 1, "c.bcast(a)", "c.Bcast(a)"),
    ("noncontiguous_buffer", 1, "c.Send(a[:2], 1)", "c.Recv(a[::2])"),
    ("buffer_reuse", 0, "r = c.Isend(a, 1); a[0] = 2; r.Wait()", "c.Recv(a)"),
    ("buffer_reuse", 1, "c.Send(a, 1)", "r = c.Irecv(a); a[0] = 2; r.Wait()"),
    (
        "buffer_reuse",
        1,
        "c.Send(a + 1, 1); c.Send(a + 2, 1)",
        "MPI.Request.Waitall([c.Irecv(a), c.Irecv(a)])",
    ),
    ("buffer_reuse", 0, "r = c.Iallreduce(a, b); a[0] = 2; r.Wait()", "c.Iallreduce(a, b).Wait()"),
    ("request_leak", 0, "c.isend(0, 1)", "c.recv()"),
    ("request_leak", 0, "c.Irecv(a)"),
    ("unreceived_message", 0, "c.send(0, 1); c.send(0, 1)", "c.recv()"),
    ("rsend_early", 0, "c.Rsend(a, 1)", "c.Recv(a)"),
    ("rsend_early", 1, "c.Recv(a)", "time.sleep(1); c.Rsend(a, 0)"),
    ("bsend_buffer", 0, "c.bsend(0, 1)", "c.recv()"),
    ("bsend_buffer", 0, BUFFER + "c.Bsend(a, 1); c.Bsend(a, 1)", "c.Recv(a); c.Recv(a)"),
    ("uncommitted_datatype", 0, "c.Send([a, MPI.DOUBLE.Create_contiguous(2)], 1)", "c.Recv(a)"),
    ("rma_sync", 0, "MPI.Win.Create(a).Put(b, 0)"),
    ("rma_race", 0, "w = MPI.Win.Create(a); w.Fence(); w.Put(b, 0); w.Put(b, 0); w.Fence(); w.Free()"),
    ("rank_exception", 1, "c.Barrier()", "{}['key']"),
]
CORRECT = [
    ("c.recv(); c.recv(); c.recv()", "c.send(0, 0)", "c.send(0, 0)", "c.send(0, 0)"),
    ("assert [c.recv(), c.recv()] == [1, 2]", "c.send(1, 0); c.send(2, 0)"),
    ("c.recv(); c.Barrier(); c.recv(source=2)", "c.send(0, 0); c.Barrier()", "c.Barrier(); c.send(0, 0)"),
    ("r = c.irecv(); assert c.recv(source=1) == 2; r.wait()", "c.send(1, 0); c.send(2, 0)"),
    (
        "s = MPI.Status(); [c.probe(status=s) and c.recv(source=s.source) for _ in 'ab']",
        "c.send(1, 0)",
        "c.send(2, 0)",
    ),
    ("c.Sendrecv_replace(a, 1)", "c.Sendrecv(a, 0, 0, b)"),
    ("r = c.Irecv(a); c.Barrier(); r.Wait()", "c.Barrier(); c.Rsend(a, 0)"),
    ("r = c.Irecv(a); c.send(0, 1); r.Wait()", "c.recv(); c.Rsend(a, 0)"),
    (BUFFER + "c.Bsend(a, 1); c.Recv(b); MPI.Detach_buffer()", BUFFER + "c.Bsend(a, 0); c.Recv(b)"),
    (BUFFER + "c.Bsend(a, 1); c.recv(); c.Bsend(a, 1)", "c.Recv(a); c.send(0, 0); c.Recv(a)"),
    ("c.Send([a, MPI.BYTE], 1); c.Send(a, 1)", "c.Recv(a); c.Recv(np.ones(9))"),
    ("c.Send(np.ones(2, 'q'), 1)", "c.Recv([np.ones(2, 'l'), MPI.INT64_T])"),
    ("c.Send(np.ones((2, 3)).T, 1)", "c.Recv(np.ones((3, 2), order='F'))"),
    ("import pickle; c.Send(pickle.dumps(1), 1); c.send(1, 1)", "c.recv(); c.Recv(bytearray(99))"),
    ("r = c.Isend(a[:2], 1); a[3] = a.sum(); r.Wait(); a[0] = 5", "c.Recv(a)"),
    ("c.Isend(a, 1).Free()", "c.Recv(a)"),
    ("c.Gather(MPI.IN_PLACE, a)", "c.Gather(a[:2], None)"),
]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault[0]}: {fault[2][:30]}")
def test_a_fault_is_found_on_its_line_and_can_be_replayed(fault, monkeypatch):
    monkeypatch.setattr(polling, "HOPELESS", 2000)
    kind, rank, *lines = fault
    program = by_rank(*lines)
    finding, *others = mpi.check(program, len(lines)).findings
    assert (finding.kind, finding.rank, finding.line) == (kind, rank, rank + 2)
    assert {other.kind for other in others} <= {kind, "unreceived_message"}
    assert lines[rank] in finding.code
    again = mpi.replay(program, len(lines), decisions=finding.decisions)
    assert again.run.trace == finding.trace and again.run.findings


def test_every_kind_that_one_run_can_show_is_tried_above():
    assert {fault[0] for fault in FAULTS} == set(FIXES) - {"time_limit", "early_read", "polling", *WARNINGS}


@pytest.mark.parametrize("lines", CORRECT, ids=lambda lines: lines[0][:40])
def test_a_correct_program_draws_no_finding(lines):
    report = mpi.check(by_rank(*lines), len(lines))
    assert (report.findings, report.exhaustive) == ([], True)


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize(
    ("lines", "early"),
    [
        (("c.Rsend(a, 1)", "c.Recv(a)"), [2]),
        (("c.Recv(a)", "time.sleep(1); c.Rsend(a, 0)"), []),
        (("c.Recv(a); c.Recv(a)", "c.Rsend(a, 0); c.Rsend(a, 0)"), [3]),
        (("c.Recv(a); c.Recv(a)", "c.Rsend(a, 0); time.sleep(1); c.Rsend(a, 0)"), []),
    ],
)
def test_a_plain_run_sees_a_ready_send_that_starts_before_its_receive(lines, early, record):
    found = mpi.run(by_rank(*lines), 2, record=record).findings
    assert [(each.kind, each.line) for each in found] == [("rsend_early", line) for line in early]


def test_a_cancelled_send_no_longer_borrows_its_buffer():
    line = "r, s = c.Issend(a, 0), MPI.Status(); r.Cancel(); a[0] = 2; r.Wait(s); print(s.Is_cancelled())"
    done = mpi.run(by_rank(line), 1, record=False)
    assert (done.stdout, done.findings) == (["True\n"], [])


def test_the_mixture_passes_both_extremes_and_is_not_called_exhaustive_after_them():
    program = by_rank(*MIXTURE)
    assert mpi.run(program, 3, eager=0).findings == mpi.run(program, 3, eager="1GB").findings == []
    report = mpi.check(program, 3, runs=3)
    assert (report.findings, report.exhaustive, report.runs) == ([], False, 3)
    assert "some of its messages and not others" in mpi.check(program, 3).findings[0].message


def test_a_search_with_polls_is_not_exhaustive():
    lines = "r = c.irecv(); [time.sleep(1) for _ in iter(r.Test, True)]", "time.sleep(3); c.send(0, 0)"
    report = mpi.check(by_rank(*lines), 2)
    assert (report.findings, report.exhaustive) == ([], False)


def test_a_player_can_break_the_mixture_one_decision_at_a_time():
    program, decisions = by_rank(*MIXTURE), []
    first = mpi.replay(program, 3).choice
    assert (first.kind, first.rank, first.line, len(first.options)) == ("buffering", 0, 2, 2)
    while (state := mpi.replay(program, 3, decisions=decisions)).outcome == "open":
        decisions.append(0 if decisions else state.choice.options.index("is buffered"))
    assert state.outcome == "deadlock" and [choice.taken for choice in state.made] == decisions
    for bad in ([2], [*decisions, 0], [-1], "01"):
        with pytest.raises(InputError):
            mpi.replay(program, 3, decisions=bad)


def test_what_the_simulator_lacks_is_no_finding():
    with pytest.raises(InputError, match=r"line 2: MPI.File.Open is not supported"):
        mpi.check(by_rank("MPI.File.Open(c, 'x')"), 1)


def test_a_run_lets_pass_what_real_mpi_does_with_a_warning():
    run = mpi.run(by_rank("c.Send(np.zeros(4, 'i8'), 1)", "c.Recv(a); print(a.sum())"), 2)
    assert run.stdout[1] == "0.0\n" and run.stderr[1].startswith("Warning: type_mismatch")


# The search against brute force, on an abstract machine that shares no code with the simulator.


def endings(plans, buffered):
    """Each way in which the ranks can end: whom each has received from, and whether all have finished."""
    found, seen = set(), set()
    pending = [((0,) * len(plans), frozenset(), ((),) * len(plans))]
    while pending:
        state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        at, posted, heard = state
        moves = []
        for rank, plan in enumerate(plans):
            if at[rank] == len(plan):
                continue
            action, other = plan[at[rank]]
            on = (*at[:rank], at[rank] + 1, *at[rank + 1 :])
            if action == "send" and (rank, at[rank]) not in posted:
                moves.append((on if (rank, at[rank]) in buffered else at, posted | {(rank, at[rank])}, heard))
            for sender in range(len(plans)) if action == "recv" else ():
                mine = sorted(i for r, i in posted if r == sender and plans[r][i][1] == rank)
                mine = mine[heard[rank].count(sender) :]
                if mine and other in (None, sender):
                    freed = [
                        n + (r == sender and (sender, mine[0]) not in buffered) for r, n in enumerate(on)
                    ]
                    now = tuple((*h, sender) if r == rank else h for r, h in enumerate(heard))
                    moves.append((tuple(freed), posted, now))
        pending += moves
        if not moves:
            found.add((heard, at == tuple(map(len, plans))))
    return found


def follow(comm, plans, forbidden):
    heard = ()
    for action, other in plans[comm.rank]:
        if action == "send":
            comm.send(comm.rank, other)
        else:
            heard += (comm.recv() if other is None else comm.recv(source=other),)
    assert forbidden is None or tuple(comm.allgather(heard)) != forbidden


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_the_search_reaches_whatever_brute_force_does(seed):
    dice, ranks = random.Random(seed), 3 + seed % 2
    plans = [[] for _ in range(ranks)]
    for _ in range(5):
        source, target = dice.sample(range(ranks), 2)
        plans[source].append(("send", target))
        plans[target].append(("recv", source if dice.random() < 0.2 else None))
    sends = [(rank, i) for rank, plan in enumerate(plans) for i, step in enumerate(plan) if step[0] == "send"]
    mixtures = (
        {send for send, on in zip(sends, flags, strict=True) if on} for flags in product((0, 1), repeat=5)
    )
    possible = set().union(*(endings(plans, buffered) for buffered in mixtures))

    report = mpi.check(follow, ranks, plans, None, seconds=1000)
    if all(finished for _, finished in possible):
        assert (report.findings, report.exhaustive) == ([], True)
        for heard, _ in possible:
            assert mpi.check(follow, ranks, plans, heard, seconds=1000).findings, heard
    else:
        assert {"deadlock", "unsafe_buffering", "wildcard_race"} & {each.kind for each in report.findings}
