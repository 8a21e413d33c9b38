"""`foldseal status`: where a study stands, fit by fit."""

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from foldseal.backends.cluster.submission import on_pool
from foldseal.cli.printing import duration
from foldseal.cli.typesetting import print_table
from foldseal.execution.controller import Run
from foldseal.execution.progress import last_epoch
from foldseal.files import is_locked
from foldseal.planning.scope import pattern
from foldseal.provenance.attempts import Report

_URGENCY = ("failed", "killed", "running", "on pool", "paused", "due", "waiting", "done")
"""A cell of the grid shows the first of these that any of its jobs is in."""

_ALWAYS = ("done", "due", "waiting", "paused", "failed")
_MOST_LOGS = 3
_FOLDS_IN_A_ROW = 10
_MOST_LISTED = 8


def print_status(run: Run, *, why: bool) -> int:
    reports = run.attempts()
    pooled = on_pool(run.results, run.standings)
    states = {**run.standings, **dict.fromkeys(pooled, "on pool")}
    orphaned = bool(pooled) and not is_locked(run.results.lock)
    if not orphaned:  # whatever ended a job that is on the pool again, it is being retried
        reports = [last for last in reports if last.outcome == "running" or states[last.job] != "on pool"]
    states |= {report.job: report.outcome for report in reports}
    _print_grid(run, states)
    _print_counts(run, states)
    _print_fences(run)
    _print_progress(run, reports)
    if orphaned:
        command = _command(run, [None])
        print(f"\nNo run is watching the pool's jobs, and some may have ended. To take them over: {command}")
    if why:
        _print_reasons(run)
    print_failures(run, [report for report in reports if report.exit_status])
    if run.is_done:
        print(f"\nUp to date. The bundle is {run.results.bundle()}")
    return int(any(report.outcome in ("failed", "killed") for report in reports))


def print_failures(run: Run, failures: Iterable[Report]) -> None:
    """Each cause once, however many folds share it, with some logs and the command that reruns just them."""
    by_cause: dict[str, list[Report]] = {}
    for failure in failures:
        by_cause.setdefault(_cause(failure.message), []).append(failure)
    sys.stdout.flush()
    for first, *others in by_cause.values():
        more = f" and {len(others)} more" if others else ""
        lines = [f"\nfoldseal: {first.job}{more} {first.outcome.replace('killed', 'died')}.", first.message]
        shown = [first, *others][:_MOST_LOGS]
        lines += [f"Log: {own.log}{f' (on {own.host})' if own.host else ''}" for own in shown]
        jobs = [run.graph.jobs[failure.job].job_id for failure in (first, *others)]
        parts = dict.fromkeys(map(pattern, jobs) if len(jobs) <= _MOST_LOGS else (job.arm for job in jobs))
        lines.append(f"Rerun: {_command(run, parts)}")
        print(*lines, sep="\n", file=sys.stderr)


def _cause(message: str) -> str:
    """Failures that differ only in their numbers have one cause."""
    return re.sub(r"(?<!line )(?<![\w.])-?\d[\d.,e+-]*", "#", message)


def _command(run: Run, parts: Iterable[str | None]) -> str:
    words = [] if None in parts else [word for part in parts for word in ("--only", str(part))]
    words += (word for seed in run.seeds for word in ("--seed", str(seed)))
    # The shell's own folder is another only after --workdir.
    words += (
        []
        if Path(os.environ.get("PWD", ".")).resolve() == Path.cwd() or not run.study_file.is_absolute()
        else ["--workdir", str(Path.cwd())]
    )
    return shlex.join(["foldseal", "run", str(run.study_file), *words, *run.via()])


def _print_grid(run: Run, states: Mapping[str, str]) -> None:
    """A row for each arm and one for the rest of each fold: its view, proof and baselines."""
    cells: dict[tuple[str, str], set[str]] = {}
    for name, job in run.graph.jobs.items():
        if job.job_id.view:
            cells.setdefault((job.job_id.arm or "(views)", job.job_id.view), set()).add(states[name])
    rows, views = sorted({row for row, _ in cells}), list(dict.fromkeys(view for _, view in cells))
    for start in range(0, len(views), _FOLDS_IN_A_ROW):
        shown = views[start : start + _FOLDS_IN_A_ROW]
        grid = [[row, *(min(cells[row, view], key=_URGENCY.index) for view in shown)] for row in rows]
        print_table([[run.study.name, *shown], *grid])
        print()


def _print_counts(run: Run, states: Mapping[str, str]) -> None:
    counts: dict[str, Counter[str]] = {}
    for name, job in run.graph.jobs.items():
        counts.setdefault(job.job_id.stage, Counter())[states[name]] += 1
    columns = [*_ALWAYS, *sorted(set(states.values()).difference(_ALWAYS))]
    rows = [[stage, *(count[column] or "." for column in columns)] for stage, count in counts.items()]
    print_table([["stage", *columns], *rows])


def _print_fences(run: Run) -> None:
    counts = Counter(run.fences())
    words = {"landlock": "Landlock held {:,} job(s)", "hook": "the audit hook alone held {:,} job(s)"}
    if counts:
        print(
            f"\nFence: {', and '.join(words[name].format(counts[name]) for name in words if counts[name])}."
        )
    if counts["hook"]:
        print("Without Landlock, what C libraries and other programs open is not held.")


def _print_progress(run: Run, reports: Iterable[Report]) -> None:
    rows = [
        [
            run.graph.jobs[report.job].job_id.folder.removeprefix("fits/").rstrip("/"),
            report.outcome,
            f"{line.epoch} of {line.most_epochs}",
            "" if line.loss_ema is None else f"{line.loss_ema:.4g}",
            f"{line.peak_memory_bytes / 2**20:,.0f} MB",
            duration(line.most_seconds_left),
        ]
        for report in reports
        if (line := last_epoch(report.folder))
    ]
    if rows:
        print()
        print_table([["fit", "", "epoch", "loss", "memory", "left, at most"], *rows])


def _print_reasons(run: Run) -> None:
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for name, reasons in run.reasons().items():
        groups.setdefault((run.graph.jobs[name].job_id.stage, tuple(reasons)), []).append(name)
    for (_, causes), (first, *others) in groups.items():
        more = f" and {len(others)} more like it" if others else ""
        unlisted = [f"and {len(causes) - _MOST_LISTED} more"] if len(causes) > _MOST_LISTED else []
        print(f"\n{first}{more}:", *causes[:_MOST_LISTED], *unlisted, sep="\n  ")
