"""A few steps of one fit, apart from the real results, and what they say that the whole fit will need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from foldseal.execution.scratch_runs import apart, failure_of, work
from foldseal.format.documents import read_document
from foldseal.planning.catalogue import DATASET, SNAPSHOT, name_of
from foldseal.planning.jobs import JobGraph
from foldseal.planning.scope import matching
from foldseal.planning.training_jobs import REHEARSAL
from foldseal.planning.wiring import rehearsal, wire
from foldseal.provenance.attempts import last_record
from foldseal.stages.rehearsal import Rehearsal
from foldseal.study.study import Study

_MARGIN = 1.3


class Needs(NamedTuple):
    fit: str
    fits: int
    """In the whole study, with the trials of tuning."""
    epochs: int
    epoch_seconds: float
    seconds: float
    peak_mb: int
    mem_mb: int
    disk_mb: int
    host: str


def smoke(study: Study, only: Sequence[str], send: Callable[[JobGraph, str], int] | None = None) -> Needs:
    """Rehearse the first fit, or the first that `only` names.

    `send` runs that one job on a cluster, and returns its exit status. What it reads is made here.
    """
    real = wire(study)
    chosen = matching(real, only) if only else real.jobs
    ids = (job.job_id for job in real.jobs.values())
    fits = [job_id for job_id in ids if job_id.stage == SNAPSHOT.name and job_id.inner is None]
    job = replace(rehearsal(study, next(fit for fit in fits if fit.name in chosen)), recompute=True)
    name = job.job_id.name
    with apart(replace(real, jobs={**real.jobs, name: job})) as graph:
        here = graph.with_ancestors([name]) - ({name} if send else set())
        work(graph, *filter(here.__contains__, graph.jobs), warm=False)
        if send and (status := send(graph, name)):
            raise failure_of(graph, name, status)
        record = last_record(graph.results, name)
        measured = read_document(graph.path(job.job_id.file(REHEARSAL.file)), Rehearsal)
        data_bytes = graph.path(name_of(DATASET)).stat().st_size

    return Needs(
        fit=job.job_id.folder.rstrip("/"),
        fits=len(fits) + sum(bool(job.job_id.trial) for job in real.jobs.values()),
        epochs=measured.epochs,
        epoch_seconds=measured.epoch_seconds,
        seconds=record.seconds - measured.seconds + measured.epochs * measured.epoch_seconds,
        peak_mb=round(record.peak_memory_bytes / 2**20),
        # Writing a state takes two copies of it in memory. On disk there are checkpoints, or the parcel.
        mem_mb=_request(record.peak_memory_bytes + 3 * measured.snapshot_bytes),
        disk_mb=_request(data_bytes + 4 * (measured.state_bytes + 2 * measured.snapshot_bytes)),
        host=record.host,
    )


def _request(size: float) -> int:
    return 100 * math.ceil(size * _MARGIN / 2**20 / 100)
