"""The submit host's side: which jobs need the pool, what comes back, and what is tried again."""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from foldseal.backends.htcondor.queue import Queue, last_host
from foldseal.backends.htcondor.submission import PARCEL, Submission
from foldseal.execution.job_runner import JobRunner
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.attempts import Attempt, outcome_of
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.store import Store

_PARTING_SECONDS = 60
"""How long the end of a run waits for removed jobs to checkpoint and leave the queue."""


class Orphan(NamedTuple):
    """A job that a run which died has left in the queue."""

    submission: Submission
    cluster: int


class Dispatch:
    """One run's dealings with the pool. Any method raises `QueueError` if it needs a schedd that is away."""

    def __init__(self, graph: JobGraph, *, shared: bool) -> None:
        """Only for the holder of the results folder's lock: it takes over what an earlier run left queued."""
        self._graph = graph
        self._shared = shared
        self._store = Store(STORE)
        self.queue = Queue(graph.results)
        self.events = graph.results.pool / "events.log"
        """One log for all runs, since a job that is taken over goes on writing where it was told to."""
        self._orphans: dict[str, Orphan] = {}

        queued = {entry.submission: entry.cluster for entry in self.queue.entries() if not entry.leaving}
        for submission in Submission.all_in(graph.results):
            cluster = queued.pop(submission.folder.name, None)
            if cluster is not None and self._is_wanted(submission):
                self._orphans[submission.name] = Orphan(submission, cluster)
            else:
                self._cancel(submission, cluster)
        for cluster in queued.values():
            self.queue.remove(cluster)
        if not self._orphans:
            self.events.unlink(missing_ok=True)  # its job numbers may be another schedd's

    def adopt(self, name: str) -> Orphan | None:
        """The submission of this very job by a run that died. One with another key is removed."""
        if orphan := self._orphans.pop(name, None):
            if orphan.submission.key == self._runner(name).key:
                return orphan
            self._cancel(orphan.submission, orphan.cluster)
        return None

    def restore(self, name: str) -> bool:
        """Spare the pool a job whose outputs the store has."""
        if self._graph.jobs[name].recompute or not (key := self._publish(name)):
            return False
        self._note(name, "restored", "", key=key)
        return True

    def prepare(self, name: str) -> Submission:
        """Write the job's first submission."""
        resources = self._graph.jobs[name].resources
        key = self._runner(name).key
        return self._written(Submission(Path(), name, key, self._shared, resources.mem_mb, resources.disk_mb))

    def land(self, submission: Submission, latency: float) -> bool:
        """Publish what a job has computed. A shared file system gets `latency` seconds to show it."""
        self._receive(submission)
        deadline = time.monotonic() + latency
        while not self._publish(submission.name):
            if not submission.shared or time.monotonic() >= deadline:
                return False
            time.sleep(1)
        self._cancel(submission)
        return True

    def after_loss(self, submission: Submission, cluster: int, account: str) -> Submission | None:
        """The submission for another try, unless the job failed by itself or has had all its retries."""
        held = next((entry.hold_reason for entry in self.queue.entries(cluster)), None)
        said = submission.stderr.read_text(errors="replace") if submission.stderr.exists() else ""
        self._cancel(submission, cluster)
        outcome = outcome_of(self._graph.results, submission.name, submission.folder.name)
        again = replace(submission, retry=submission.retry + 1)
        if held is not None:
            granted = f"{submission.mem_mb} MB of memory and {submission.disk_mb} MB of disk"
            account = f"HTCondor held it, with {granted}: {held}"
            disk_mb = submission.disk_mb * (2 if "disk" in held.lower() else 1)
            again = replace(again, mem_mb=2 * submission.mem_mb, disk_mb=disk_mb)
        elif outcome == "failed":
            return None
        elif outcome is None and said.strip():
            account += f" Its last words: {said.strip().splitlines()[-1]}"
        self._note(
            submission.name,
            "failed",
            f"{said}{account}\n",
            error=account,
            exit_status=1,
            key=submission.key,
            host=last_host(self.events, cluster),
        )
        retries = self._graph.jobs[submission.name].resources.retries
        return self._written(again) if again.retry <= retries else None

    def close(self, spared: Collection[str] = ()) -> list[str]:
        """Empty the queue, but for what an earlier run submitted of the `spared` jobs. Returns those left."""
        left = {name: orphan for name, orphan in self._orphans.items() if name in spared}
        clusters = {orphan.cluster for orphan in left.values()}
        self.queue.empty(clusters, _PARTING_SECONDS)
        for submission in Submission.all_in(self._graph.results):
            if submission.name not in left:
                self._cancel(submission)
        if not left:
            shutil.rmtree(self._graph.results.pool, ignore_errors=True)
        return sorted(left)

    def _receive(self, submission: Submission) -> None:
        """Take a parcel's outputs into the store, and its attempt into the results."""
        with suppress(FileNotFoundError, BadZipFile), ZipFile(submission.folder / PARCEL) as parcel:
            opened = submission.folder / "parcel"
            parcel.extractall(opened)
            shutil.copytree(Results(opened).attempts, self._graph.results.attempts, dirs_exist_ok=True)
            self._store.take(submission.key, Store(opened / STORE))
            (submission.folder / PARCEL).unlink()

    def _publish(self, name: str) -> str | None:
        """From the store into the results. Returns the key, if the store has it."""
        runner = self._runner(name)
        self._graph.results.pool.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._graph.results.pool) as private:
            if receipt := runner.restore(self._store, Path(private)):
                runner.publish(receipt, Path(private))
        return receipt.key if receipt else None

    def _note(self, name: str, outcome: str, log: str, **details: object) -> None:
        """Record an attempt in the name of a job that cannot do so itself."""
        own = Attempt(self._graph.results, self._graph.jobs[name].job_id)
        own.outputs.rmdir()
        own.log.write_text(log, encoding="utf-8")
        own.record(outcome, cpu_seconds=0, peak_memory_bytes=0, **details)

    def _runner(self, name: str) -> JobRunner:
        return JobRunner(self._graph, self._graph.jobs[name])

    def _written(self, submission: Submission) -> Submission:
        submission = replace(submission, folder=self._graph.results.pool / os.urandom(6).hex())
        submission.write(self._graph)
        return submission

    def _is_wanted(self, submission: Submission) -> bool:
        theirs = submission.graph.jobs[submission.name]
        ours = self._graph.jobs.get(submission.name)
        return ours is not None and submission.shared == self._shared and vars(theirs) == vars(ours)

    def _cancel(self, submission: Submission, cluster: int | None = None) -> None:
        if cluster is not None:
            self.queue.remove(cluster)
        self._receive(submission)
        shutil.rmtree(submission.folder, ignore_errors=True)
