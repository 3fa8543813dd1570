"""The same programs on the simulator and on real MPI. One launch runs them all, since launching is slow."""

import array
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from pycomm import mpi, real
from pycomm.job import Script

pytestmark = pytest.mark.mpi


def sends_in_every_mode(comm, MPI):
    right, left, got = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size, []
    MPI.Attach_buffer(bytearray(100_000))
    for name in ["Send", "Bsend", "Ssend", "Rsend", "Isend", "Ibsend", "Issend", "Irsend"]:
        for length in (0, 3, 5000):
            into, status = np.full(length + 1, -1.0), MPI.Status()
            receiving = comm.Irecv(into, left)
            comm.Barrier()
            if sending := getattr(comm, name)(np.arange(length) + comm.rank / 2, right, len(name)):
                sending.Wait()
            receiving.Wait(status)
            got.append((into.sum(), status.source, status.tag, status.Get_count(MPI.DOUBLE), status.count))
    for name in ["send", "bsend", "ssend", "isend", "ibsend", "issend"]:
        receiving, status = comm.irecv(source=left), MPI.Status()
        if sending := getattr(comm, name)({name: [comm.rank, np.arange(3).tolist()]}, right):
            sending.wait()
        got.append((receiving.wait(status), status.Get_count()))
    return got, len(MPI.Detach_buffer())


def buffer_forms(comm, MPI):
    data, got = np.arange(6, dtype="i") + comm.rank, []
    forms = [
        *(data, data.reshape(2, 3).T, data.tobytes(), bytearray(data), array.array("i", data.tolist())),
        *(
            [data, MPI.INT],
            (data, "i"),
            [data, 2],
            [data, 2, MPI.INT],
            [data, (2, 3), "i"],
            [data, 1, 4, "i"],
        ),
        *([data, MPI.INT32_T], [data.astype("l"), 2, MPI.LONG_LONG], [data[:3].astype("q"), MPI.INT64_T]),
        *([data, MPI.BYTE], [None, 0, MPI.INT], np.int32(7), np.array(9, "i"), memoryview(data)),
    ]
    for form in forms:
        into, status = bytearray(30), MPI.Status()
        comm.Sendrecv(form, comm.rank, 1, [into, MPI.BYTE], comm.rank, 1, status)
        got.append((bytes(into), status.Get_count(MPI.INT), status.Get_count(MPI.DOUBLE)))
    return got


def probes_and_requests(comm, MPI):
    right, left, status = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size, MPI.Status()
    sent = [comm.isend("x" * tag, right, tag) for tag in (5, 3, 5)]
    comm.Probe(left, 3, status)
    got = [status.count, comm.iprobe(left, 9), comm.recv(source=left), comm.recv(source=left, tag=5)]
    while not comm.Iprobe(left, MPI.ANY_TAG, status):
        pass
    got += [status.tag, comm.recv(source=left), MPI.Request.waitall(sent), [bool(each) for each in sent]]
    got += [MPI.Request.Waitany(sent), MPI.Request.testany(sent), MPI.Request.waitsome(sent)]
    unwanted = comm.irecv(source=left, tag=77)
    got.append(unwanted.test())
    unwanted.Cancel()
    got += [unwanted.wait(status), status.Is_cancelled()]
    got += [comm.recv(source=MPI.PROC_NULL, status=status), status.source == MPI.PROC_NULL, status.count]

    mine, theirs = np.zeros(2), np.zeros(2)
    pair = [comm.Send_init(mine, right, 1), comm.Recv_init(theirs, left, 1)]
    for lap in range(3):
        mine[:] = lap, comm.rank
        MPI.Prequest.Startall(pair)
        while not MPI.Request.Testall(pair):
            pass
        comm.Sendrecv_replace(theirs, left, 2, right, 2)
        got.append((theirs.tolist(), bool(pair[0])))
    for each in pair:
        each.Free()
    return got


def collectives_on_buffers(comm, MPI):
    size, rank, root, got = comm.size, comm.rank, comm.size - 1, []
    mine, counts = np.arange(2 * size) * (rank + 1), [n % 3 for n in range(size)]
    gaps = [3 * (size - 1 - n) for n in range(size)]

    def note(call, sent, length, *more, form=lambda into: into):
        into = np.arange(length) - 100 * rank
        if request := getattr(comm, call)(sent, form(into), *more):
            request.Wait()
        got.append((call, into.tolist()))

    for sent in (mine, MPI.IN_PLACE):
        for call in ("Alltoall", "Allreduce", "Iallreduce", "Scan"):
            note(call, sent, 2 * size)
        note("Reduce", sent if rank == root else mine, 2 * size, MPI.MAX, root)
    for sent in (mine[:2], MPI.IN_PLACE):
        note("Allgather", sent, 2 * size)
        note("Gather", sent if rank == root else mine[:2], 2 * size, root)
    note("Scatter", mine, 2, root)
    note("Reduce_scatter_block", mine, 2)
    note("Reduce_scatter", mine[: sum(counts)], counts[rank], counts)
    note("Reduce_scatter", mine[: sum(counts)], counts[rank])
    note("Gatherv", mine[: counts[rank]], 3 * size, root, form=lambda into: [into, (counts, gaps), MPI.LONG])
    note("Allgatherv", mine[: counts[rank]], 3 * size, form=lambda into: [into, counts])
    note("Scatterv", [np.arange(3 * size), counts, gaps, MPI.LONG], counts[rank], root)
    note("Alltoallv", [mine, counts], 3 * size, form=lambda into: [into, ([counts[rank]] * size, gaps)])
    note("Exscan", mine, 2 * size)
    if rank == 0:
        got.pop()  # the standard leaves it undefined
    MPI.Request.Waitall([comm.Ibcast(mine, root), comm.Ibarrier()])
    return got, mine.tolist()


def reductions(comm, MPI):
    def multiply(left, right, datatype):
        a, b = (np.frombuffer(side, np.int64).reshape(2, 2) for side in (left, right))
        b[:] = a @ b

    rank, got = comm.rank, []
    ordered = MPI.Op.Create(multiply, commute=False)
    names = ["SUM", "PROD", "MAX", "MIN", "LAND", "LOR", "LXOR", "BAND", "BOR", "BXOR"]
    for op in [*(getattr(MPI, name) for name in names), ordered]:
        mine, results = np.array([rank, 1, rank % 2, 6 - rank]), np.zeros((3, 4), np.int64)
        comm.Allreduce(mine, results[0], op)
        comm.Reduce(mine, results[1], op, comm.size // 2)
        comm.Scan(mine, results[2], op)
        got.append(results.tolist())
    ordered.Free()
    for name in names:
        got.append(comm.allreduce(rank + 1, getattr(MPI, name)))
    for op in (MPI.MINLOC, MPI.MAXLOC):
        pair = np.array([(rank % 2, rank)], np.dtype("d,i", align=True))
        comm.Allreduce(MPI.IN_PLACE, [pair, MPI.DOUBLE_INT], op)
        got += [pair.tolist(), comm.allreduce((rank % 2, rank), op)]
    rough, total = np.array([0.1 * 10.0 ** (rank * 7 % 5) + 1 / 3]), np.zeros(1)
    comm.Allreduce(rough, total)  # equal to the last bit only if the order of additions is
    part = np.zeros(1)
    comm.Reduce_scatter_block(np.full(comm.size, [1e16, 1.0, -1e16, 1.0][rank % 4]), part)
    return got, total[0], part[0], comm.allreduce(rough[0]), comm.scan(rough[0])


def collectives_on_objects(comm, MPI):
    rank, root = comm.rank, comm.size - 1

    def bracket(left, right):
        return f"({left} {right})"

    return [
        comm.bcast({"from": rank}, root),
        comm.gather([rank] * rank, root),
        comm.scatter(range(comm.size), root),
        comm.allgather(None if rank else "first"),
        comm.alltoall([(rank, other) for other in range(comm.size)]),
        comm.reduce(rank, bracket, root),
        *(call(rank, bracket) for call in (comm.allreduce, comm.scan, comm.exscan)),
    ]


def communicators(comm, MPI):
    halves, group = comm.Split(comm.rank % 2, -comm.rank), comm.Get_group()
    ends = MPI.Group.Union(group.Incl([comm.size - 1]), group.Range_incl([(0, comm.size - 1, 2)]))
    got = [halves.allgather(comm.rank), ends.Translate_ranks(None, group), ends.rank, group.Excl([0]).size]
    for made in (comm.Create(ends), comm.Create_group(ends), comm.Split(MPI.UNDEFINED), comm.Dup()):
        got.append(made != MPI.COMM_NULL and (made.allgather(comm.rank), made.Compare(comm)))
    cart = MPI.Intracomm.Create_cart(comm, MPI.Compute_dims(comm.size, 2), periods=[True, False])
    row = cart.Sub([False, True])
    got += [cart.Get_topo(), cart.Shift(0, 1), cart.Shift(1, -1), cart.Get_cart_rank([-1, 0]), row.dims]
    got += [row.allgather(cart.Get_coords(cart.rank)), type(cart.Dup()).__name__, MPI.COMM_SELF.allreduce(3)]
    got += [[MPI.Compute_dims(n, d) for n in range(1, 130) for d in (2, 3)], MPI.Compute_dims(24, [0, 3, 0])]
    return got, MPI.Get_processor_name(), comm.name, comm.Get_attr(MPI.TAG_UB), pickle.dumps(MPI.SUM)


def subclasses(comm, MPI):
    class Own(MPI.Intracomm):
        pass

    own = Own(comm)
    made = own.Dup(), own.Split(), own.Create(comm.group), own.Create_group(comm.group), MPI.Comm(own).Split()
    return [(type(each).__name__, each.Free()) for each in made]


def mistakes(comm, MPI):
    data, alone, got = np.ones(4), MPI.COMM_SELF, []
    for attempt in [
        lambda: comm.send(1, comm.size),
        lambda: comm.send(1, 0, -5),
        lambda: comm.bcast(1, -7),
        lambda: comm.Send(data[::2], 0),
        lambda: comm.Send([1, 2, 3], 0),
        lambda: comm.Send(5, 0),
        lambda: comm.Recv(b"read-only", 0),
        lambda: comm.Send([bytes(5), MPI.INT], 0),
        lambda: comm.Bsend(data, 0),
        lambda: alone.Allreduce(data, data),
        lambda: alone.Allreduce(data, np.ones(3)),
        lambda: alone.Allreduce(data, np.ones(4), MPI.BAND),
        lambda: alone.scatter([1, 2]),
        lambda: alone.Sendrecv(data, 0, 0, np.ones(3)),
        lambda: alone.Create_cart([2]),
        lambda: MPI.COMM_NULL.Get_rank(),
    ]:
        with pytest.raises(Exception) as caught:
            attempt()
        got.append((caught.type.__name__, getattr(caught.value, "error_class", None)))
    return got


def generated(comm, MPI, seed):
    """Random messages and collectives. All ranks follow one global order, so it cannot deadlock."""
    dice, got, pending = random.Random(seed), [], []
    comms = [comm, comm.Dup()]
    for number in range(25):
        on, tag, length = dice.choice(comms), dice.randrange(3), dice.choice([0, 1, 50, 3000])
        source, target = dice.sample(range(comm.size), 2)
        send, receive = dice.choice(["Send", "Ssend", "Isend", "Issend"]), dice.choice(["Recv", "Irecv"])
        wanted, collective = dice.choice([tag, MPI.ANY_TAG]), dice.choice(["allgather", "scan", *[None] * 8])
        if collective:
            got.append(getattr(on, collective)(number * comm.rank))
        elif comm.rank == source:
            pending.append(getattr(on, send)(np.full(length, number), target, tag))
        elif comm.rank == target:
            got.append(np.zeros(3000, int))
            pending.append(getattr(on, receive)(got[-1], source, wanted))
    statuses = []
    MPI.Request.Waitall([each for each in pending if each], statuses)
    comms[1].Free()
    return [int(each.sum()) if isinstance(each, np.ndarray) else each for each in got], len(statuses)


PROGRAMS = [
    sends_in_every_mode,
    buffer_forms,
    probes_and_requests,
    collectives_on_buffers,
    reductions,
    collectives_on_objects,
    communicators,
    subclasses,
    mistakes,
]


def everything():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    results = {program.__name__: program(comm, MPI) for program in PROGRAMS}
    return results | {"generated": [generated(comm, MPI, seed) for seed in range(12)]}


@pytest.fixture(scope="module", params=[3, 4])
def both(request):
    script = Script(f"{Path(__file__).read_text()}\nresults = everything()", outputs=["results"])
    runs = real.run(script, request.param, timeout=600), mpi.run(script, request.param, timeout=600)
    return [[values["results"] for values in run.values] for run in runs]


@pytest.mark.parametrize("name", [*(program.__name__ for program in PROGRAMS), "generated"])
def test_both_give_the_same(both, name):
    for theirs, ours in zip(*both, strict=True):
        assert ours[name] == theirs[name]
