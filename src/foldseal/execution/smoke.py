"""A few steps of one fit, apart from the real results, and what they say that the whole fit will need."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from foldseal.execution.scratch_runs import apart, work
from foldseal.files import read_json
from foldseal.planning.scope import matching
from foldseal.planning.wiring import rehearsal, wire
from foldseal.study.file import Study

_MARGIN = 1.3


class Needs(NamedTuple):
    fit: str
    fits: int
    """In the whole study."""
    epochs: int
    epoch_seconds: float
    seconds: float
    peak_mb: int
    mem_mb: int
    disk_mb: int


def smoke(study: Study, only: Sequence[str]) -> Needs:
    real = wire(study)
    chosen = matching(real, only) if only else real.jobs
    fits = [
        job.job_id
        for job in real.jobs.values()
        if job.job_id.stage == "snapshot" and job.job_id.inner is None
    ]
    job = rehearsal(study, next(fit for fit in fits if fit.name in chosen))
    with apart(replace(real, jobs={**real.jobs, job.job_id.name: job})) as graph:
        record = work(graph, *filter(graph.with_ancestors([job.job_id.name]).__contains__, graph.jobs))
        measured = read_json(graph.path(job.job_id.file("rehearsal.json")))
        view_bytes = graph.path(job.inputs["view"]).stat().st_size

    peak, album = record["peak_memory_bytes"], measured["album_bytes"]
    return Needs(
        fit=job.job_id.folder.rstrip("/"),
        fits=len(fits),
        epochs=measured["epochs"],
        epoch_seconds=measured["epoch_seconds"],
        seconds=record["seconds"]
        - measured["rehearsal_seconds"]
        + measured["epochs"] * measured["epoch_seconds"],
        peak_mb=round(peak / 2**20),
        # Writing a state takes two copies of it in memory. On disk there are checkpoints, or the parcel.
        mem_mb=_request(peak + 3 * album),
        disk_mb=_request(view_bytes + 4 * (measured["state_bytes"] + 2 * album)),
    )


def _request(size: float) -> int:
    return 100 * math.ceil(size * _MARGIN / 2**20 / 100)
