"""What a job's code can and cannot reach, under the kernel and under the audit hook alone."""

import json
import os
import py_compile
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap

import pytest

from foldseal.errors import FoldsealError
from foldseal.execution import landlock
from foldseal.execution.child import KilledError, in_child
from foldseal.execution.fence import Fence, Zone
from tests.project import TABLE, Project, edit_in_disguise

STUDY = TABLE | {"split": {"test": ["f0", "f1"], "by": "firm"}}
TRAIN = "fits/main/fold-0/seed-0/train"

with_landlock = pytest.mark.skipif(not landlock.version(), reason="this kernel has no Landlock")


@pytest.fixture(params=[pytest.param("landlock", marks=with_landlock), "hook"])
def fence(request, monkeypatch):
    if request.param == "hook":
        monkeypatch.setenv(landlock.SWITCH, "off")
    return request.param


def doing(folder, code, **options):
    """A study whose hook imports a module that begins, on its line 3, with `code`."""
    project = Project.create(folder, STUDY)
    preamble = "import os, pathlib, subprocess, sys\nSLACK = 0\n"
    (folder / "my_limits.py").write_text(preamble + textwrap.dedent(code).strip() + "\n")
    (folder / "notes.txt").write_text("undeclared")
    project.change(options=options)
    return project


def swallowed(statement):
    return f"try: {statement}\nexcept Exception: pass"


def log(project):
    return max((project.results / "attempts" / TRAIN).glob("*/log.txt")).read_text()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("open('firms.csv')", "opened .*firms.csv, which belongs to the study's source"),
        ("open('results/tiny/dataset/dataset.h5')", "dataset.h5, which belongs to the results"),
        ("os.listdir('.foldseal/objects')", "listed .*objects, which belongs to the results or the store"),
        ("pathlib.Path(__file__).with_name('notes.txt').read_text()", "notes.txt, .* under options.inputs"),
        ("subprocess.run('cat firms.csv', shell=True)", "firms.csv, which belongs to the study's source"),
        ("open('firms.csv', 'w')", "would change .*firms.csv, but a job may write only"),
        ("import runpy; runpy.run_path('notes.txt')", "notes.txt, .* under options.inputs"),
        ("os.remove('notes.txt')", "would change .*notes.txt"),
    ],
)
def test_a_trespass_fails_the_job_though_its_code_swallows_the_error(tmp_path, fence, statement, message):
    project = doing(tmp_path, swallowed(statement))
    with pytest.raises(RuntimeError, match=f"my_limits.py, line 3 .*{message}"):
        project.quickly()
    assert (tmp_path / "notes.txt").exists()
    assert (tmp_path / "firms.csv").read_text()
    assert not (project.results / f"{TRAIN}.receipt.json").exists()


def test_a_data_loaders_worker_is_held_too(tmp_path, fence):
    code = """
        import torch
        class Rows(torch.utils.data.Dataset):
            def __len__(self): return 1
            def __getitem__(self, index):
                try: return torch.tensor(len(open(os.environ["FILE"]).read()))
                except OSError: return torch.tensor(0)
        print("read", *torch.utils.data.DataLoader(Rows(), num_workers=1, multiprocessing_context="fork"))
    """
    project = doing(tmp_path, code, inputs=["notes.txt"], environment={"FILE": "notes.txt"})
    assert "read tensor([10])" in log(project.quickly())
    project.change(options={"environment": {"FILE": "firms.csv"}})
    with pytest.raises(RuntimeError, match=r"line 7 opened .*firms.csv"):
        project.quickly()


@with_landlock
@pytest.mark.parametrize(
    "statement",
    [
        "import h5py; h5py.File('results/tiny/dataset/dataset.h5')",
        "import pyarrow.parquet as pq; pq.ParquetFile('results/tiny/dataset/folds.parquet')",
        "raise OSError(subprocess.getoutput('cat firms.*'))",
    ],
)
def test_the_kernel_stops_what_the_hook_cannot_see(tmp_path, statement):
    with pytest.raises(RuntimeError, match=r"(?s)Permission denied.*what options.inputs declares"):
        doing(tmp_path, statement).quickly()


def test_an_interpreter_that_the_job_starts_is_watched_too(tmp_path, fence):
    program = "try: open('firms' + '.csv')\nexcept OSError: pass"
    with pytest.raises(RuntimeError, match=r"opened .*firms.csv, which belongs to the study's source"):
        doing(tmp_path, f"subprocess.run([sys.executable, '-c', {program!r}], check=True)").quickly()


def test_spawned_workers_run_the_keyed_modules_and_leave_no_bytecode(tmp_path, fence):
    code = """
        import joblib, task
        print("got", joblib.Parallel(2)(joblib.delayed(task.double)(n) for n in (1, 2)))
    """
    project = doing(tmp_path, code)
    (tmp_path / "task.py").write_text("def double(n): return 3 * n")
    py_compile.compile(tmp_path / "task.py")
    edit_in_disguise(tmp_path / "task.py", b"3", b"2")
    assert "got [2, 4]" in log(project.quickly())


def test_the_users_compiled_kernels_are_not_kept_from_job_to_job(tmp_path):
    code = """
        import numba
        GAIN = float(os.environ["GAIN"])
        @numba.njit(cache=True)
        def gain(): return GAIN
        print("gain", gain())
    """
    project = doing(tmp_path, code, environment={"GAIN": "1"}).quickly()
    project.change(options={"environment": {"GAIN": "100"}})
    assert "gain 100" in log(project.quickly())


@with_landlock
def test_shared_memory_is_no_way_around(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as staged:
        source = shutil.copy(doing(tmp_path, "").folder / "firms.csv", staged)
        with pytest.raises(RuntimeError, match=r"firms.csv, which this job has not declared"):
            doing(tmp_path, f"open({source!r})").quickly()
        project = doing(tmp_path, f"import pyarrow.csv; pyarrow.csv.read_csv({source!r})")
        project.change(source={"path": source})
        with pytest.raises(RuntimeError, match="Permission denied"):
            project.quickly()


def test_a_variable_that_is_not_declared_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GAIN", "5")
    with pytest.raises(RuntimeError, match=r"variable GAIN unless options.environment declares it"):
        doing(tmp_path, "os.environ['GAIN']").quickly()


def test_a_probe_elsewhere_finds_nothing_and_fails_nothing(tmp_path, fence, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / ".toolrc").write_text("stale")
    monkeypatch.setenv("HOME", str(home))
    code = f"""
        print("exists", pathlib.Path("~/.toolrc").expanduser().exists())
        for name in (os.path.expanduser("~/.toolrc"), {str(home / ".toolrc")!r}, "absent.txt"):
            try: print(open(name).read())
            except FileNotFoundError: print("none")
    """
    assert "exists False\nnone\nnone\nnone\n" in log(doing(tmp_path / "study", code).quickly())


def test_it_writes_in_its_attempt_and_its_temporary_folder(tmp_path, fence):
    code = """
        import tempfile
        with tempfile.TemporaryDirectory() as folder:
            os.mkdir(f"{folder}/results")
            pathlib.Path(folder, "results/notes.txt").write_text("mine")
        pathlib.Path(os.environ["FOLDSEAL_ATTEMPT"], "mine.txt").write_text(tempfile.gettempdir())
    """
    (written,) = doing(tmp_path, code).quickly().results.glob(f"attempts/{TRAIN}/*/mine.txt")
    assert not os.path.exists(written.read_text())  # noqa: PTH110


def test_it_makes_no_connection(tmp_path, fence):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()!r})"
        with pytest.raises(RuntimeError, match=r"line 3 called 127.0.0.1, but a job has no network"):
            doing(tmp_path, connect).quickly()
        if landlock.version() >= 4:
            unwatched = f"[sys.executable, '-S', '-c', {connect!r}]"
            child = f"print(subprocess.run({unwatched}, capture_output=True).stderr)"
            assert "Permission denied" in log(doing(tmp_path, child).quickly())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_environment_is_fixed_but_for_what_is_declared_or_places_the_job(tmp_path, monkeypatch):
    code = "print([os.environ.get(name) for name in ('GAIN', 'BIAS', 'CUDA_VISIBLE_DEVICES', 'TZ')])"
    for name, value in {"GAIN": "9", "BIAS": "9", "CUDA_VISIBLE_DEVICES": "3", "TZ": "Asia/Tokyo"}.items():
        monkeypatch.setenv(name, value)
    project = doing(tmp_path, code, environment={"GAIN": 5}).quickly()
    assert "['5', None, '3', 'UTC']" in log(project)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4")
    assert not project.rerun().computed
    project.change(options={"environment": {"GAIN": "6"}})
    assert TRAIN in project.rerun().computed


@with_landlock
def test_the_digest_is_the_same_without_landlock_and_the_record_says_which_held(tmp_path, monkeypatch):
    held = Project.create(tmp_path / "kernel", STUDY).quickly()
    monkeypatch.setenv(landlock.SWITCH, "off")
    hooked = Project.create(tmp_path / "hook", STUDY).quickly()
    assert hooked.digest == held.digest
    for project, fence, words in ((held, "landlock", "Landlock held"), (hooked, "hook", "audit hook alone")):
        records = project.results.glob("attempts/**/attempt.json")
        assert {json.loads(path.read_text())["fence"] for path in records} == {fence}
        assert words in project.foldseal("status", "study.yaml").output


@with_landlock
def test_a_study_within_a_system_folder_is_carved_out_of_it(tmp_path):
    names = ["usr/lib/library", "usr/src/other", "usr/src/app/data", "usr/src/app/venv/module", "outside"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    zones = {"usr": Zone.READ, "usr/src/app": Zone.STUDY, "usr/src/app/venv": Zone.READ}
    fence = Fence({str(tmp_path / name): zone for name, zone in zones.items()})

    def readable():
        fence.enforce(landlock.version())
        found = []
        for name in names:
            try:
                found.append((tmp_path / name).read_text() == "")
            except PermissionError:
                found.append(False)
        return found

    expected = [True, True, False, True, False]
    assert in_child(readable) == [fence.lets_read(str(tmp_path / name)) for name in names] == expected


@pytest.mark.parametrize(
    ("work", "error", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), KilledError, None),
        (lambda: os.kill(os.getpid(), signal.SIGUSR1), FoldsealError, "died of SIGUSR1"),
        (lambda: os._exit(0), FoldsealError, "exited with 0 before it had finished"),
        (lambda: sys.exit(0), FoldsealError, "SystemExit: 0"),
    ],
)
def test_a_process_that_ends_early_is_no_success(work, error, message):
    with pytest.raises(error, match=message):
        in_child(work)


def test_a_library_without_bytecode_is_compiled_once(tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    (site / "plain.py").write_text("")
    (site / "plain-1.0.dist-info").mkdir()
    (site / "plain-1.0.dist-info/METADATA").write_text("Name: plain\nVersion: 1.0\n")
    project = doing(tmp_path / "study", "import plain")
    command = [sys.executable, "-m", "foldseal", "run", "study.yaml", "--smoke"]
    subprocess.run(command, cwd=project.folder, env=os.environ | {"PYTHONPATH": _with(site)}, check=True)
    assert list(site.glob("__pycache__/plain.*.pyc"))


def _with(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
