"""Where a run under way stands: each job's state, each running fit's epoch, and the time left."""

import time
from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple, Protocol

from foldseal.cli.printing import duration
from foldseal.execution.controller import Run
from foldseal.execution.progress import Progress, last_epoch
from foldseal.format.job_id import JobId
from foldseal.planning.catalogue import REFIT, SNAPSHOT, TRAIN, TRIAL
from foldseal.planning.staleness import Standing
from foldseal.provenance.attempts import last_attempt

DONE, RUNNING, WAITING, FAILED = "done", "running", "waiting", "failed"
_FITTING = (TRAIN.name, TRIAL.name, REFIT.name)


class Display(Protocol):
    """What shows a board."""

    def ended(self, name: str) -> None: ...

    def stop(self) -> None: ...


class RunningFit(NamedTuple):
    arm: str
    place: str
    progress: Progress | None
    """None before its first epoch has ended."""


class Board:
    """The scheduler's threads write to it, and a display's thread reads it."""

    def __init__(self, run: Run) -> None:
        self.study = run.study.name
        self._results = run.results
        self._began = time.monotonic()
        wanted = run.graph.with_ancestors(run.targets)
        self.jobs = {name: job.job_id for name, job in run.graph.jobs.items() if name in wanted}
        self.states = {name: DONE if run.standings[name] is Standing.DONE else WAITING for name in self.jobs}
        self._started: dict[str, float] = {}
        self._seconds: dict[tuple[str, str | None], list[float]] = {}
        self._most_at_once = 1
        self._has_seeds = len(run.study.settings.seeds) > 1

    def start(self, name: str) -> None:
        self._started[name] = time.monotonic()
        self.states[name] = RUNNING
        self._most_at_once = max(self._most_at_once, len(self._started))

    def end(self, name: str, *, succeeded: bool) -> None:
        started = self._started.pop(name, None)
        self.states[name] = DONE if succeeded else FAILED
        if succeeded and started:
            self._seconds.setdefault(_sort_of(self.jobs[name]), []).append(time.monotonic() - started)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def headline(self) -> str:
        """Such as `10 of 20 fits, 11 s, about 6 s left`."""
        done, fits = self.count_fits()
        parts = [f"{done:,} of {fits:,} fits", duration(max(round(self.seconds), 1))]
        tried, trials = self.count_trials()
        parts[1:1] = [f"{tried:,} of {trials:,} trials"] if trials else []
        if (left := self.seconds_left()) and left >= 1:
            parts.append(f"about {duration(round(left))} left")
        return ", ".join(parts)

    def count_fits(self) -> tuple[int, int]:
        """Those that have been trained, and all."""
        states = [self.states[name] for name, job_id in self.jobs.items() if self.ends_a_fit(job_id)]
        return states.count(DONE), len(states)

    def count_trials(self) -> tuple[int, int]:
        """Likewise, of the fits that tuning makes."""
        states = [self.states[name] for name, job_id in self.jobs.items() if job_id.trial]
        return states.count(DONE), len(states)

    @staticmethod
    def ends_a_fit(job_id: JobId) -> bool:
        return job_id.stage == TRAIN.name and job_id.extensions is None

    def place(self, job_id: JobId) -> str:
        """Such as `fold-2`, with the seed if there are several."""
        seed = [f"seed-{job_id.seed}"] if self._has_seeds else []
        inner = [] if job_id.inner is None else [f"inner-{job_id.inner}"]
        gate = [f"gate {job_id.gate}"] if job_id.gate else []
        trial = [f"trial {job_id.trial[:4]}.{job_id.trial_fold}"] if job_id.trial else []
        refit = [] if job_id.refit is None else [f"refit-{job_id.refit}"]
        return " ".join([str(job_id.view), *seed, *inner, *gate, *trial, *refit])

    def running_fits(self) -> Iterator[RunningFit]:
        for name in list(self._started):
            if self.jobs[name].stage in _FITTING or self.jobs[name].gate:
                yield RunningFit(str(self.jobs[name].arm), self.place(self.jobs[name]), self._progress(name))

    def running_stages(self) -> list[str]:
        """But for those of the fits, which have lines of their own."""
        stages = {self.jobs[name].stage for name in list(self._started)}
        return sorted(stages - {*_FITTING, SNAPSHOT.name})

    def seconds_left(self) -> float | None:
        """A job is taken to last as long as those like it have. None until some fit gives a measure."""
        now = time.monotonic()
        usual = {sort: fmean(seconds) for sort, seconds in list(self._seconds.items())}
        running = []
        for name, started in list(self._started.items()):
            sort, spent = _sort_of(self.jobs[name]), now - started
            at_most = progress.most_seconds_left if (progress := self._progress(name)) else None
            if at_most is not None and usual.setdefault(sort, spent + at_most) < spent:
                running.append(at_most)
            else:
                running.append(max(usual.get(sort, 0) - spent, 0))
        fits = [seconds for (stage, _), seconds in usual.items() if stage in _FITTING]
        waiting = Counter(
            _sort_of(self.jobs[name]) for name, state in self.states.items() if state == WAITING
        )
        if not fits:
            return None
        work = sum(
            count * usual.get(sort, fmean(fits) if sort[0] in _FITTING else 0)
            for sort, count in waiting.items()
        )
        return max([(work + sum(running)) / self._most_at_once, *running])

    def _progress(self, name: str) -> Progress | None:
        report = last_attempt(self._results, name)
        return last_epoch(report.folder) if report and report.outcome == "running" else None


def _sort_of(job_id: JobId) -> tuple[str, str | None]:
    return job_id.stage, job_id.arm
