"""One results folder's jobs in the schedd's queue."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import htcondor2

from foldseal.backends.cluster.queue import Entry, Loss, Shortage, tag_of
from foldseal.backends.cluster.submission import PARCEL, Submission
from foldseal.errors import QueueError
from foldseal.provenance.layout import Results

_REMOVED, _COMPLETED, _HELD = 3, 4, 5
"""Values of JobStatus."""

_BY_A_PERSON = (1, 15)
_OUT_OF_RESOURCES = 34
_BY_A_POLICY = (3, 21, 26)
"""Values of HoldReasonCode. A site's policy says only in words what it found."""

_SPOOL_FAN = 10_000


class Queue:
    scheduler = "htcondor"

    def __init__(self, results: Results) -> None:
        self.tag = tag_of(results)
        self.removal = f"condor_rm -constraint '{self._constraint(None)}'"
        self.events = results.pool / "events.log"
        """One log for all runs, since a job that is taken over goes on writing where it was told to."""

    def entries(self) -> list[Entry]:
        return [Entry(ad["ClusterId"], ad["FoldsealTicket"], _is_leaving(ad)) for ad in self._ads()]

    def is_to_be_left_alone(self, number: int) -> bool:
        """Of a job that was held: whether a person did that, or it has been released since."""
        return any(
            ad["HoldReasonCode"] in _BY_A_PERSON if ad["JobStatus"] == _HELD else not _is_leaving(ad)
            for ad in self._ads(number)
        )

    def loss(self, submission: Submission, number: int) -> Loss:
        host = self._last_host(number)
        for ad in self._ads(number):
            if ad["JobStatus"] == _HELD:
                reason = ad.get("HoldReason", "")
                return Loss(
                    f"HTCondor held it: {reason.rstrip('.')}.", host, shortage(ad["HoldReasonCode"], reason)
                )
        return Loss("", host)

    def kept_parcel(self, number: int) -> Path:
        return Path(
            htcondor2.param["SPOOL"], str(number % _SPOOL_FAN), "0", f"cluster{number}.proc0.subproc0", PARCEL
        )

    def remove(self, *numbers: int) -> None:
        if staying := [
            f"{own.number}.0" for own in self.entries() if own.number in numbers and not own.leaving
        ]:
            with _schedd() as schedd:
                schedd.act(htcondor2.JobAction.Remove, staying)

    def _ads(self, number: int | None = None) -> list[Any]:
        wanted = ["ClusterId", "FoldsealTicket", "JobStatus", "HoldReason", "HoldReasonCode"]
        with _schedd() as schedd:
            return list(schedd.query(self._constraint(number), wanted))

    def _constraint(self, number: int | None) -> str:
        ours = f'FoldsealResults == "{self.tag}"'
        return ours if number is None else f"{ours} && ClusterId == {number}"

    def _last_host(self, number: int) -> str:
        """Empty if the job never ran."""
        host = ""
        with htcondor2.JobEventLog(str(self.events)) as log:
            for event in log.events(stop_after=0):
                if event.cluster == number and event.type == htcondor2.JobEventType.EXECUTE:
                    host = event.get("SlotName", "").rpartition("@")[2]
        return host


def shortage(code: int, reason: str) -> Shortage | None:
    """What a held job had too little of. A failed transfer may well have "disk" or "memory" in its path."""
    if code != _OUT_OF_RESOURCES and code not in _BY_A_POLICY:
        return None
    if re.search(r"(?i)disk|scratch", reason):
        return Shortage.DISK
    is_memory = code == _OUT_OF_RESOURCES or re.search(r"(?i)memory|ResidentSetSize|\b(RAM|RSS)\b", reason)
    return Shortage.MEMORY if is_memory else None


def _is_leaving(ad: Any) -> bool:
    return ad["JobStatus"] in (_REMOVED, _COMPLETED)


@contextmanager
def _schedd() -> Iterator[htcondor2.Schedd]:
    try:
        yield htcondor2.Schedd()
    except htcondor2.HTCondorException as error:
        raise QueueError(f"HTCondor's schedd does not answer: {error} Does condor_q work here?") from error
