"""A small study on a real Slurm. Whatever happens to its jobs, it ends in the digest of the local run."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.clusters import attempts, is_reached, outcomes, started, wait_for, with_one_fit_to_do
from tests.project import BIN
from tests.slurm.cluster import Cluster
from tests.workflow.test_wandb import runs

RUN = ["run", "study.yaml", "--profile", "slurm"]
EAGERLY = [*RUN, "--", "--seconds-between-status-checks", "1"]
QUEUED = "pending,running,completing"


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as running:  # short, for its sockets
        yield running


@pytest.fixture
def project(cluster, local, control, tmp_path):
    """Afterwards the queue must be empty."""
    project = with_one_fit_to_do(local, tmp_path / "it's a $folder")
    project.environment |= cluster.environment
    yield project
    assert not cluster.jobs(project.folder, QUEUED)
    assert not (project.results / "pool").exists()


@contextmanager
def waiting(cluster, project, control):
    """A run whose fit stands still after its second epoch, until it is signalled. Yields it, and the job."""
    (control / "wait").touch()
    with started(project, EAGERLY) as run:
        wait_for(lambda: is_reached(control) or run.poll() is not None)
        (job,) = cluster.jobs(project.folder)
        yield run, job["number"]


def assert_resumed(project, local):
    assert project.digest == local.digest
    assert outcomes(project) == ["paused", "computed"]
    assert "Resuming after epoch 2." in attempts(project)[-1]["log"]


def test_a_clean_run_from_nothing(cluster, local, project):
    for name in ("results", ".foldseal"):
        shutil.rmtree(project.folder / name)
    requests = {"cores": 5, "mem_mb": 768, "minutes": 90, "account": "lab"}
    project.change(
        resources=requests, overrides=[{"fold": 1, "resources": {"partition": "urgent", "cores": 2}}]
    )
    assert "does not apply" not in project.foldseal(*RUN).output
    assert project.digest == local.digest
    first, second = sorted(cluster.jobs(project.folder), key=lambda job: job["comment"])
    asked = {"state": "COMPLETED", "memory": "768M", "limit": "1:30:00", "account": "lab"}
    assert first.items() >= (asked | {"cores": "5", "partition": "main"}).items()
    assert second.items() >= (asked | {"cores": "2", "partition": "urgent"}).items()

    shutil.rmtree(project.results)
    assert project.foldseal(*RUN).computed == {"seal"}
    assert len(cluster.jobs(project.folder)) == 2


def test_before_its_time_limit_a_fit_checkpoints_and_is_submitted_again(cluster, local, project, control):
    project.change(resources={"minutes": 1, "retries": 0})
    with waiting(cluster, project, control) as (run, _):
        assert run.wait(120) == 0
    assert_resumed(project, local)
    assert [job["state"] for job in cluster.jobs(project.folder)] == ["FAILED", "COMPLETED"]  # and no TIMEOUT


def test_a_cancelled_job(cluster, local, project, control):
    with waiting(cluster, project, control) as (run, number):
        cluster.call("scancel", number)
        assert run.wait(120) == 0
    assert_resumed(project, local)


def test_a_preempted_job(cluster, local, project, control, tmp_path):
    with waiting(cluster, project, control) as (run, _):
        cluster.call(
            "sbatch",
            "-p",
            "urgent",
            "-c",
            "8",
            "--mem",
            "100",
            "-o",
            "/dev/null",
            "-D",
            tmp_path,
            "--wrap=true",
        )
        assert run.wait(120) == 0
    assert_resumed(project, local)
    assert [job["state"] for job in cluster.jobs(project.folder)] == ["PREEMPTED", "COMPLETED"]


def test_a_job_that_runs_out_of_memory(cluster, local, project, control):
    (control / "swell").touch()
    project.change(resources={"mem_mb": 480})
    project.foldseal(*EAGERLY)
    assert project.digest == local.digest
    assert [job["memory"] for job in cluster.jobs(project.folder)] == ["480M", "960M"]


def test_ctrl_c_empties_the_queue_and_keeps_the_epochs(cluster, local, project, control):
    with waiting(cluster, project, control) as (run, _):
        os.kill(run.pid, signal.SIGINT)
        assert run.wait(120) != 0
    assert not cluster.jobs(project.folder, QUEUED)
    project.snakemake()
    assert_resumed(project, local)


def test_a_new_run_takes_over_the_jobs_of_one_that_died(cluster, local, project, control):
    project.change(resources={"wandb": True})
    with waiting(cluster, project, control) as (run, _):
        run.kill()
    with started(project, EAGERLY) as run:
        wait_for(lambda: "is taken over" in (project.folder / "output").read_text() or run.poll() is not None)
        (control / "wait").unlink()
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert (len(cluster.jobs(project.folder)), outcomes(project)) == (1, ["computed"])
    assert list(runs(project)["main/fold-0/seed-0"][1]) == [1, 2, 3, 4, 5]


def test_a_fit_that_fails_by_itself_is_not_retried(cluster, project, control):
    (control / "fail").touch()
    output = project.foldseal(*RUN, expect=1).output
    assert "RuntimeError: told to fail" in output
    assert re.search("--only main/fold-0.* --profile slurm", output)
    assert len(cluster.jobs(project.folder)) == 1


def test_a_request_that_slurm_refuses_is_explained(project):
    project.change(resources={"partition": "nowhere"})
    assert "nvalid partition" in project.foldseal(*RUN, expect=1).output
    assert outcomes(project) == ["failed"]


def test_a_busy_controller_is_asked_again(cluster, local, project, tmp_path):
    """Each command fails once. The sbatch that times out has been heard all the same."""
    (wrappers := tmp_path / "bin").mkdir()
    for name, before in {"sbatch": '{real} "$@" >/dev/null', "squeue": ":"}.items():
        real = shutil.which(name)
        (wrappers / name).write_text(
            f'#!/bin/sh\n[ -e "$0.failed" ] && exec {real} "$@"\ntouch "$0.failed"\n'
            f"{before.format(real=real)}\n"
            'echo "Socket timed out on send/recv operation" >&2\nexit 1\n'
        )
        (wrappers / name).chmod(0o755)
    project.environment["PATH"] = f"{wrappers}:{os.environ['PATH']}"
    project.change(resources={"retries": 0})
    output = project.foldseal(*EAGERLY, "--default-resources", "mem_mb=4000").output
    assert "will be asked again" in output
    assert "mem_mb does not apply" in output
    assert (project.digest, len(cluster.jobs(project.folder))) == (local.digest, 1)


def test_a_smoke_run_goes_to_the_cluster(cluster, project):
    assert " on localhost, so a fit" in project.foldseal(*RUN, "--smoke").output
    assert len(cluster.jobs(project.folder)) == 1


def test_a_rule_of_the_users_own_is_left_to_the_plugin(cluster, project):
    (project.folder / "Snakefile").write_text(
        "import foldseal\n"
        "module study:\n    snakefile: foldseal.snakefile()\n    config: {'study': 'study.yaml'}\n"
        "use rule * from study\n"
        "rule theirs:\n    output: 'theirs.txt'\n    shell: 'touch {output}'\n"
    )
    command = [
        BIN / "snakemake",
        "theirs",
        "--executor",
        "slurm",
        "--jobs",
        "1",
        "--slurm-status-command",
        "squeue",
    ]
    with subprocess.Popen(command, cwd=project.folder, env=project.environment) as run:
        (job,) = wait_for(lambda: cluster.jobs(project.folder))
        run.send_signal(signal.SIGINT)
    assert job["comment"] == "rule_theirs"
    wait_for(lambda: not cluster.jobs(project.folder, QUEUED))
