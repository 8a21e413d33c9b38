"""A small study on a real pool. Whatever happens to its jobs, it ends in the digest of the local run."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from foldseal.execution import landlock
from tests.execution import scans, test_inputs
from tests.htcondor.pool import Pool, wait_for
from tests.project import BIN, REPOSITORY, TABLE, Project
from tests.studies import test_table_datasets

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
_FENCE = "landlock" if landlock.version() else "hook"
UNSHARED = ["--", "--shared-fs-usage", "none"]
both_modes = pytest.mark.parametrize("mode", [[], UNSHARED], ids=["shared", "unshared"])


@pytest.fixture(scope="module")
def pool():
    with tempfile.TemporaryDirectory() as folder, Pool(Path(folder)) as running:  # short, for its sockets
        yield running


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


@pytest.fixture
def project(pool, local, control, tmp_path):
    """All is done but the fit of fold 0. Afterwards the queue must be empty."""
    project = local.copy(tmp_path / "it's a folder")
    project.environment |= pool.environment
    project.forget("train")
    (project.results / f"{FIT}.receipt.json").unlink()
    shutil.rmtree(project.results / "attempts")
    yield project
    assert not pool.jobs("condor_q", project.folder)
    assert not (project.results / "pool").exists()


def command(mode):
    return ["run", "study.yaml", "--profile", "htcondor", *mode]


@contextmanager
def started(project, mode=()):
    """A run in the background."""
    with (project.folder / "output").open("a") as output:
        run = subprocess.Popen(
            [BIN / "foldseal", *command(mode)],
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


@contextmanager
def waiting(pool, project, control, mode=()):
    """A run whose fit stands still after its second epoch. Yields it, and the fit's cluster."""
    (control / "wait").touch()
    with started(project, mode) as run:
        wait_for(lambda: is_reached(control) or run.poll() is not None)
        (ad,) = pool.jobs("condor_q", project.folder)
        yield run, str(ad["ClusterId"])


def attempts(project):
    paths = sorted((project.results / "attempts" / FIT).glob("*/attempt.json"))
    return [json.loads(path.read_text()) | {"log": path.with_name("log.txt").read_text()} for path in paths]


def outcomes(project):
    return [attempt["outcome"] for attempt in attempts(project)]


def history(pool, project, count):
    return wait_for(lambda: len(ads := pool.jobs("condor_history", project.folder)) >= count and ads)


def test_a_clean_run_from_nothing(pool, local, project):
    for name in ("results", ".foldseal"):
        shutil.rmtree(project.folder / name)
    requests = {"mem_mb": 1280, "disk_mb": 64, "avoid_hosts": ["node7"]}
    project.change(resources={"cores": 5, "mem_mb": 768}, overrides=[{"fold": 1, "resources": requests}])
    project.snakemake("--profile", REPOSITORY / "profiles/htcondor")
    assert project.digest == local.digest
    ads = {ad["JobBatchName"]: ad for ad in history(pool, project, 2)}
    first, second = (ads.pop(f"fits/main/fold-{fold}/seed-0/train") for fold in (0, 1))
    assert not ads  # no cheap stage cost a job
    assert (first["RequestCpus"], first["RequestMemory"], second["RequestMemory"]) == (5, 768, 1280)
    assert second["RequestDisk"] == 64 * 1024
    assert "node7" in second["Requirements"]
    assert "node7" not in first["Requirements"]

    shutil.rmtree(project.results)
    assert project.foldseal(*command(UNSHARED)).computed == {"seal"}
    assert len(pool.jobs("condor_history", project.folder)) == 2  # nor does a fit that the store has


def test_without_a_shared_file_system(pool, local, project):
    for name in ("results", ".foldseal"):
        shutil.rmtree(project.folder / name)
    project.change(resources={"on_pool": ["admit", "train", "score"]})
    assert FIT in project.foldseal(*command(UNSHARED)).computed
    assert project.digest == local.digest
    ads = history(pool, project, 7)
    assert {ad["ShouldTransferFiles"] for ad in ads} == {"YES"}
    assert list(project.results.glob(f"attempts/{FIT}/*/epochs.jsonl"))
    project.foldseal("audit", "results/tiny")


@both_modes
def test_a_vacated_job(pool, local, project, control, mode):
    with waiting(pool, project, control, mode) as (run, cluster):
        assert ("on pool" if mode else "1 of 5") in project.foldseal("status", "study.yaml").output
        unreached(control)
        pool.call("condor_vacate_job", cluster)
        wait_for(lambda: is_reached(control) if mode else attempts(project))
        (control / "wait").unlink()
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert [ad["NumJobStarts"] for ad in history(pool, project, 1)] == [2]
    assert outcomes(project) == (["computed"] if mode else ["paused", "computed"])
    assert ("Resuming after epoch 2." in attempts(project)[-1]["log"]) == (not mode)


def test_a_memory_hold(pool, local, project, control):
    (control / "swell").touch()
    project.change(resources={"mem_mb": 512})
    project.foldseal(*command([]))
    assert project.digest == local.digest
    assert [ad["RequestMemory"] for ad in history(pool, project, 2)] == [512, 1024]
    (hold,) = (attempt for attempt in attempts(project) if "held it, with 512 MB" in attempt.get("error", ""))
    assert hold["host"] == "localhost"  # as the pool names it


def test_a_removed_job(pool, local, project, control):
    with waiting(pool, project, control) as (run, cluster):
        pool.call("condor_rm", cluster)
        wait_for(lambda: "paused" in outcomes(project))
        (control / "wait").unlink()
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert "Resuming after epoch 2." in attempts(project)[-1]["log"]


@both_modes
def test_a_new_run_takes_over_the_jobs_of_one_that_died(pool, local, project, control, mode):
    with waiting(pool, project, control, mode) as (run, _):
        run.kill()
    with started(project, mode) as run:
        wait_for(lambda: "is taken over" in (project.folder / "output").read_text() or run.poll() is not None)
        (control / "wait").unlink()
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert (len(history(pool, project, 1)), outcomes(project)) == (1, ["computed"])


def test_a_job_that_ended_after_its_run_died_is_not_lost(pool, local, project, control):
    with waiting(pool, project, control, UNSHARED) as (run, _):
        run.kill()
    (control / "wait").unlink()
    history(pool, project, 1)
    project.foldseal("gc")
    project.foldseal(*command(UNSHARED))
    assert project.digest == local.digest
    assert (len(history(pool, project, 1)), outcomes(project)) == (1, ["computed", "restored"])


def test_a_run_of_one_fold_leaves_a_dead_runs_other_jobs_and_a_local_run_clears_them(
    pool, local, project, control
):
    (project.results / "fits/main/fold-1/seed-0/train.receipt.json").unlink()
    project.change(overrides=[{"fold": 1, "resources": {"avoid_hosts": ["localhost"]}}])  # so it stays idle
    with started(project) as run:
        wait_for(lambda: len(pool.jobs("condor_q", project.folder)) == 2)
        run.kill()
    assert "No run is watching" in project.foldseal("status", "study.yaml").output
    assert "Still on the pool" in project.foldseal(*command(["--only", "fold-0"])).output
    (ad,) = pool.jobs("condor_q", project.folder)
    assert (ad["JobBatchName"], ad["NumJobStarts"]) == ("fits/main/fold-1/seed-0/train", 0)
    project.snakemake()
    assert project.digest == local.digest


def test_ctrl_c_empties_the_queue_and_keeps_the_epochs(pool, local, project, control):
    with waiting(pool, project, control) as (run, _):
        os.kill(run.pid, signal.SIGINT)
        assert run.wait(120) != 0
    assert outcomes(project) == ["paused"]
    (control / "wait").unlink()
    project.snakemake()
    assert project.digest == local.digest
    assert "Resuming after epoch 2." in attempts(project)[-1]["log"]


@both_modes
def test_a_fit_that_fails_by_itself_is_not_retried(pool, project, control, mode):
    (control / "fail").touch()
    output = project.foldseal(*command(mode), expect=1).output
    assert "RuntimeError: told to fail" in output
    assert " ".join(["--only main/fold-0 --profile htcondor", *mode]) in output
    assert (len(history(pool, project, 1)), outcomes(project)) == (1, ["failed"])


def test_a_python_that_the_execute_host_lacks_is_named(project):
    project.change(resources={"python": "/no/such/python", "retries": 1})
    assert "/no/such/python: not found" in project.foldseal(*command(UNSHARED), expect=1).output
    assert outcomes(project) == ["failed", "failed"]


@both_modes
@pytest.mark.parametrize("make", [scans.create, test_inputs.create], ids=["named files", "declared inputs"])
def test_the_fence_and_what_it_lets_in_follow_a_job_to_the_pool(pool, tmp_path, mode, make):
    expected = make(tmp_path / "local").quickly().digest
    project = make(tmp_path / "pooled")
    project.environment |= pool.environment
    project.change(resources={"on_pool": ["admit", "train"]})
    project.foldseal(*command(mode))
    assert project.digest == expected
    assert (attempts(project)[-1]["fence"], "ticket" in attempts(project)[-1]) == (_FENCE, True)


def test_trials_and_estimators_follow_a_tables_files_to_an_unshared_pool(pool, tmp_path):
    arms = {
        "main": {"tune": {"epochs": [1]}},
        "dummy": {
            "estimator": "sklearn.dummy:DummyClassifier",
            "raw_columns": True,
            "model": None,
            "dataset": None,
        },
    }
    sections = {"split": {"by": "row", "folds": 2}, "tuning": {"folds": 2}}
    local, project = (test_table_datasets.scans(tmp_path / name, arms, "", **sections) for name in "ab")
    project.environment |= pool.environment
    project.foldseal(*command(UNSHARED))
    assert project.digest == local.quickly().digest
    trial = next(project.results.glob("attempts/fits/main/*/*/trial-*/**/attempt.json"))
    assert "ticket" in json.loads(trial.read_text())


@both_modes
def test_a_trespass_on_the_pool_is_named_and_not_tried_again(project, mode):
    with (project.folder / "gate.py").open("a") as file:
        file.write(f"open({str(project.folder / 'firms.csv')!r})\n")
    run = project.foldseal(*command([]), "--only", "main/fold-0", *mode, expect=1)
    assert re.search(r"gate.py, line \d+ opened .*firms.csv", run.output)
    assert outcomes(project) == ["failed"]
