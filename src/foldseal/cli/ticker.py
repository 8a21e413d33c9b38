"""A line now and then for each fit under way, since Snakemake is silent until a job ends."""

import sys
import threading
import time
from pathlib import Path

from foldseal.cli.printing import duration
from foldseal.execution.controller import Run
from foldseal.execution.progress import last_epoch
from foldseal.format.job_id import JobId
from foldseal.planning.staleness import Standing
from foldseal.provenance.attempts import last_attempt
from foldseal.provenance.layout import Results

_FIRST_SECONDS = 10
_LONGEST_SECONDS = 300
_MOST_LINES = 8


def start_ticker(run: Run) -> None:
    """Print those lines from a thread, until the process ends."""
    fits = [
        job.job_id
        for name, job in run.graph.jobs.items()
        if job.job_id.stage == "train" and run.standings[name] is not Standing.DONE
    ]
    if fits:
        threading.Thread(target=_tick, args=(run.results, fits), daemon=True).start()


def _tick(results: Results, fits: list[JobId]) -> None:
    """The pauses grow, so that the log of a week's run stays short."""
    pause: float = _FIRST_SECONDS
    while True:
        time.sleep(pause)
        pause = min(1.25 * pause, _LONGEST_SECONDS)
        lines = [line for fit in fits if (line := _line(results, fit))]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more fits\n"]
        sys.stderr.write("".join(lines))


def _line(results: Results, fit: JobId) -> str | None:
    report = last_attempt(results, fit.name)
    if not report or report.outcome != "running" or not (progress := last_epoch(report.folder)):
        return None
    loss = "" if progress.loss_ema is None else f"loss {progress.loss_ema:.4g}, "
    return (
        f"{Path(fit.folder)}: epoch {progress.epoch:,} of {progress.most_epochs:,}, {loss}"
        f"at most {duration(progress.most_seconds_left)} left\n"
    )
