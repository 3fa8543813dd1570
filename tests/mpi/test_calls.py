import contextlib
import inspect
import linecache

import numpy as np
import pytest

from pycomm import mpi, real
from pycomm.job import Script
from pycomm.mpi.api import MPI as simulated
from pycomm.mpi.engine.calls import _names


def test_a_revocation_reaches_a_rank_that_waits_in_it():
    def revoking(comm):
        from mpi4py import MPI

        if comm.rank == 0:
            mpi.compute(1)
            return comm.Revoke()
        with pytest.raises(MPI.Exception) as caught:
            comm.recv(source=0)
        return caught.value.Get_error_class() == MPI.ERR_REVOKED

    assert mpi.run(revoking, 2).values[1]


@pytest.mark.parametrize(
    "call",
    [
        *("send(1)", "Send(b'')", "recv(src=0)", "Recv()", "isend(1)", "Irecv()", "bcast()"),
        *(
            "send(1, 0, dest=0)",
            "send(1, 0, 0, 0)",
            "send(buf=1, dest=0)",
            "Probe(_1=0)",
            "Bcast(b'', rot=0)",
        ),
    ],
)
def test_a_call_with_the_wrong_arguments_is_reported_like_any_other(call):
    (found,) = mpi.check(Script(f"from mpi4py import MPI\nMPI.COMM_WORLD.{call}"), 1).findings
    assert (found.kind, found.line) == ("invalid_argument", 2)
    name = found.message.removeprefix("Rank 0 raised TypeError: ").split("(")[0]
    assert name.removeprefix("Comm.") == call.split("(")[0]


def test_the_programs_own_send_is_not_taken_for_it():
    (found,) = mpi.check(Script("def send(x): pass\nsend()"), 1).findings
    assert found.kind == "rank_exception"


def test_a_variable_with_the_name_of_the_call_does_not_hide_it():
    (found,) = mpi.check(Script("from mpi4py import MPI\nsend = [1]\nMPI.COMM_WORLD.send(send)"), 1).findings
    assert found.kind == "invalid_argument"


@pytest.mark.mpi
def test_every_call_has_the_parameters_of_mpi4pys():
    def parameters(comm):
        from mpi4py import MPI

        found = {}
        for cls in MPI.Cartcomm, MPI.Win, MPI.Prequest, MPI.Message:
            for name in dir(cls):
                with contextlib.suppress(TypeError, ValueError):
                    listed = inspect.signature(getattr(cls, name)).parameters.values()
                    named = [each for each in listed if each.name not in ("self", "member")]
                    found[cls.__name__, name] = [(each.name, each.default is each.empty) for each in named]
        return found

    ours, theirs = mpi.run(parameters, 1).values[0], real.run(parameters, 1).values[0]
    refusal = [("args", True), ("kwargs", True)]
    calls = [key for key in ours if key in theirs and key[1] in _names and ours[key] != refusal]
    assert len(calls) > 100
    assert {key: ours[key] for key in calls} == {key: theirs[key] for key in calls}


def test_a_debugger_finds_the_lines_of_a_calls_wrapper():
    code = simulated.Comm.Send.__code__
    assert linecache.getline(code.co_filename, code.co_firstlineno).strip().startswith("def wrapper(")


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("comm.send(1, dest=comm.Get_rank)", "Get_rank()"),
        ("comm.send(1, 0); comm.recv(0)", "write source="),
        ("comm.Sendrecv(a, 0, a.copy(), 0)", "write recvbuf="),
        ("comm.Bcast([1, 2, 3])", "not a list"),
        ("comm.AllReduce(a, a)", "name is Allreduce."),
        ("MPI.COM_WORLD", "name is COMM_WORLD."),
        ("comm.Allreduce(a, a + 1, MPI.Op.Create(lambda x, y, _: np.frombuffer(x) + 1))", "second buffer"),
    ],
)
@pytest.mark.filterwarnings("ignore:the .buf. argument")
def test_a_common_slip_is_named(slip, advice):
    text = f"import numpy as np\nfrom mpi4py import MPI\ncomm, a = MPI.COMM_WORLD, np.ones(2)\n{slip}"
    found = mpi.check(Script(text), 2).findings[0]
    assert found.line == 4 and advice in found.message


def test_an_op_may_return_the_buffer_that_it_has_left_as_it_was():
    def larger(x, y, _):
        return np.maximum(np.frombuffer(x), np.frombuffer(y), out=np.frombuffer(y))

    def program(comm):
        from mpi4py import MPI

        op = MPI.Op.Create(larger)
        comm.Allreduce(np.full(2, float(comm.rank)), np.zeros(2), op)
        op.Free()

    assert mpi.check(program, 3).findings == []
