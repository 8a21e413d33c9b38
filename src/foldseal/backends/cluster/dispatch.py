"""The submit host's side: which jobs need the cluster, what comes back, and what is tried again."""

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

from foldseal.backends.cluster import grants
from foldseal.backends.cluster.queue import Queue, Shortage, queue_of
from foldseal.backends.cluster.submission import PARCEL, Site, Submission
from foldseal.execution.job_runner import JobRunner
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.attempts import Attempt, outcome_of, take_attempts
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.store import Store

_PARTING_SECONDS = 60
"""How long the end of a run waits for removed jobs to checkpoint and leave the queue."""


class Orphan(NamedTuple):
    """A job that a run which died has left in the queue."""

    submission: Submission
    number: int


class Dispatch:
    """One run's dealings with a queue. Any method raises `QueueError` if the scheduler is away."""

    def __init__(self, graph: JobGraph, queue: Queue, *, shared: bool) -> None:
        """Only for the holder of the results folder's lock: it takes over what an earlier run left queued."""
        self._graph = graph
        self._queue = queue
        self._shared = shared
        self._store = Store(STORE)
        self.orphans: dict[str, Orphan] = {}

        queued = {entry.ticket: entry.number for entry in queue.entries() if not entry.leaving}
        for submission in Submission.all_in(graph.results):
            number = queued.pop(submission.folder.name, None)
            if number is not None and self._is_wanted(submission):
                self.orphans[submission.name] = Orphan(submission, number)
            else:
                self._cancel(submission, number)
        queue.remove(*queued.values())

    def adopt(self, name: str) -> Orphan | None:
        """The submission of this very job by a run that died. One with another key is removed."""
        if orphan := self.orphans.pop(name, None):
            if orphan.submission.key == self._runner(name).key:
                return orphan
            self._cancel(orphan.submission, orphan.number)
        return None

    def restore(self, name: str) -> bool:
        """Spare the cluster a job whose outputs the store has."""
        if self._graph.jobs[name].recompute or not (key := self._publish(name)):
            return False
        self._note(name, "restored", "", key=key)
        return True

    def prepare(self, name: str, site: Site) -> Submission:
        """Write the job's first submission."""
        request = grants.first_request(self._graph.results, self._graph.jobs[name])
        key = self._runner(name).key
        return self._written(
            Submission(Path(), name, key, self._shared, *request, self._queue.scheduler), site
        )

    def has_succeeded(self, submission: Submission) -> bool:
        """By the job's own record, for when the scheduler has forgotten it."""
        return self._outcome(submission) in ("computed", "restored")

    def land(self, submission: Submission, latency: float) -> bool:
        """Publish what a job has computed. A shared file system gets `latency` seconds to show it."""
        self._receive(submission, submission.folder / PARCEL)
        deadline = time.monotonic() + latency
        while not self._publish(submission.name):
            if not submission.shared or time.monotonic() >= deadline:
                return False
            time.sleep(1)
        job = self._graph.jobs[submission.name]
        grants.remember(self._graph.results, job, submission.mem_mb, submission.disk_mb)
        self._cancel(submission)
        return True

    def note_refusal(self, submission: Submission, account: str) -> None:
        """Of a job that the scheduler would not take."""
        self._cancel(submission)
        self._note(
            submission.name, "failed", account, error=account, exit_status=1, key=submission.key, host=""
        )

    def after_loss(
        self, submission: Submission, number: int, account: str, site: Site
    ) -> tuple[str, Submission | None]:
        """What happened, and the submission for another try, if the job is to have one.

        A fit that has come further has all its retries again, so it may take any number of time limits.
        """
        loss, said = self._queue.loss(submission, number), submission.said
        self._cancel(submission, number)
        account = loss.account or account
        outcome = self._outcome(submission)
        again = replace(submission, retry=submission.retry + 1)
        if loss.shortage is Shortage.MEMORY:
            account += f" It had {submission.mem_mb} MB of memory, which was too little."
            again = replace(again, mem_mb=2 * submission.mem_mb)
        elif loss.shortage is Shortage.DISK:
            account += f" It had {submission.disk_mb} MB of disk, which was too little."
            again = replace(again, disk_mb=2 * submission.disk_mb)
        elif outcome == "failed":
            return account, None
        elif self._checkpoint(submission.key) > submission.checkpoint:
            afresh = self._written(replace(submission, retry=0), site)
            return f"{account} The fit goes on from its checkpoint.", afresh
        elif outcome == "paused":
            account += " It was stopped before it could save any further epoch."
        elif said.strip():
            account += f" Its last words: {said.strip().splitlines()[-1]}"
        details = {"error": account, "exit_status": 1, "key": submission.key, "host": loss.host}
        self._note(submission.name, "failed", f"{said}{account}\n", **details)
        retries = self._graph.jobs[submission.name].resources.retries
        return account, self._written(again, site) if again.retry <= retries else None

    def close(self, spared: Collection[str] = ()) -> list[str]:
        """Empty the queue, but for what an earlier run submitted of the `spared` jobs. Returns those left."""
        left = {orphan.number: name for name, orphan in self.orphans.items() if name in spared}
        others = [entry for entry in self._queue.entries() if entry.number not in left]
        queued = {entry.ticket: entry.number for entry in others}
        ended = [own for own in Submission.all_in(self._graph.results) if own.name not in left.values()]
        for submission in ended:
            if (number := queued.get(submission.folder.name)) is not None:
                self._salvage(submission, number)
        self._queue.remove(*(entry.number for entry in others if not entry.leaving))
        deadline = time.monotonic() + _PARTING_SECONDS
        while time.monotonic() < deadline and any(own.number not in left for own in self._queue.entries()):
            time.sleep(0.5)
        for submission in ended:
            self._cancel(submission)
        if not left:
            shutil.rmtree(self._graph.results.pool, ignore_errors=True)
        return sorted(left.values())

    def _salvage(self, submission: Submission, number: int) -> None:
        if not (submission.folder / PARCEL).exists() and (kept := self._queue.kept_parcel(number)):
            self._receive(submission, kept)

    def _receive(self, submission: Submission, file: Path) -> None:
        """Take a parcel's outputs or checkpoint into the store, and its attempts into the results."""
        with suppress(FileNotFoundError, PermissionError, BadZipFile), ZipFile(file) as parcel:
            opened = submission.folder / "parcel"
            parcel.extractall(opened)
            take_attempts(self._graph.results, Results(opened), submission.name)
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

    def _outcome(self, submission: Submission) -> str | None:
        return outcome_of(self._graph.results, submission.name, submission.folder.name)

    def _checkpoint(self, key: str) -> str:
        newest = self._store.newest_checkpoint(key)
        return newest.name if newest else ""

    def _runner(self, name: str) -> JobRunner:
        return JobRunner(self._graph, self._graph.jobs[name])

    def _written(self, submission: Submission, site: Site) -> Submission:
        folder = self._graph.results.pool / os.urandom(6).hex()
        submission = replace(submission, folder=folder, checkpoint=self._checkpoint(submission.key))
        submission.write(self._graph, site)
        return submission

    def _is_wanted(self, submission: Submission) -> bool:
        theirs = submission.graph.jobs[submission.name]
        ours = self._graph.jobs.get(submission.name)
        return ours is not None and submission.shared == self._shared and vars(theirs) == vars(ours)

    def _cancel(self, submission: Submission, number: int | None = None) -> None:
        if number is not None:
            self._salvage(submission, number)
            self._queue.remove(number)
        self._receive(submission, submission.folder / PARCEL)
        shutil.rmtree(submission.folder, ignore_errors=True)


def clear(graph: JobGraph) -> None:
    """Remove whatever a run that died has left in any queue."""
    for scheduler in {submission.scheduler for submission in Submission.all_in(graph.results)}:
        Dispatch(graph, queue_of(scheduler, graph.results), shared=True).close()
    shutil.rmtree(graph.results.pool, ignore_errors=True)
