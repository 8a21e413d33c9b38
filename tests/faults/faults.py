"""The faults. Each function does one kind to a trial, and yields how each time ended."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

from tests.project import BIN

KILLS_IN_A_TRIAL = 5
START_SECONDS = 1.5
STOPS_IN_A_TRIAL = 5
STOP_SECONDS = 60
"""What a run may take to end after a signal, beyond the time of its longest job."""


def kills(trial, rng):
    """SIGKILL for one run after another, each further on than the last, and the last while it seals."""
    moments = ["start", *trial.reference.seconds][:-1]
    chosen = sorted(rng.sample(moments, KILLS_IN_A_TRIAL - 1), key=moments.index)
    for job in (*chosen, "seal"):
        victim = rng.choice(["all", "all", "snakemake", "worker"][: 3 if job == "start" else 4])
        share = rng.random()
        collects = rng.random() < 0.3
        killed = False
        if trial.is_done(job):  # it ran beside the last one
            continue
        with trial.running() as run:
            attempt = None if job == "start" else trial.wait_for(job, run)
            time.sleep(share * trial.reference.seconds.get(job, START_SECONDS))
            with suppress(ProcessLookupError):
                if run.poll() is None:
                    worker = int(attempt.name.rpartition("-")[2]) if attempt else None
                    pid = {"all": -run.pid, "snakemake": run.pid, "worker": worker}[victim]
                    os.kill(pid, signal.SIGKILL)
                    killed = True
        if killed and run.returncode:
            if victim == "worker" and not (attempt / "attempt.json").exists():
                assert f"{job} died" in run.output, run.output
            yield f"{victim} in {job.rpartition('/')[2]}"
        if collects:
            _collect(trial)
    trial.recover()


def stops(trial, rng):
    """SIGTERM or SIGINT for one run after another, each further on than the last. None may hang."""
    moments = ["start", *trial.reference.seconds]
    deadline = STOP_SECONDS + max(trial.reference.seconds.values())
    for job in sorted(rng.sample(moments, STOPS_IN_A_TRIAL), key=moments.index):
        number = rng.choice([signal.SIGTERM, signal.SIGINT])
        victim = rng.choice(["all", "snakemake"])
        share = rng.uniform(0, 1.5)  # beyond the job's end too, where Snakemake is busy itself
        if trial.is_done(job):
            continue
        with trial.running(deadline) as run:
            if job != "start":
                trial.wait_for(job, run)
            time.sleep(share * trial.reference.seconds.get(job, START_SECONDS))
            if signalled := run.poll() is None:
                os.kill(-run.pid if victim == "all" else run.pid, number)
        assert run.returncode or trial.is_done("seal"), run.output
        if signalled:
            yield f"{number.name} to {victim}: {'stopped' if run.returncode else 'sealed'}"
    trial.recover()


def full_disk(trial, rng):
    """A real file system that fills up at a random point of the run. Then it is enlarged."""
    folder = trial.project.folder
    files = {path: path.read_bytes() for path in folder.iterdir()}
    needed = sum(
        path.stat().st_blocks * 512 for path in trial.reference.project.folder.rglob("*") if path.is_file()
    )
    size = int(rng.uniform(0.03, 1) * needed)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
    try:
        for path, content in files.items():
            path.write_bytes(content)
        with trial.running() as run:
            pass
        yield _ending(run, "No space left")
        subprocess.run(["mount", "-o", "remount,size=100m", "tmpfs", folder], check=True)
        trial.recover()
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def truncated_object(trial, rng):
    """One file of the store is cut short, and the results that would spare a restore are gone."""
    store = shutil.copytree(trial.reference.project.folder / ".foldseal", trial.project.folder / ".foldseal")
    path = rng.choice(sorted(store.glob("objects/*/*") if rng.random() < 0.8 else store.glob("actions/*/*")))
    os.truncate(path, rng.randrange(path.stat().st_size))
    trial.recover()
    yield "went on"


def deleted_store(trial, rng):
    """The whole store goes, in the middle of a run."""
    job = rng.choice(list(trial.reference.seconds))
    with trial.running() as run:
        trial.wait_for(job, run)
        time.sleep(rng.random() * trial.reference.seconds[job])
        shutil.rmtree(trial.project.folder / ".foldseal", ignore_errors=True)
    yield _ending(run, ".foldseal")
    trial.recover()


def collecting(trial, rng):
    """`gc`, again and again, from before a run until its end."""
    with trial.running() as run:
        while run.poll() is None:
            _collect(trial)
            time.sleep(rng.random())
    assert run.returncode == 0, run.output
    yield "went on"
    trial.recover()


def _collect(trial):
    ran = subprocess.run([BIN / "foldseal", "gc"], cwd=trial.project.folder, capture_output=True, text=True)
    assert ran.returncode == 0 or "A run is using the store" in ran.stderr, ran.stderr


def _ending(run, cause):
    assert run.returncode == 0 or cause in run.output, run.output
    return "stopped, naming the cause" if run.returncode else "went on"
