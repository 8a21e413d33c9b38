"""A run without a terminal: a line for each fit that ends, and now and then one for each that runs."""

import sys
import threading
from contextlib import suppress

from foldseal.cli.board import DONE, Board
from foldseal.cli.printing import duration
from foldseal.execution.progress import last_epoch
from foldseal.provenance.attempts import last_attempt, last_record
from foldseal.provenance.layout import Results

_FIRST_SECONDS = 10
_LONGEST_SECONDS = 300
_MOST_LINES = 8


class Ticker:
    def __init__(self, board: Board, results: Results) -> None:
        self._board = board
        self._results = results
        self._stopped = threading.Event()
        threading.Thread(target=self._tick, daemon=True).start()

    def ended(self, name: str) -> None:
        job_id = self._board.jobs[name]
        if self._board.ends_a_fit(job_id) and self._board.states[name] == DONE:
            done, fits = self._board.count_fits()
            _show(f"[{done:,}/{fits:,}] {job_id.arm} {self._board.place(job_id)}: {self._outcome(name)}\n")

    def stop(self) -> None:
        self._stopped.set()

    def _outcome(self, name: str) -> str:
        report = last_attempt(self._results, name)
        if report is None or report.outcome != "computed" or not (progress := last_epoch(report.folder)):
            return "restored" if report and report.outcome == "restored" else "done"
        epochs = "1 epoch" if progress.epoch == 1 else f"{progress.epoch:,} epochs"
        epochs = "fitted" if progress.most_epochs == 1 and progress.loss_ema is None else epochs
        loss = "" if progress.loss_ema is None else f", loss {progress.loss_ema:.4g}"
        return f"{epochs} in {duration(last_record(self._results, name).seconds)}{loss}"

    def _tick(self) -> None:
        """The pauses grow, so that the log of a week's run stays short."""
        pause: float = _FIRST_SECONDS
        while not self._stopped.wait(pause):
            pause = min(1.25 * pause, _LONGEST_SECONDS)
            lines = []
            for arm, place, progress in self._board.running_fits():
                if progress:
                    loss = "" if progress.loss_ema is None else f"loss {progress.loss_ema:.4g}, "
                    lines.append(
                        f"{arm} {place}: epoch {progress.epoch:,} of {progress.most_epochs:,}, {loss}"
                        f"at most {duration(progress.most_seconds_left)} left\n"
                    )
            if len(lines) > _MOST_LINES:
                lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more fits\n"]
            tried, trials = self._board.count_trials()
            lines += [f"Tuning: {tried:,} of {trials:,} trials\n"] if tried < trials else []
            _show("".join(lines))


def _show(text: str) -> None:
    """A run goes on though nobody reads this any more, as behind `| head`."""
    with suppress(OSError):
        sys.stderr.write(text)
