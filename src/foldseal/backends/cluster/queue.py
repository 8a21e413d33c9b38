"""What foldseal needs to know of a scheduler's queue."""

import pkgutil
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from foldseal import digests
from foldseal.backends.cluster.submission import Submission
from foldseal.provenance.layout import Results

SCHEDULERS = ("htcondor", "slurm")
"""Each has a package beside this one, a shipped profile, an extra and an executor plugin of that name."""


class Entry(NamedTuple):
    number: int
    """The scheduler's id of the job."""
    ticket: str
    """The name of its submission's folder."""
    leaving: bool


class Shortage(Enum):
    MEMORY = auto()
    DISK = auto()


class Loss(NamedTuple):
    """How a job left the queue without its outputs."""

    account: str
    """A sentence, or nothing if the scheduler has no more to say than its plugin has."""
    host: str
    shortage: Shortage | None = None


class Queue(Protocol):
    """One results folder's jobs. Any method raises `QueueError` if the scheduler does not answer."""

    scheduler: str
    removal: str
    """The command by which the user can remove them all."""

    def entries(self) -> list[Entry]:
        """All that are still in the queue."""

    def loss(self, submission: Submission, number: int) -> Loss: ...

    def kept_parcel(self, number: int) -> Path | None:
        """What the job last sent for its own restart, which would be deleted with the job."""

    def remove(self, *numbers: int) -> None:
        """A job that is running gets SIGTERM first, and so checkpoints. One that has gone is no fault."""


def queue_of(scheduler: str, results: Results) -> Queue:
    queue: Queue = pkgutil.resolve_name(f"foldseal.backends.{scheduler}.queue:Queue")(results)
    return queue


def tag_of(results: Results) -> str:
    """Its jobs carry this, so that a later run can find them."""
    return digests.of_bytes(bytes(results.root.resolve()))
