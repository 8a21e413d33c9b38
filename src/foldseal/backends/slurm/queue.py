"""One results folder's jobs in Slurm's queue. Only squeue is asked, so no accounting is needed."""

import re
import shutil
import subprocess
import time
from typing import NamedTuple

from foldseal.backends.cluster.queue import Entry, Loss, Shortage, tag_of
from foldseal.backends.cluster.submission import Submission
from foldseal.errors import QueueError
from foldseal.provenance.layout import Results

COMPLETED = "COMPLETED"
_ENDINGS = {
    COMPLETED: "It completed.",
    "BOOT_FAIL": "Its node could not boot.",
    "CANCELLED": "It was cancelled.",
    "DEADLINE": "It missed its deadline.",
    "FAILED": "It stopped before it had finished.",
    "NODE_FAIL": "Its node failed.",
    "OUT_OF_MEMORY": "It ran out of memory.",
    "PREEMPTED": "It was preempted.",
    "TIMEOUT": "It reached its time limit.",
}

_TICKET = re.compile(r"@([0-9a-f]{12})$")
_OUT_OF_MEMORY = re.compile(r"(?i)slurmstepd.*(exceeded.* memory limit|oom[-_]kill)")
"""Without cgroups, or if only a child was killed, Slurm says so in the job's log and not in its state."""

_PATIENCE_SECONDS = 120
_PAUSES = (1, 2, 4, 8)
"""Seconds, between the tries at a command. A busy controller does not answer every time."""


class Listed(NamedTuple):
    ticket: str
    state: str
    host: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDINGS


class Queue:
    scheduler = "slurm"

    def __init__(self, results: Results) -> None:
        self.job_name = f"foldseal-{results.root.name}-{tag_of(results)[:16]}"
        self.removal = f"scancel --name={self.job_name}"

    def listed(self) -> dict[int, Listed]:
        """By their numbers. Slurm forgets a job some minutes after it has ended."""
        options = ("--me", "--all", "--noheader", "--states=all", "--format=%i|%T|%N|%k")
        lines = _call("squeue", *options, f"--name={self.job_name}").splitlines()
        rows = (line.split("|", 3) for line in lines if _TICKET.search(line))
        return {
            int(number): Listed(comment.rpartition("@")[2], state, host)
            for number, state, host, comment in rows
        }

    def entries(self) -> list[Entry]:
        queued = {number: own for number, own in self.listed().items() if not own.has_ended}
        return [Entry(number, own.ticket, own.state == "COMPLETING") for number, own in queued.items()]

    def loss(self, submission: Submission, number: int) -> Loss:
        own = self.listed().get(number, Listed("", "", ""))
        is_short = own.state == "OUT_OF_MEMORY" or _OUT_OF_MEMORY.search(submission.said)
        account = f"Slurm's job {number} has ended. {_ENDINGS.get(own.state, '')}".strip()
        return Loss(account, own.host, Shortage.MEMORY if is_short else None)

    def kept_parcel(self, number: int) -> None:
        """Slurm transfers no files."""

    def remove(self, *numbers: int) -> None:
        if numbers:
            _call("scancel", "--quiet", *map(str, numbers))


def comment(submission: Submission) -> str:
    """What a job's comment must end in."""
    return f"{submission.name.replace('/', '.')}@{submission.folder.name}"


def _call(*command: str) -> str:
    for pause in _PAUSES if shutil.which(command[0]) else ():
        try:
            return _call_once(command)
        except QueueError:
            time.sleep(pause)
    return _call_once(command)


def _call_once(command: tuple[str, ...]) -> str:
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE_SECONDS, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        said = getattr(error, "stderr", None) or error
        raise QueueError(f"Slurm does not answer: {str(said).strip()}. Does squeue work here?") from error
