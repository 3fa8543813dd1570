"""Derived datatypes, Info and attributes: against real MPI, and the faults that the checker finds in them."""

import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from pycomm import mpi, real
from pycomm.errors import LimitError, RankError
from pycomm.job import Script


def random_type(MPI, dice, depth):
    """No byte is named twice, so that it can receive."""
    if not depth:
        return dice.choice([MPI.CHAR, MPI.SHORT, MPI.INT, MPI.DOUBLE, MPI.DOUBLE_INT, MPI.C_FLOAT_COMPLEX])
    old = random_type(MPI, dice, depth - 1)
    count, length = dice.randint(1, 3), dice.randint(1, 3)
    lengths = [dice.randint(1, 3), *(dice.randint(0, 3) for _ in range(count - 1))]
    places = dice.sample(range(0, 16, 3), count)
    in_bytes = [place * (old.extent + 2) for place in places]
    sizes = [dice.randint(2, 5) for _ in range(count)]
    starts = [dice.randrange(size) for size in sizes]
    others = [old, *(random_type(MPI, dice, dice.randrange(depth)) for _ in range(count - 1))]
    step, order = (
        3 * max(each.extent + abs(each.lb) for each in others),
        dice.choice([MPI.ORDER_C, MPI.ORDER_F]),
    )
    how = dice.choice([MPI.DISTRIBUTE_BLOCK, MPI.DISTRIBUTE_CYCLIC])
    block = 2 if how == MPI.DISTRIBUTE_CYCLIC else MPI.DISTRIBUTE_DFLT_DARG
    makers = [
        lambda: old.Create_contiguous(count),
        lambda: old.Create_vector(count, length, dice.choice([length, 5, -4])),
        lambda: old.Create_hvector(count, length, length * old.extent + dice.randrange(9)),
        lambda: old.Create_indexed(lengths, places),
        lambda: old.Create_hindexed(lengths, in_bytes),
        lambda: old.Create_indexed_block(length, places),
        lambda: old.Create_hindexed_block(length, in_bytes),
        lambda: old.Create_subarray(
            sizes, [dice.randint(1, n - s) for n, s in zip(sizes, starts, strict=True)], starts, order
        ),
        lambda: old.Create_darray(4, dice.randrange(4), [5, 7], [how] * 2, [block] * 2, [2, 2], order),
        lambda: old.Create_resized(old.lb - dice.randrange(3), old.extent + dice.randint(2, 9)),
        lambda: MPI.Datatype.Create_struct(
            lengths, [2 * step * n + dice.randrange(2) for n in range(count)], others
        ),
        old.Dup,
    ]
    return dice.choice(makers)()


def generated(comm, MPI):
    got, right, left = [], (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
    for seed in range(150):
        dice = random.Random(seed)
        made, count = random_type(MPI, dice, 1 + seed % 3).Commit(), dice.randint(1, 3)
        margin = abs(made.true_lb) + abs(made.true_ub) + count * made.extent
        data = np.random.default_rng([seed, comm.rank]).bytes(2 * margin)
        packed, into, status = bytearray(count * made.size), bytearray(2 * margin), MPI.Status()
        comm.Sendrecv([memoryview(data)[margin:], count, made], right, 0, [packed, MPI.BYTE], left)
        comm.Sendrecv([packed, MPI.BYTE], right, 0, [memoryview(into)[margin:], count, made], left, 0, status)
        facts = made.size, made.Get_extent(), made.Get_true_extent(), made.envelope, made.contents[:3]
        again = pickle.loads(pickle.dumps(made))
        got.append((seed, facts, bytes(packed), bytes(into), status.Get_count(made), again.extent))
    return got


def columns_and_blocks(comm, MPI):
    size, rank, got = comm.size, comm.rank, []
    grid = np.arange(4.0 * size).reshape(4, size) + 100 * rank
    column = MPI.DOUBLE.Create_vector(4, 1, size).Commit()
    narrow, mine = column.Create_resized(0, 8).Commit(), np.zeros(4)
    comm.Sendrecv([grid[0, 1:], 1, column], (rank + 1) % size, 0, [grid[0], 1, column], (rank - 1) % size)
    got.append(grid.tolist())
    comm.Scatter([grid, 1, narrow], mine)
    comm.Allgather(mine + rank, [grid, 1, narrow])
    comm.Gatherv(-mine, [grid, [1] * size, list(range(size))[::-1], narrow], 1)
    comm.Ibcast([grid, 2, narrow], 1).Wait()
    comm.Alltoall(MPI.IN_PLACE, [grid, 1, narrow])
    got += [mine.tolist(), grid.tolist()]
    rows = np.zeros((size, 4))
    types = [MPI.DOUBLE.Create_subarray([4, size], [4, 1], [0, other]).Commit() for other in range(size)]
    comm.Alltoallw([grid, types], [rows, ([4] * size, range(0, 32 * size, 32)), [MPI.DOUBLE] * size])
    status, short = MPI.Status(), np.zeros((4, size))
    comm.Sendrecv(np.ones(3), rank, 0, [short, 1, column], rank, 0, status)
    return got, rows.tolist(), short.tolist(), status.Get_count(column), status.Get_elements(column)


def records(comm, MPI):
    from mpi4py.util import dtlib

    got = []
    for spec in ["f8", "i2,f8", "(2,3)i4", [("id", "u1"), ("at", "f4", 3), ("pair", "i2,c16")]]:
        for align in (False, True):
            dtype = np.dtype(spec, align=align)
            made = dtlib.from_numpy_dtype(dtype).Commit()
            data = bytearray(np.random.default_rng(comm.rank).bytes(3 * dtype.itemsize))
            comm.Bcast([data, made], 1)
            got.append((bytes(data), made.size, made.extent, str(dtlib.to_numpy_dtype(made))))
    for made in (MPI.INT.Create_vector(2, 2, 3), MPI.INT.Create_hindexed([1, 2], [1, 9]), MPI.FLOAT_INT):
        got.append(str(dtlib.to_numpy_dtype(made)))

    def larger(left, right, datatype):
        a, b = (np.frombuffer(side, np.dtype("i1,f8", align=True)) for side in (left, right))
        b[:] = np.where(a["f1"] > b["f1"], a, b)

    best = np.array([(comm.rank, comm.rank % 2), (comm.rank, -comm.rank)], np.dtype("i1,f8", align=True))
    comm.Allreduce(MPI.IN_PLACE, [best, dtlib.from_numpy_dtype(best.dtype).Commit()], MPI.Op.Create(larger))
    return got, best.tolist()


def addresses_and_packing(comm, MPI):
    a, n = np.array([1.5, comm.rank]), np.array([comm.rank + 7], "i")
    places = [MPI.Get_address(a), MPI.Get_address(n)]
    absolute = MPI.Datatype.Create_struct([2, 1], places, [MPI.DOUBLE, MPI.INT]).Commit()
    comm.Bcast([MPI.BOTTOM, 1, absolute], 1)
    got = [a.tolist(), n.tolist()]
    a, n[0] = np.add(a, comm.rank, out=a), comm.rank
    relative = MPI.Datatype.Create_struct([2, 1], [0, places[1] - places[0]], [MPI.DOUBLE, MPI.INT]).Commit()
    comm.Bcast([a, 1, relative], 2)
    packed = MPI.Alloc_mem(MPI.DOUBLE.Pack_size(2, comm) + MPI.INT.Pack_size(1, comm))
    position = MPI.INT.Pack(n * comm.rank, packed, MPI.DOUBLE.Pack(a + comm.rank, packed, 0, comm), comm)
    comm.Bcast([packed, position, MPI.PACKED], 1)
    MPI.INT.Unpack(packed, MPI.DOUBLE.Unpack(packed, 0, a, comm), n, comm)
    return got, position, a.tolist(), n.tolist(), packed[:3].tobytes(), packed[1]


def hints_and_attributes(comm, MPI):
    log = []
    info = MPI.Info.Create({"a": "1"})
    info["b"] = "2"
    keyval = MPI.Comm.Create_keyval(lambda c, k, v: v + 1, lambda c, k, v: log.append((c.size, v)))
    first = comm.Dup(info)
    first.Set_attr(keyval, comm.rank)
    second = first.Dup()
    log += [second.Get_attr(keyval), comm.Get_attr(keyval), first.Split().Get_attr(keyval)]
    first.Set_attr(keyval, 50)
    second.Free()
    first.Free()
    return log, info.items(), comm.bcast(info).items(), info.Get_nthkey(1), bool(MPI.INFO_NULL)


def mistakes(comm, MPI):
    data, alone, got = np.ones(8), MPI.COMM_SELF, []
    pair = MPI.DOUBLE.Create_contiguous(2).Commit()
    for attempt in [
        lambda: alone.Bcast([data, 1, MPI.DOUBLE.Create_contiguous(2)]),
        lambda: alone.Bcast([data, 1, pair.Create_resized(0, 24)]),
        lambda: alone.Bcast([data, pair.Create_resized(0, 24).Commit()]),
        lambda: alone.Allreduce([data, pair], [data.copy(), pair]),
        lambda: alone.Sendrecv(data, 0, 0, [data.copy(), 3, pair]),
        lambda: MPI.DOUBLE.Create_vector(-1, 1, 1),
        lambda: MPI.DOUBLE.Create_indexed([1], [0, 1]),
        lambda: MPI.DOUBLE.Create_indexed([1.0], [0]),
        lambda: MPI.Datatype(MPI.DOUBLE).Free(),
        lambda: MPI.DATATYPE_NULL.Create_contiguous(1),
        lambda: alone.Get_attr(MPI.KEYVAL_INVALID),
        lambda: alone.Create_cart([1.0]),
        lambda: MPI.Info.Create().Delete("key"),
    ]:
        try:
            attempt()
            got.append("accepted")
        except Exception as error:
            got.append((type(error).__name__, getattr(error, "error_class", None)))
    return got


PROGRAMS = [generated, columns_and_blocks, records, addresses_and_packing, hints_and_attributes, mistakes]


def everything():
    from mpi4py import MPI

    return {program.__name__: program(MPI.COMM_WORLD, MPI) for program in PROGRAMS}


@pytest.fixture(scope="module")
def both():
    script = Script(f"{Path(__file__).read_text()}\nresults = everything()", outputs=["results"])
    runs = real.run(script, 3, timeout=600), mpi.run(script, 3, timeout=600)
    assert [finding.kind for finding in runs[1].findings if "leak" not in finding.kind] == []
    return [[values["results"] for values in run.values] for run in runs]


@pytest.mark.mpi
@pytest.mark.slow
@pytest.mark.parametrize("name", [program.__name__ for program in PROGRAMS])
def test_both_give_the_same(both, name):
    for theirs, ours in zip(*both, strict=True):
        for their, our in zip(theirs[name], ours[name], strict=True):
            assert our == their


START = """from mpi4py import MPI
import numpy as np
c, D, a, b = MPI.COMM_WORLD, MPI.DOUBLE, np.ones((4, 4)), np.ones(4)
column, records = D.Create_vector(4, 1, 4).Commit(), np.zeros(3, "f8,i8,f8")
record = MPI.Datatype.Create_struct([1, 1], [0, 8], [D, MPI.INT64_T]).Commit()
"""
PART = "D.Create_subarray({}, [2, 2], [0, 0]).Commit()"


def kinds_found(*lines):
    text = "".join(f"if c.rank == {rank}: {line}\n" for rank, line in enumerate(lines))
    report = mpi.check(Script(f"{START}{text}column.Free(); record.Free()"), len(lines))
    found = [*report.findings, *getattr(report, "warnings", [])]
    return [(each.kind, each.line - 6) for each in found if "leak" not in each.kind]


@pytest.mark.parametrize(
    ("kind", "rank", "lines"),
    [
        ("uncommitted_datatype", 0, ["c.Send([a, 1, D.Create_vector(4, 1, 4)], 1)", "c.Recv(b)"]),
        ("datatype_extent", 0, ["c.Send([records, 3, record], 1)", "c.Recv(bytearray(48))"]),
        ("datatype_extent", 0, [f"c.Send([a, 1, {PART.format('[2, 8]')}], 1)", "c.Recv(b)"]),
        ("datatype_extent", 0, ["c.Send([np.ones((8, 4)), 2, column.Dup()], 1)", "c.Recv(a)"]),
        ("invalid_argument", 0, ["c.Scatter([a, 1, column], b)", "c.Scatter(None, b)"]),
        ("invalid_argument", 0, ["c.Send([MPI.BOTTOM, 1, column], 1)", "c.Recv(b)"]),
        ("invalid_argument", 0, ["D.Create_subarray([4, 4], [2, 2], [3, 0])"]),
        ("invalid_argument", 1, ["c.Send(b, 1)", "c.Recv([a, 1, D.Create_vector(2, 2, 1).Commit()])"]),
        ("invalid_argument", 0, ["c.Gatherv(b, [a, [4, 4], [0, 3], D])", "c.Gatherv(b, None)"]),
        ("type_mismatch", 0, ["c.Send([a.astype('i8'), 1, column], 1)", "c.Recv(b)"]),
        ("type_mismatch", 1, ["c.Send([records, 1, record], 1)", "c.Recv(b)"]),
        ("type_mismatch", 1, ["c.Send([a, 1, column], 1)", "c.Recv(np.ones(4, 'i8'))"]),
        ("truncation", 1, ["c.Send(a, 1)", "c.Recv([a, 1, column])"]),
        ("truncation", 0, ["D.Pack(b, bytearray(8), 0, c)"]),
        ("buffer_aliasing", 0, ["c.Sendrecv([a, 1, column], 0, 0, a[1])"]),
        ("buffer_reuse", 0, ["r = c.Isend([a, 1, column], 1); a[2, 0] = 5; r.Wait()", "c.Recv(b)"]),
    ],
)
def test_a_fault_is_found_on_its_line(kind, rank, lines):
    assert kinds_found(*lines) == [(kind, rank)]


@pytest.mark.parametrize(
    "lines",
    [
        ["c.Sendrecv([a, 1, column], 0, 0, [a[0, 3:], 1, column])"],
        ["r = c.Isend([a, 1, column], 1); a[2, 1] = 5; r.Wait()", "c.Recv(b)"],
        ["c.Send(b, 1)", "r = c.Irecv([a, 1, column]); a[:, 1:] = 5; r.Wait(); assert a[:, 1:].min() == 5"],
        [
            "c.Send([records, 3, record.Create_resized(0, 24).Commit()], 1)",
            "c.Recv([np.zeros(3, 'f8,i8'), record])",
        ],
        [f"c.Send([np.ones((3, 8)), 1, {PART.format('[2, 8]')}], 1)", "c.Recv(b)"],
        [f"c.Send([np.ones((8, 2), order='F'), 1, {PART.format('[2, 8]')}], 1)", "c.Recv(b)"],
        [f"c.Send([a.ravel(), 1, {PART.format('[2, 8]')}], 1)", "c.Recv(b)"],
        ["c.Send(b[:1], 1)", "c.Recv([records, 1, record])"],
        ["c.Gatherv(b, [a, [4, 4], [8, 0], D])", "c.Gatherv(b, None)"],
        ["c.Scatterv([a, [4, 4], [0, 3], D], b)", "c.Scatterv(None, b)"],
    ],
)
def test_a_correct_program_draws_nothing(lines):
    assert kinds_found(*lines) == []


def after_sound_uses(*lines):
    uses = "for _ in range(3): c.Sendrecv([a, 1, column], 0, 0, [a * 0, 1, column])\n"
    return mpi.run(Script(START + uses + "\n".join(lines)), 1, record=False)


@pytest.mark.parametrize(
    ("kind", "sent"),
    [("type_mismatch", "a.astype('i8'), 1"), ("datatype_extent", "np.ones((8, 4)), 2")],
)
def test_a_type_that_was_used_soundly_still_draws_each_warning(kind, sent):
    line = f"c.Sendrecv([{sent}, column], 0, 0, np.ones(8))"
    done = after_sound_uses(line, line)
    assert [each.line for each in [*done.findings, *done.warnings] if each.kind == kind] == [7, 8]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("c.Send([a[:2].copy(), 1, column], 0)", "has only 64"),
        ("a.flags.writeable = False; c.Recv([a, 1, column], 0)", "not writable"),
        ("c.Send([np.ones((4, 8))[:, ::2], 1, column], 0)", "not contiguous"),
        ("column.Free(); c.Send([a, 1, column], 0)", "has been freed"),
    ],
)
def test_a_type_that_was_used_soundly_still_draws_each_error(line, cause):
    with pytest.raises(RankError, match=cause):
        after_sound_uses(line)


def test_a_type_that_is_used_again_reads_each_array_afresh():
    done = after_sound_uses(
        "for k in range(3):",
        "  m = np.arange(16.0).reshape(4, 4) + k",
        "  for part in m, np.asfortranarray(m), m[0, 1:]:",
        "    c.Sendrecv([part, 1, column], 0, 0, b); print(*(b - k).astype(int))",
    )
    assert done.stdout == ["0 4 8 12\n0 1 2 3\n1 5 9 13\n" * 3]


def test_columns_that_were_apart_do_not_excuse_a_later_overlap():
    def program(comm, starts):
        from mpi4py import MPI

        grid, column = np.zeros(12), MPI.DOUBLE.Create_vector(2, 1, 4).Commit()
        for into in starts:
            comm.Sendrecv([grid, 1, column], 0, 0, [grid[into:], 1, column], 0)
        column.Free()

    assert mpi.run(program, 1, (1, 1, 2)).findings == []
    assert [each.kind for each in mpi.run(program, 1, (1, 1, 4)).findings] == ["buffer_aliasing"]


def test_a_message_has_the_size_of_its_type_and_not_the_extent():
    run = mpi.run(Script(f"{START}c.Recv(b) if c.rank else c.Send([a, 1, column], 1)"), 2)
    assert [message.size for message in run.trace.messages] == [32]


def test_only_the_standards_pairs_have_a_value_and_an_index():
    def program(comm):
        from mpi4py import MPI

        types = {code: MPI.Datatype.fromcode(code) for code in "bhilqBHILQfdg"}
        return {v + i for v in types for i in types if MPI.Datatype.Get_value_index(types[v], types[i])}

    assert mpi.run(program, 1).values == [{"hi", "ii", "li", "fi", "di", "gi"}]


def test_what_libraries_decode_differently_is_refused():
    with pytest.raises(RankError, match="32 bits is not supported"):
        mpi.run(Script(f"{START}MPI.BYTE.Create_contiguous(2**31).decode()"), 1)


def test_a_type_of_too_many_pieces_is_refused_at_once():
    with pytest.raises(LimitError, match="separate pieces"):
        mpi.run(Script(f"{START}column.Create_contiguous(10**9)"), 1)
