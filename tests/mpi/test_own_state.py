"""What a real process has to itself, a simulated rank has too."""

import datetime
import functools
import json
import logging
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from pycomm import mpi
from pycomm.errors import InputError, RankError
from pycomm.job import Script

FAULTS = Path(__file__).with_name("faults")
CORRECT = {
    name: case
    for name, case in json.loads((FAULTS / "index.json").read_text()).items()
    if case["kind"] == "ok" and name != "ok_thread_level"
}
START = "from mpi4py import MPI\ncomm = MPI.COMM_WORLD\nrank = comm.rank\n"


def printed(text, ranks=2, **options):
    return [out.strip() for out in mpi.run(Script(START + text), ranks, **options).stdout]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes files into a site-packages of the test's own, and moves to an empty folder."""
    site = shutil.copytree(FAULTS / "site-packages", tmp_path / "site-packages")
    monkeypatch.syspath_prepend(site)
    (tmp_path / "run").mkdir()
    monkeypatch.chdir(tmp_path / "run")

    def write(name, text):
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)

    yield write
    for name, module in list(sys.modules.items()):
        if str(site) in str(vars(module).get("__file__")):
            del sys.modules[name]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("py" in name)) for name in CORRECT]
)
def test_a_correct_program_prints_as_on_mpich_and_draws_no_finding(name, install):
    case, path = CORRECT[name], FAULTS / f"{name}.py"
    run = mpi.run(path, case["ranks"])
    assert run.stdout == case.get("stdout", run.stdout)
    shutil.rmtree("results", ignore_errors=True)
    report = mpi.check(path, case["ranks"], runs=20)
    assert run.findings + run.warnings + report.findings + report.warnings == []


def test_a_package_that_uses_mpi_is_whole_on_each_rank(install):
    install("grid/kinds.py", "import enum\nclass Kind(enum.Enum):\n    A = 1")
    install("grid/core.py", "from mpi4py import MPI\nfrom .kinds import Kind\nrank = MPI.COMM_WORLD.rank")
    install("grid/__init__.py", "from .kinds import Kind\nfrom .core import rank\nfrom . import core")
    install("solver.py", "from grid import rank")
    text = "import solver, grid\nprint(solver.rank, comm.bcast(grid.Kind.A) is grid.core.Kind.A)"
    assert printed(text) == printed(text) == ["0 True", "1 True"]


def test_a_shared_module_that_turns_to_mpi_later_keeps_its_variables_apart(install):
    install("lazy.py", "def start():\n global rank\n from mpi4py import MPI\n rank = MPI.COMM_WORLD.rank")
    text = "import lazy\ncomm.Barrier()\nlazy.start()\ncomm.Barrier()\nprint(lazy.rank)"
    assert printed(text) == printed(text) == ["0", "1"]


@pytest.mark.parametrize(
    ("change", "reading"),
    [
        ("os.chdir('..')", "os.getcwd()"),
        ("os.environ['PYCOMM_X'] = 'y'", "os.getenv('PYCOMM_X')"),
        ("del os.environ['PATH']", "os.getenv('PATH')"),
        ("sys.setrecursionlimit(4321)", "sys.getrecursionlimit()"),
        ("warnings.simplefilter('error', BytesWarning)", "list(warnings.filters)"),
        ("import gc; gc.disable()", "__import__('gc').isenabled()"),
        ("logging.disable()", "logging.root.isEnabledFor(50)"),
        ("logging.root.addFilter(bool)", "len(logging.root.filters)"),
        ("logging.setLogRecordFactory(dict)", "logging.getLogRecordFactory()"),
        ("np.seterr(divide='raise')", "np.geterr()"),
        ("np.set_printoptions(precision=2)", "str(np.ones(1) / 3)"),
    ],
)
def test_a_setting_changes_only_on_the_rank_that_changes_it(change, reading):
    space = {}
    exec(imports := "import logging, os, sys, warnings, numpy as np\n", space)
    before = eval(reading, space)
    text = f"was = {reading}\ncomm.Barrier()\nif rank == 1: {change}\ncomm.Barrier()\nprint(was == {reading})"
    assert printed(imports + text, 3) == ["True", "False", "True"]
    assert eval(reading, space) == before


def test_each_rank_has_a_process_id_that_psutil_accepts():
    text = "import os, psutil\nprint(len(set(comm.allgather(os.getpid()))), psutil.Process(os.getpid()).pid)"
    assert printed(text, 3) == [f"3 {os.getpid()}"] * 3


@pytest.mark.parametrize(
    ("clock", "slept"),
    [
        ("datetime.now().timestamp()", 100),
        ("datetime.today().timestamp()", 100),
        ("time.mktime(time.localtime())", 100),
        ("timeit.default_timer()", 100),
        ("time.process_time()", 0),
    ],
)
def test_every_clock_shows_virtual_time(clock, slept):
    text = "import time, timeit\nfrom datetime import datetime\nfrom pycomm.mpi import compute\n"
    text += f"a = {clock}\ntime.sleep(100)\ncompute(7 * rank)\nprint(round({clock} - a))"
    assert printed(text) == [str(slept), str(slept + 7)]
    assert datetime.datetime.now().timestamp() == pytest.approx(time.time(), abs=50)


def test_an_object_is_finalized_on_its_own_rank_while_mpi_still_works():
    text = """
class Grid:
    def __init__(self): self.comm, self.cycle = comm.Dup(), self
    def __del__(self): print(self.comm.allreduce(1), comm.rank); self.comm.Free()
grid = Grid()"""
    assert printed(text) == ["2 0", "2 1"]


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (
            "import threading\nthreading.Thread(target=comm.Barrier).start()",
            "line 5: Calling MPI from another",
        ),
        (
            "import threading\nt = threading.Thread(target=comm.Get_rank); t.start(); t.join()",
            "Calling MPI from another",
        ),
        ("try: MPI.File.Open(comm, 'x')\nexcept Exception: pass", "line 4: MPI.File.Open is not"),
        ("try: MPI.File.Open(comm, 'x')\nexcept Exception: comm.recv()", "line 4: MPI.File.Open is not"),
        ("import asyncio; asyncio.Runner().get_loop()", "event loop is not"),
        ("import os; os.dup2(2, 1)", "os.dup2 onto a standard stream is not"),
        ("MPI._addressof(comm)", "MPI._addressof is not supported"),
    ],
)
def test_a_run_that_met_anything_unsupported_fails(text, what):
    with pytest.raises(RankError, match=what):
        printed(text)
    with pytest.raises(InputError, match=f"Cannot check.*{what}"):
        mpi.check(Script(START + text), 2)


def test_a_program_may_start_mpi_itself():
    start = "import mpi4py\nmpi4py.rc.initialize = False\nfrom mpi4py import MPI\nworld = MPI.COMM_WORLD\n"
    text = "print(MPI.Is_initialized())\nMPI.Init()\nprint(MPI.Is_initialized(), world.allreduce(1))"
    assert mpi.run(Script(start + text), 2).stdout == ["False\nTrue 2\n"] * 2
    for text, cause in [
        ("world.rank", "before MPI.Init"),
        ("MPI.Wtime()", "before MPI.Init"),
        ("MPI.Init(); MPI.Init()", "only once"),
        ("MPI.Init(); MPI.Finalize(); world.size", "after MPI.Finalize"),
    ]:
        with pytest.raises(RankError, match=cause):
            mpi.run(Script(start + text), 2)
    late = "import mpi4py\nmpi4py.rc.initialize = False\nfrom mpi4py import MPI\nprint(MPI.Is_initialized())"
    assert printed(late) == ["True"] * 2


def test_measuring_counts_the_programs_work_and_no_import(install, monkeypatch):
    class Clock:
        now = 0.0

    monkeypatch.setattr("pycomm.mpi.engine.stopwatch._OF_THREAD", lambda: Clock.now)
    monkeypatch.setattr(
        os, "spend", lambda seconds: setattr(Clock, "now", Clock.now + seconds), raising=False
    )
    install("heavy.py", "import os\nos.spend(1000)")
    text = "import os\nos.spend(1)\nimport heavy\nos.spend(2)\ncomm.Barrier()\nos.spend(4 * rank)"
    assert mpi.run(Script(START + text), 2, measure=True).seconds == pytest.approx(7, abs=0.01)


def test_a_small_package_is_each_ranks_own_or_else_draws_a_warning(install, monkeypatch):
    install("notes/__init__.py", "from .store import kept")
    install("notes/store.py", "kept = []")
    text = "import notes\nnotes.kept.append(rank)\ncomm.Barrier()\nprint(notes.store.kept)"
    assert printed(text) == printed(text) == ["[0]", "[1]"]
    monkeypatch.setattr("pycomm.mpi.process.imports.MAX_COPIES", 50)
    (warning,) = mpi.run(Script(START + text), 2).warnings
    assert (warning.kind, warning.line) == ("shared_state", 4)


def test_a_package_may_import_mpi_by_a_call(install):
    install("inner.py", "import importlib\nrank = importlib.import_module('mpi4py.MPI').COMM_WORLD.rank")
    install("outer.py", "from inner import rank")
    assert printed("import outer\nprint(outer.rank)") == ["0", "1"]


@pytest.mark.parametrize(
    ("start", "name"),
    [("import builtins", "builtins"), ("import numpy.linalg as la", "la"), ("from os import path", "path")],
)
def test_what_a_rank_assigns_to_a_shared_module_is_its_own(start, name):
    text = f"{start}\ndef note(): {name}.mine = rank\nnote()\ncomm.Barrier()\nprint({name}.mine)"
    assert printed(text) == ["0", "1"]
    assert printed(f"{start}\nprint(hasattr({name}, 'mine'))") == ["False"] * 2


@pytest.mark.parametrize(
    "text",
    [
        "sys.stdout = io.StringIO(); sys.stdout = sys.__stdout__; print(rank)",
        "sys.stdout = os.fdopen(sys.stdout.fileno(), 'w', 1); print(rank)",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach()); comm.Barrier(); print(rank)",
        "os.write(1, b'%d' % rank)",
        "import weakref; kept = {1}; weakref.finalize(kept, lambda: print(comm.scan(1) - 1))",
    ],
)
def test_output_reaches_its_rank_by_any_way(text):
    assert printed(f"import io, os, sys\n{text}") == ["0", "1"]


def test_a_rank_may_choose_its_pickler():
    text = """import cloudpickle, json
MPI.pickle.__init__(cloudpickle.dumps, cloudpickle.loads, 4)
print(comm.sendrecv(lambda r=rank: r, 1 - rank)(), MPI.pickle.PROTOCOL)
MPI.pickle.__init__(lambda value: json.dumps(value).encode(), json.loads)
print(comm.allreduce((rank,)))"""
    assert printed(text) == ["1 4\n[0, 1]", "0 4\n[0, 1]"]
    assert printed("print(comm.allreduce((rank,)))") == ["(0, 1)"] * 2


def test_a_copy_of_numpys_generator_has_the_state_of_the_rank_that_made_it():
    text = "import numpy as np\nnp.random.seed(rank)\ncomm.Barrier()\n"
    text += "mine = comm.allgather(np.random.mtrand._rand)[rank]\n"
    assert printed(text + "print(mine.rand() == np.random.RandomState(rank).rand())") == ["True"] * 2


def test_a_generator_without_a_seed_follows_the_runs_seed():
    text = "import random\nprint(random.Random().random())"
    assert printed(text) == printed(text) != printed(text, seed=1)


@pytest.mark.slow
def test_a_rank_does_not_change_the_notebooks_backend(monkeypatch):
    import matplotlib

    matplotlib.use("agg")
    assert printed("import matplotlib as m\nm.use('svg')\nprint(m.get_backend())") == ["svg"] * 2
    assert matplotlib.get_backend() == "agg"


@pytest.mark.parametrize(
    ("text", "repeats"),
    [
        ("os.makedirs('a/b')", True),
        ("open('out', 'x').close()", True),
        ("pathlib.Path('out').open('xb').close()", True),
        ("shutil.copytree('../site-packages', 'copy')", True),
        ("os.remove('input')", False),
        ("os.rename('input', 'done')", False),
        ("assert not os.path.exists('out'); open('out', 'w').close()", False),
        ("sqlite3.connect('db').execute('create table t (x)')", False),
    ],
)
def test_check_does_not_blame_a_program_for_its_own_reruns(text, repeats, install):
    Path("input").touch()
    text = f"import os, pathlib, shutil, sqlite3\nif rank == 0: {text}\ncomm.sendrecv(0, 1 - rank)"
    report = mpi.check(Script(START + text), 2)
    assert (report.findings, report.exhaustive) == ([], repeats)
    assert repeats or "Only the first run counts" in report.summary


def test_a_folder_that_two_ranks_make_is_still_a_fault(install):
    (found,) = mpi.check(Script("import os\nos.mkdir('out')"), 2).findings
    assert (found.rank, found.line) == (1, 2) and "FileExistsError" in found.message


def test_an_interrupt_shows_each_ranks_output_and_line_and_no_frame_of_ours(monkeypatch):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(
        os, "press_stop", functools.partial(signal.raise_signal, signal.SIGINT), raising=False
    )
    text = "import os\nprint('at', rank)\nif rank == 0: comm.recv()\nwhile True: os.press_stop()"
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            printed(text)
    finally:
        signal.signal(signal.SIGINT, usual)
    shown = "\n".join(caught.value._render_traceback_())
    assert "rank 0, <cell>, line 6: recv" in shown and "rank 1, <cell>, line 7: running" in shown
    assert shown.endswith("[0] at 0\n[1] at 1") and "pycomm" not in shown


def test_a_plug_in_of_a_shared_library_registers_once(install):
    install("large.py", "names = []\n#" + "-" * 1_000_000)
    install("plug_in.py", "import large\nlarge.names.append('mine')")
    assert printed("import plug_in, large\nprint(large.names)") == ["['mine']"] * 2


def test_seeding_a_generator_that_cannot_be_parted_draws_a_warning(install):
    install("torch.py", "def manual_seed(seed): pass\n#" + "-" * 1_000_000)
    (warning,) = mpi.run(Script("import torch\ntorch.manual_seed(1)"), 2).warnings
    assert (warning.kind, warning.line) == ("shared_state", 2)


def test_the_names_of_logging_levels():
    text = "import logging\nif rank: logging.addLevelName(logging.ERROR, 'OOPS')\ncomm.Barrier()\n"
    assert printed(text + "print(logging.getLevelName(logging.ERROR))") == ["ERROR", "OOPS"]
    assert logging.getLevelName(logging.ERROR) == "ERROR"
