"""What the tests on HTCondor and on Slurm share: a small study whose one fit can be made to misbehave."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.project import BIN, TABLE, Project

GATE = """\
import os, pathlib, signal, time

CONTROL = pathlib.Path({control!r})


def gate():
    \"\"\"After the second epoch, misbehave as the files in CONTROL say. No result depends on it.\"\"\"

    def call(learner, history):
        if len(history.epochs) == 2:
            if (CONTROL / "fail").exists():
                raise RuntimeError("told to fail")
            ballast = b"x" * (300 << 20) if (CONTROL / "swell").exists() else b""
            os.utime(CONTROL / "reached")  # the fence lets it change no more than that
            seen, usual = [], signal.getsignal(signal.SIGTERM)
            signal.signal(signal.SIGTERM, lambda *given: (seen.append(1), usual(*given)))
            deadline = time.monotonic() + (8 if ballast else 0)
            while not seen and ((CONTROL / "wait").exists() or time.monotonic() < deadline):
                time.sleep(0.1)

    return call
"""

FIT = "fits/main/fold-0/seed-0/train"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.2)
    return found


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    study = TABLE | {"split": {"folds": 2, "by": "firm"}}
    project = Project.create(tmp_path_factory.mktemp("local"), study)
    project.control = unreached(tmp_path_factory.mktemp("control"))
    (project.folder / "gate.py").write_text(GATE.format(control=str(project.control)))
    project.change(options={"hooks": [{"use": "gate:gate"}], "threads": 1})
    project.snakemake()
    return project


@pytest.fixture
def control(local):
    for path in local.control.iterdir():
        path.unlink()
    return unreached(local.control)


def unreached(control):
    (control / "reached").touch()
    os.utime(control / "reached", (0, 0))
    return control


def is_reached(control):
    return (control / "reached").stat().st_mtime > 0


def with_one_fit_to_do(local, folder):
    """All is done but the fit of fold 0."""
    project = local.copy(folder)
    project.forget("train")
    (project.results / f"{FIT}.receipt.json").unlink()
    shutil.rmtree(project.results / "attempts")
    return project


@contextmanager
def started(project, arguments):
    """A run in the background."""
    with (project.folder / "output").open("a") as output:
        run = subprocess.Popen(
            [BIN / "foldseal", *arguments],
            cwd=project.folder,
            env=project.environment,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
        )
    try:
        yield run
    finally:
        run.kill()
        print((project.folder / "output").read_text())


def attempts(project):
    paths = sorted((project.results / "attempts" / FIT).glob("*/attempt.json"))
    return [json.loads(path.read_text()) | {"log": path.with_name("log.txt").read_text()} for path in paths]


def outcomes(project):
    return [attempt["outcome"] for attempt in attempts(project)]
