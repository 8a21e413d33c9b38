"""Attempts: one record for each execution. Times, hosts and memory are kept here and nowhere else."""

import os
import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from foldseal.files import is_locked, lock
from foldseal.format.documents import read_document
from foldseal.format.job_id import JobId
from foldseal.format.schemas import schema
from foldseal.provenance import usage
from foldseal.provenance.layout import Results

RECORD = "attempt.json"
LOG = "log.txt"
EPOCHS = "epochs.jsonl"
STAGING = "outputs"

_STAMP = "%Y%m%dT%H%M%S.%fZ"
_KILLED = "It was killed before it could say why. If nobody killed it, it most likely ran out of memory."


class Attempt:
    """A folder private to one execution, for its log, its unfinished outputs and its record.

    Its name begins with its place among the job's attempts, since the clocks of two hosts may disagree.
    """

    def __init__(self, results: Results, job_id: JobId) -> None:
        self._job_id = job_id
        self._started = datetime.now(UTC)
        self._clock = time.monotonic()
        self.folder = _next_folder(results, job_id.name, f"{self._started:{_STAMP}}-{os.getpid()}")
        self.log = self.folder / LOG
        self._alive = lock(self.log)
        self.outputs = self.folder / STAGING
        self.outputs.mkdir()
        self.facts: dict[str, object] = {}
        """For its record, however it ends."""

    def leave_to_parent(self) -> None:
        """In a fork, which may outlive a killed worker by a moment, and must not make it seem to run."""
        self._alive.close()

    def record(self, outcome: str, **details: object) -> None:
        """Write its record, with `details` as further keys. It then no longer counts as running."""
        document = {
            "stage": self._job_id.stage,
            "instance": self._job_id.coordinates,
            "outcome": outcome,
            "started": self._started.isoformat(),
            "seconds": round(time.monotonic() - self._clock, 3),
            "cpu_seconds": usage.cpu_seconds(),
            "peak_memory_bytes": usage.peak_memory_bytes(),
            "host": os.uname().nodename,
        }
        with self._alive:
            schema("attempt").write(self.folder / RECORD, document | self.facts | details)


class Record(Struct, frozen=True):
    """What is read back of an `attempt.json`, which was held to its schema when it was written."""

    outcome: str
    host: str
    seconds: float
    cpu_seconds: float
    peak_memory_bytes: int
    key: str | None = None
    fence: str | None = None
    ticket: str | None = None
    checkpoint: str | None = None
    error: str = ""
    exit_status: int = 0


class Report(NamedTuple):
    """How an attempt stands."""

    job: str
    folder: Path
    outcome: str
    """As in its record; without one, `running` or `killed`."""
    message: str = ""
    exit_status: int = 0
    host: str | None = None
    key: str | None = None

    @property
    def log(self) -> Path:
        return self.folder / LOG


def outcome_of(results: Results, job: str, submission: str) -> str | None:
    """How the last attempt of one submission to a pool ended, if it could record that."""
    records = _newest_first(results, job)
    return next((record.outcome for record in records if record.ticket == submission), None)


def last_fence(results: Results, job: str) -> str | None:
    """What held the newest attempt that got as far as its fence: `landlock` or `hook`."""
    return next((record.fence for record in _newest_first(results, job) if record.fence), None)


def last_record(results: Results, job: str) -> Record:
    return next(_newest_first(results, job))


def _newest_first(results: Results, job: str) -> Iterator[Record]:
    """To list a folder makes NFS look afresh, where it might remember that a file was absent."""
    folders = (folder for folder in reversed(_folders(results, job)) if folder / RECORD in folder.iterdir())
    return (read_document(folder / RECORD, Record) for folder in folders)


def attempts_under(results: Results, job: str, key: str) -> list[Path]:
    """Their folders, from the oldest. One without a record may have had any key, and is among them."""
    return [
        folder
        for folder in _folders(results, job)
        if not (folder / RECORD).exists() or read_document(folder / RECORD, Record).key == key
    ]


def take_attempts(results: Results, other: Results, job: str) -> None:
    """Move them here from the folder that a job kept on another host, as its newest. Each comes once."""
    known = {_unnumbered(folder) for folder in _folders(results, job)}
    for folder in _folders(other, job):
        if _unnumbered(folder) not in known:
            (results.attempts / job).mkdir(parents=True, exist_ok=True)
            shutil.move(folder, _next_folder(results, job, _unnumbered(folder)))


def _folders(results: Results, job: str) -> list[Path]:
    """From the oldest."""
    return sorted((results.attempts / job).glob("[0-9]*Z-*"), key=lambda folder: (_number(folder), folder))


def _next_folder(results: Results, job: str, name: str) -> Path:
    return results.attempts / job / f"{max(map(_number, _folders(results, job)), default=0) + 1:04}-{name}"


def _number(folder: Path) -> int:
    number = folder.name.partition("-")[0]
    return int(number) if number.isdecimal() else 0


def _unnumbered(folder: Path) -> str:
    return folder.name.partition("-")[2]


def last_attempt(results: Results, job: str) -> Report | None:
    """How the newest attempt at the job of that name stands. None if there has been none."""
    logs = (folder / LOG for folder in reversed(_folders(results, job)))
    if (log := next(filter(Path.exists, logs), None)) is None:
        return None
    if is_locked(log):
        return Report(job, log.parent, "running")
    if not log.with_name(RECORD).exists():
        return Report(job, log.parent, "killed", _KILLED, 1)
    record = read_document(log.with_name(RECORD), Record)
    return Report(job, log.parent, record.outcome, record.error, record.exit_status, record.host, record.key)
