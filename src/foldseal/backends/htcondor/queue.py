"""One results folder's jobs in the schedd's queue. They carry a tag, so that a later run can find them."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import htcondor2

from foldseal import digests
from foldseal.backends.htcondor.submission import Submission
from foldseal.errors import QueueError
from foldseal.provenance.layout import Results
from foldseal.study.resources import Resources

_REMOVED, _COMPLETED, _HELD = 3, 4, 5
"""Values of JobStatus."""


class Entry(NamedTuple):
    cluster: int
    submission: str
    """The name of its folder."""
    leaving: bool
    hold_reason: str | None


class Queue:
    def __init__(self, results: Results) -> None:
        self._tag = digests.of_bytes(bytes(results.root.resolve()))

    def describe(self, submission: Submission, resources: Resources, requirements: str) -> dict[str, str]:
        """Submit commands: the tag, and what the job needs beside the site's own `requirements`."""
        commands = {
            "MY.FoldsealResults": f'"{self._tag}"',
            "MY.FoldsealTicket": f'"{submission.folder.name}"',
            "MY.JobBatchName": f'"{submission.name}"',
            "request_cpus": str(resources.cores),
            "request_memory": f"{submission.mem_mb}MB",
            "request_disk": f"{submission.disk_mb}MB",
        }
        if resources.gpus:
            commands["request_gpus"] = str(resources.gpus)
        if hosts := ",".join(resources.avoid_hosts):
            names = ("TARGET.Machine", 'split(TARGET.Machine, ".")[0]')
            clauses = [f'!stringListIMember({name}, "{hosts}")' for name in names]
            commands["requirements"] = " && ".join([f"({requirements})", *clauses])
        return commands

    def entries(self, cluster: int | None = None) -> list[Entry]:
        """All of this folder's jobs, or that one. Raises `QueueError` if the schedd does not answer."""
        with _schedd() as schedd:
            ads = schedd.query(
                self._constraint(cluster), ["ClusterId", "FoldsealTicket", "JobStatus", "HoldReason"]
            )
        return [
            Entry(
                ad["ClusterId"],
                ad["FoldsealTicket"],
                ad["JobStatus"] in (_REMOVED, _COMPLETED),
                ad.get("HoldReason", "") if ad["JobStatus"] == _HELD else None,
            )
            for ad in ads
        ]

    def remove(self, cluster: int) -> None:
        """A job that is running gets SIGTERM first, and so checkpoints."""
        if any(not entry.leaving for entry in self.entries(cluster)):
            with _schedd() as schedd:
                schedd.act(htcondor2.JobAction.Remove, self._constraint(cluster))

    def empty(self, spared: Collection[int], seconds: float) -> None:
        """Remove all but the `spared` clusters, and give them so many `seconds` to leave."""
        deadline = time.monotonic() + seconds
        while others := [entry for entry in self.entries() if entry.cluster not in spared]:
            for entry in others:
                if not entry.leaving:
                    self.remove(entry.cluster)
            if time.monotonic() >= deadline:
                return
            time.sleep(0.5)

    def _constraint(self, cluster: int | None) -> str:
        ours = f'FoldsealResults == "{self._tag}"'
        return ours if cluster is None else f"{ours} && ClusterId == {cluster}"


def last_host(events: Path, cluster: int) -> str:
    """Where that job last ran, by its event log. Empty if it never did."""
    host = ""
    with htcondor2.JobEventLog(str(events)) as log:
        for event in log.events(stop_after=0):
            if event.cluster == cluster and event.type == htcondor2.JobEventType.EXECUTE:
                host = event.get("SlotName", "").rpartition("@")[2]
    return host


@contextmanager
def _schedd() -> Iterator[htcondor2.Schedd]:
    try:
        yield htcondor2.Schedd()
    except htcondor2.HTCondorException as error:
        raise QueueError(f"HTCondor's schedd does not answer: {error} Does condor_q work here?") from error
