"""Which jobs are up to date, judged by content alone."""

from collections.abc import Collection
from enum import StrEnum
from functools import cache

from foldseal.errors import IntegrityError
from foldseal.format.bag import is_intact
from foldseal.format.receipts import Receipt
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.layout import POINTER
from foldseal.provenance.memo import Memo


class Standing(StrEnum):
    DONE = "done"
    """Its outputs are the ones that its receipt records, for the present inputs, settings and code."""
    DUE = "due"
    """Its inputs are ready, and it has to be restored or computed."""
    WAITING = "waiting"
    """It waits for a job that is not done."""


def standings_of(graph: JobGraph, memo: Memo, due: Collection[str] = ()) -> dict[str, Standing]:
    """The `due` jobs are not done, whatever their receipts say."""

    @cache
    def digest_of(name: str) -> str:
        return graph.digest(name, memo)

    def is_done(job: Job) -> bool:
        try:
            recorded = Receipt.read(graph.path(job.job_id.receipt))
            outputs = {name: digest_of(job.job_id.file(name)) for name in job.files}
            expected = job.receipt(digest_of, outputs)
        except (IntegrityError, OSError):
            return False
        # Python holds 1, 1.0 and True equal, and a key does not.
        if recorded != expected or recorded.key != expected.key:
            return False
        return POINTER not in outputs or is_intact(graph.results.bundle(), memo.of_file)

    standings: dict[str, Standing] = {}
    unsettled: set[str] = set()
    for name, job in graph.jobs.items():
        if not unsettled.isdisjoint(job.awaited):
            standings[name] = Standing.WAITING
        else:
            standings[name] = Standing.DONE if name not in due and is_done(job) else Standing.DUE
        if standings[name] is not Standing.DONE:
            unsettled.update(job.products)
    return standings
