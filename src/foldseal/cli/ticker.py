"""A line now and then for each fit under way, since Snakemake is silent until a job ends."""

import sys
import threading
import time

from foldseal.cli.printing import duration
from foldseal.execution.controller import Run
from foldseal.execution.progress import last_epoch
from foldseal.planning.staleness import Standing
from foldseal.provenance.attempts import last_attempt

_FIRST_SECONDS = 10
_LONGEST_SECONDS = 300
_MOST_LINES = 8


def start_ticker(run: Run) -> None:
    fits = [
        name
        for name, job in run.graph.jobs.items()
        if job.job_id.stage == "train" and run.standings[name] is not Standing.DONE
    ]
    threading.Thread(target=_tick, args=(run, fits), daemon=True).start()


def _tick(run: Run, fits: list[str]) -> None:
    """The pauses grow, so that the log of a week's run stays short."""
    pause: float = _FIRST_SECONDS
    while fits:
        time.sleep(pause)
        pause = min(1.25 * pause, _LONGEST_SECONDS)
        reports = filter(None, (last_attempt(run.results, name) for name in fits))
        lines = [
            f"{report.job.removesuffix('/train')}: epoch {line['epoch']:,} of {line['most_epochs']:,}, "
            + (f"loss {line['loss_ema']:.4g}, " if "loss_ema" in line else "")
            + f"at most {duration(line['most_seconds_left'])} left\n"
            for report in reports
            if report.outcome == "running" and (line := last_epoch(report.folder))
        ]
        rest = [f"and {len(lines) - _MOST_LINES} more fits\n"] if len(lines) > _MOST_LINES else []
        sys.stderr.write("".join(lines[:_MOST_LINES] + rest))
