"""A small study on a real pool. Whatever happens to its jobs, it ends in the digest of the local run."""

import json
import os
import re
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from foldseal.execution import landlock
from tests.clusters import (
    FIT,
    attempts,
    is_reached,
    outcomes,
    started,
    wait_for,
    with_one_fit_to_do,
)
from tests.execution import scans, test_inputs
from tests.htcondor.pool import Pool
from tests.project import REPOSITORY
from tests.studies import test_table_datasets

_FENCE = "landlock" if landlock.version() else "hook"
UNSHARED = ["--", "--shared-fs-usage", "none"]
both_modes = pytest.mark.parametrize("mode", [[], UNSHARED], ids=["shared", "unshared"])


@pytest.fixture(scope="module")
def pool():
    with tempfile.TemporaryDirectory() as folder, Pool(Path(folder)) as running:  # short, for its sockets
        yield running


@pytest.fixture
def project(pool, local, control, tmp_path):
    """Afterwards the queue must be empty."""
    project = with_one_fit_to_do(local, tmp_path / "it's a folder")
    project.environment |= pool.environment
    yield project
    assert not pool.jobs("condor_q", project.folder)
    assert not (project.results / "pool").exists()


def command(mode):
    return ["run", "study.yaml", "--profile", "htcondor", *mode]


@contextmanager
def waiting(pool, project, control, mode=()):
    """A run whose fit stands still after its second epoch. Yields it, and the fit's cluster."""
    (control / "wait").touch()
    with started(project, command(mode)) as run:
        wait_for(lambda: is_reached(control) or run.poll() is not None)
        (ad,) = pool.jobs("condor_q", project.folder)
        yield run, str(ad["ClusterId"])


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
        pool.call("condor_vacate_job", cluster)
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert [ad["NumJobStarts"] for ad in history(pool, project, 1)] == [2]
    assert outcomes(project) == ["paused", "computed"]
    assert "Resuming after epoch 2." in attempts(project)[-1]["log"]


@both_modes
def test_a_time_limit_costs_no_epochs_no_retry_and_no_memory(pool, local, project, control, mode):
    project.change(resources={"retries": 0, "transfer_seconds": 0})
    (control / "wait").touch()
    limit = ["--default-resources", "allowed_job_duration=20"]
    with started(project, command([*(mode or ["--"]), *limit])) as run:
        wait_for(lambda: "goes on from its checkpoint" in (project.folder / "output").read_text())
        (control / "wait").unlink()
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert {ad["RequestMemory"] for ad in history(pool, project, 2)} == {1000}
    assert "failed" not in outcomes(project)
    assert sum("Resuming" not in attempt["log"] for attempt in attempts(project)) == 1


def test_a_hold_by_hand_is_waited_out(pool, local, project, control):
    with waiting(pool, project, control) as (run, cluster):
        pool.call("condor_hold", "-reason", "to spare the memory", cluster)
        wait_for(lambda: f"condor_release {cluster}" in (project.folder / "output").read_text())
        pool.call("condor_release", cluster)
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert (len(history(pool, project, 1)), outcomes(project)) == (1, ["paused", "computed"])


def test_a_smoke_run_goes_to_the_pool(pool, project):
    assert "resources: {mem_mb:" in project.foldseal(*command(["--smoke", *UNSHARED])).output
    assert len(history(pool, project, 1)) == 1
    assert not (project.results / f"{FIT}.receipt.json").exists()


def test_a_memory_hold(pool, local, project, control):
    (control / "swell").touch()
    project.change(resources={"mem_mb": 512})
    project.foldseal(*command([]))
    assert project.digest == local.digest
    assert [ad["RequestMemory"] for ad in history(pool, project, 2)] == [512, 1024]
    (hold,) = (attempt for attempt in attempts(project) if "It had 512 MB" in attempt.get("error", ""))
    assert hold["host"] == "localhost"  # as the pool names it

    (control / "swell").unlink()
    project.forget("train")
    project.foldseal(*command(["--only", "fold-1", "--recompute"]))
    assert history(pool, project, 3)[-1]["RequestMemory"] == 1024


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
    with started(project, command(mode)) as run:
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
    with started(project, command([])) as run:
        wait_for(lambda: len(pool.jobs("condor_q", project.folder)) == 2)
        run.kill()
    assert "No run is watching" in project.foldseal("status", "study.yaml").output
    assert "Still in the queue" in project.foldseal(*command(["--only", "fold-0"])).output
    (ad,) = pool.jobs("condor_q", project.folder)
    assert (ad["JobBatchName"], ad["NumJobStarts"]) == ("fits/main/fold-1/seed-0/train", 0)
    project.snakemake()
    assert project.digest == local.digest


@pytest.mark.parametrize(("mode", "kept"), [([], 2), (UNSHARED, 1)], ids=["shared", "unshared"])
def test_ctrl_c_empties_the_queue_and_keeps_the_epochs(pool, local, project, control, mode, kept):
    project.change(resources={"transfer_seconds": 0})
    with waiting(pool, project, control, mode) as (run, _):
        os.kill(run.pid, signal.SIGINT)
        assert run.wait(120) != 0
    assert outcomes(project) == ["paused"]
    (control / "wait").unlink()
    project.snakemake()
    assert project.digest == local.digest
    assert f"Resuming after epoch {kept}." in attempts(project)[-1]["log"]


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
