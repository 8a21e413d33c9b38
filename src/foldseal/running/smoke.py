"""A few steps of one fit, apart from the real results, and what they say that the whole fit will need."""

import math
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from foldseal.errors import FoldsealError, InputError
from foldseal.files import Json, lock, read_json
from foldseal.provenance.attempts import RECORD, last_attempt
from foldseal.provenance.layout import SMOKE, STORE, Results
from foldseal.provenance.store import Store
from foldseal.running.scope import matching
from foldseal.running.wiring import rehearsal, wire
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
    """It has a store of its own. Its folder is kept only after a failure, for the log."""
    real = wire(study)
    chosen = matching(real, only) if only else real.jobs
    fits = [job.instance for job in real.jobs.values() if job.instance.stage == "snapshot"]
    job = rehearsal(study, next(fit for fit in fits if fit.name in chosen))
    results = Results(SMOKE / study.name)
    graph = replace(real, results=results, jobs={**real.jobs, job.instance.name: job})

    with (
        Store(STORE).in_use(),
        lock(results.root.with_name(f".{study.name}.lock"), "Another smoke run of this study is going."),
    ):
        shutil.rmtree(results.root, ignore_errors=True)
        graph.save()
        needed = graph.with_ancestors([job.instance.name])
        for name in filter(needed.__contains__, graph.jobs):
            record = _work(results, name)
        measured = read_json(graph.path(job.instance.file("rehearsal.json")))
        view_bytes = graph.path(job.inputs["view"]).stat().st_size
        shutil.rmtree(results.root)

    peak, album = record["peak_memory_bytes"], measured["album_bytes"]
    return Needs(
        fit=job.instance.folder.rstrip("/"),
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


def _work(results: Results, name: str) -> Json:
    command = [sys.executable, "-P", "-m", "foldseal.running.worker"]
    command += [str(results.root), name, str(results.root / "store")]
    ran = subprocess.run(
        command, env=os.environ | {"PYTHONHASHSEED": "0"}, capture_output=True, text=True, check=False
    )
    report = last_attempt(results, name)
    if report is None or ran.returncode:
        cause = f"{report.message}\nLog: {report.log}" if report else ran.stderr
        error = InputError if ran.returncode == InputError.exit_status else FoldsealError
        raise error(f"The smoke run failed in {name}.\n{cause}")
    return dict(read_json(report.folder / RECORD))


def _request(size: float) -> int:
    return 100 * math.ceil(size * _MARGIN / 2**20 / 100)
