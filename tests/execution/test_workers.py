"""A job that is forked from a server is the job that a fresh process would run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, closing

import psutil
import pytest

from foldseal.errors import FoldsealError
from foldseal.execution import workers
from foldseal.execution.stocks import stocks_of
from foldseal.planning.wiring import wire
from foldseal.study.file import load_study
from tests.project import BIN, TABLE, Project

LIBRARY = """\
import os, random

DRAWN, FOLDER = random.random(), os.getcwd()
IMPORTED_BY = os.getpid()
GAIN = os.getenv("GAIN")
os.environ["SET_BY_LIBRARY"] = "yes"
"""

PARTICULAR = {
    "homely": "HOME = os.path.expanduser('~')",
    "reading": "FILE = open(__file__)",
    "threaded": "import threading, time; threading.Thread(target=time.sleep, args=[9], daemon=True).start()",
    "prying": "import contextlib\nwith contextlib.suppress(OSError): SEEN = open({outside!r}).read()",
}

WITNESS = """\
{opening}
import {library} as library

import json, os, random, sys, torch

JOBS = []
DRAWN = random.random()


def witness():
    JOBS.append(1)
    seen = {{
        "preloaded": library.IMPORTED_BY != os.getpid(),
        "gain": library.GAIN,
        "set": os.environ["SET_BY_LIBRARY"],
        "jobs": len(JOBS),
        "drawn": [library.DRAWN, DRAWN, random.random()],
        "folder": library.FOLDER,
        "threads": [torch.get_num_threads(), os.environ["OMP_NUM_THREADS"]],
        "own_home": getattr(library, "HOME", os.environ["HOME"]) == os.environ["HOME"],
        "seen": getattr(library, "SEEN", None),
        "open": [os.path.realpath(f"/proc/self/fd/{{number}}") for number in os.listdir("/proc/self/fd")],
    }}
    with open(os.environ["FOLDSEAL_ATTEMPT"] + "/seen.json", "w") as file:
        json.dump(seen, file)
    return lambda learner, history: None
"""


@pytest.fixture(scope="module")
def witnessed(tmp_path_factory):
    """A run whose arms each import an installed library, and say what they found."""
    base = tmp_path_factory.mktemp("witnessed")
    project = Project.create(base / "study", TABLE | {"split": {"folds": 2, "by": "firm"}})
    (outside := base / "outside.txt").write_text("undeclared")
    arms = {name: (name, "", {}) for name in ("plain", *PARTICULAR)}
    arms["gained"] = ("plain", "", {"environment": {"GAIN": "5"}, "threads": 2})
    arms["late"] = ("plain", "import os\nos.environ['GAIN'] = '7'", {})
    for name in ("plain", *PARTICULAR):
        (record := base / f"site-packages/{name}-1.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (record.parent / f"{name}.py").write_text(
            LIBRARY + PARTICULAR.get(name, "").format(outside=str(outside))
        )
    for arm, (library, opening, _) in arms.items():
        (project.folder / f"of_{arm}.py").write_text(WITNESS.format(opening=opening, library=library))
    project.change(
        arms={arm: {"hooks": [{"use": f"of_{arm}:witness"}]} | own[2] for arm, own in arms.items()}
    )
    project.environment["PYTHONPATH"] = str(base / "site-packages")
    project.run = project.foldseal("run", "study.yaml", "--cores", "2")
    return project


def seen_by(project, arm):
    return [
        json.loads(path.read_text()) for path in project.results.glob(f"attempts/fits/{arm}/**/seen.json")
    ]


def test_a_library_is_imported_once_and_the_users_module_for_each_job(witnessed):
    first, second = seen_by(witnessed, "plain")
    for seen in (first, second):
        assert (seen["preloaded"], seen["jobs"], seen["set"]) == (True, 1, "yes")
        assert (seen["gain"], seen["threads"]) == (None, [1, "1"])


def test_each_environment_has_a_server_of_its_own(witnessed):
    seen, _ = seen_by(witnessed, "gained")
    assert (seen["preloaded"], seen["gain"], seen["threads"]) == (True, "5", [2, "2"])


def test_a_line_of_the_users_before_an_import_still_comes_first(witnessed):
    seen, _ = seen_by(witnessed, "late")
    assert (seen["preloaded"], seen["gain"]) == (False, "7")


@pytest.mark.parametrize("arm", PARTICULAR)
def test_a_library_that_would_differ_is_imported_by_each_job(witnessed, arm):
    seen, _ = seen_by(witnessed, arm)
    assert (seen["preloaded"], seen["own_home"], seen["seen"]) == (False, True, None)


def test_a_fit_holds_neither_the_admitted_data_nor_a_socket(witnessed):
    files = seen_by(witnessed, "plain")[0]["open"]
    assert any(file.endswith("log.txt") for file in files)
    assert not [file for file in files if "dataset.h5" in file or "socket" in file]


def test_a_log_has_a_line_for_each_fit_and_none_of_snakemakes(witnessed):
    lines = [line for line in witnessed.run.output.splitlines() if " epochs in " in line]
    assert len(lines) == 14
    assert sum("] gained fold-1: 5 epochs in " in line for line in lines) == 1
    for chatter in ("Select jobs", "profile", "Finished jobid", "Complete log"):
        assert chatter not in witnessed.run.output
    (log,) = witnessed.folder.glob(".snakemake/log/*")
    assert "Finished jobid" in log.read_text()


def test_a_fresh_process_gives_the_same_bytes(witnessed, tmp_path):
    project = witnessed.copy(tmp_path / "work")
    shutil.rmtree(project.folder / ".foldseal")
    for job in ("views/fold-0/mask", "fits/gained/fold-0/seed-0/train", "fits/plain/fold-1/seed-0/score"):
        receipt = f"{job}.receipt.json"
        (project.results / receipt).unlink()
        command = [sys.executable, "-P", "-m", "foldseal.execution.worker", "results/tiny", job]
        environment = witnessed.environment | {"PYTHONHASHSEED": "0"}
        assert (
            subprocess.check_output(command, cwd=project.folder, env=environment, stderr=subprocess.STDOUT)
            == b"computed\n"
        )
        assert (project.results / receipt).read_bytes() == (witnessed.results / receipt).read_bytes()
    forked, fresh = (
        json.loads(path.read_text())
        for path in sorted(project.results.glob("attempts/fits/gained/fold-0/**/seen.json"))
    )
    assert forked["drawn"] == fresh["drawn"]
    assert forked["folder"] == fresh["folder"] == str(witnessed.folder)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_servers_have_no_address_and_die_with_a_killed_run(fresh):
    command = [BIN / "foldseal", "run", "study.yaml"]
    with subprocess.Popen(command, cwd=fresh.folder, stderr=subprocess.DEVNULL) as run:
        try:
            deadline = time.monotonic() + 120
            while not (fresh.results / "dataset/split.receipt.json").exists():
                assert time.monotonic() < deadline
                time.sleep(0.02)
            os.kill(run.pid, signal.SIGSTOP)
            servers = psutil.Process(run.pid).children(recursive=True)
            pids = {server.pid for server in servers}
            sockets = [socket for socket in psutil.net_connections("all") if socket.pid in pids]
        finally:
            run.kill()
    assert len(servers) >= 3
    assert sockets
    assert not [socket for socket in sockets if socket.laddr]
    while not all(map(is_gone, servers)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def graph(project):
    with chdir(project.folder):
        shutil.rmtree(".foldseal")
        yield wire(load_study(project.study_file))


def test_a_server_that_was_ended_for_room_is_started_again(graph, monkeypatch):
    monkeypatch.setattr(workers, "_MOST_SERVERS", 2)
    graph.save()
    with closing(workers.Workers(graph)) as pool:
        names = ["summarize", "views/fold-0/mask"]
        pool.warm_up(names)
        pool.warm_up(["views/fold-1/prove"])  # on its own, and so with another stock
        for name in (*names, "views/fold-1/prove", "views/fold-0/prove", *names):
            assert pool.run(name) == 0
        assert len(pool._servers) == 2


def test_no_job_starts_once_the_servers_have_been_interrupted(graph):
    graph.save()
    with closing(workers.Workers(graph)) as pool:
        assert pool.run("views/fold-0/mask") == 0
        pool._first.send_signal(signal.SIGTERM)
        pool._first.wait()
        with pytest.raises(FoldsealError, match="was not started"):
            pool.run("views/fold-1/mask")


def stock_of_a_fit(folder, modules, **options):
    project = Project.create(folder)
    for name, text in modules.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    project.change(options={"hooks": []} | options)
    graph = wire(load_study(project.study_file))
    return stocks_of(graph, graph.jobs).get("fits/main/fold-0/seed-0/train")


def test_imports_are_taken_in_pythons_order_up_to_the_first_other_line(tmp_path):
    modules = {
        "nets/__init__.py": '"""Networks."""\nimport json\n',
        "nets/deep.py": "from torch import nn\nimport blocks\nimport decimal\n",
        "blocks.py": "import numpy as np\nWIDTH = 3\nimport fractions\n",
    }
    stock = stock_of_a_fit(tmp_path, modules, model="nets.deep:Net")
    assert stock.statements == ("import json", "from torch import nn", "import numpy as np")


def test_a_module_that_prepares_for_a_library_holds_back_the_later_modules_too(tmp_path):
    modules = {"net.py": "import os\nos.environ['A'] = '1'\nimport scipy\n", "hook.py": "import scipy\n"}
    stock = stock_of_a_fit(tmp_path, modules, model="net:Net", hooks=[{"use": "hook:make"}])
    assert stock.statements == ("import os",)


def test_a_pool_of_the_users_can_be_ended(fresh):
    (fresh.folder / "my_hooks.py").write_text(
        "import multiprocessing, time\n\ndef stop_after(epochs):\n"
        "    def callback(learner, history):\n"
        "        (helper := multiprocessing.Process(target=time.sleep, args=[20])).start()\n"
        "        time.sleep(0.1), helper.terminate(), helper.join()\n"
        "        assert helper.exitcode == -15\n        return True\n    return callback\n"
    )
    assert "fits/main/fold-0/seed-0/train" in fresh.rerun().computed


def test_the_compiler_is_imported_for_those_who_use_torchs_optimizers(tmp_path):
    for text, expected in (("x = 1", False), ("x = torch.optim.SGD", True)):
        stock = stock_of_a_fit(tmp_path / str(expected), {"net.py": text}, model="net:Net")
        assert ("import torch._dynamo" in stock.statements) == expected


def test_a_fit_on_a_gpu_imports_for_itself(tmp_path):
    assert stock_of_a_fit(tmp_path, {}, device="cuda") is None
