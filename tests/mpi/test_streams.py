"""Each rank's standard streams, in a run and in the many runs of `check`."""

import io
import sys

import pytest

from pycomm import mpi
from pycomm.errors import RankError
from pycomm.job import Script

DATA = b"12 \xc3\xa9\r\nsecond line\n"
START = "import os, sys\nfrom mpi4py import MPI\ncomm = MPI.COMM_WORLD\n"
# What each gives in a process of its own that is sent DATA.
READINGS = {
    "sys.stdin.read()": "12 é\r\nsecond line\n",
    "sys.stdin.read(1), sys.stdin.readline(2), list(sys.stdin)": ("1", "2 ", ["é\r\n", "second line\n"]),
    "sys.stdin.buffer.read(4), sys.stdin.buffer.read()": (DATA[:4], DATA[4:]),
    "open(0, encoding='utf-8').read()": "12 é\nsecond line\n",
    "open(0, 'r', -1, 'latin-1').readline()": "12 Ã©\n",
    "open('/dev/stdin', 'rb').read()": DATA,
    "os.read(0, 2)": b"12",
    "sys.stdin.reconfigure(encoding='latin-1') or sys.stdin.read(4)": "12 Ã",
}


@pytest.mark.parametrize("source", [lambda: io.BytesIO(DATA), lambda: io.StringIO(DATA.decode())])
@pytest.mark.parametrize("reading", READINGS)
def test_rank_0_reads_the_whole_input_in_every_run(reading, source):
    others = "assert not (sys.stdin.read() or open(0).read() or os.read(0, 9))"
    text = f"{START}if comm.rank: {others}\ncomm.Barrier()\n"
    script = Script(f"{text}if not comm.rank: assert ({reading}) == {READINGS[reading]!r}")
    mpi.run(script, 2, stdin=source())
    report = mpi.check(script, 2, stdin=source())
    assert (report.findings, report.exhaustive) == ([], True) and report.runs > 1


def test_a_fault_that_depends_on_the_input_is_found(cli, tmp_path):
    swap = "for _ in range(comm.bcast(comm.rank or int(open(0).read()))):\n"
    (tmp_path / "p.py").write_text(f"{START}{swap}    comm.send(0, 1 - comm.rank); comm.recv()")
    (found,) = cli("check", "--json", "-n", 2, "p.py", input="3").json["findings"]
    assert found["kind"] == "unsafe_buffering"


def test_each_rank_keeps_its_own_input_from_turn_to_turn():
    def reading(comm):
        if comm.rank == 1:
            sys.stdin = io.StringIO("c\nd\n")
        first = sys.stdin.readline()
        comm.Barrier()
        return first + sys.stdin.readline()

    outer = sys.stdin
    assert mpi.run(reading, 3, stdin=io.StringIO("a\nb\n")).values == ["a\nb\n", "c\nd\n", ""]
    assert sys.stdin is outer


def test_the_streams_have_their_usual_names_and_numbers():
    text = "for each in sys.stdin, sys.stdout, sys.stderr:\n"
    text += "    print(each.name, each.mode, each.fileno(), file=open('/dev/stdout', 'w'))"
    assert mpi.run(Script(START + text), 2).stdout == ["<stdin> r 0\n<stdout> w 1\n<stderr> w 2\n"] * 2


def test_a_rank_that_asks_for_input_is_told_who_has_it():
    with pytest.raises(RankError, match=r"Rank 1 raised EOFError.*Only rank 0"):
        mpi.run(Script("input()"), 2, stdin=io.StringIO("3\n"))
