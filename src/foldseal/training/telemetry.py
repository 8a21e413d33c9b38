"""A fit's running log: one JSON line for each epoch. It has times and memory, so it is never sealed."""

import json
import sys
import time
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from statistics import fmean

from foldseal.provenance.usage import peak_memory_bytes
from foldseal.training.history import History
from foldseal.training.loop import Phase

WINDOW = 10
"""Epochs, for the loss's mean and for the pace."""

DECAY = 0.9


class Telemetry:
    """An observer of the loop. The smoothed losses follow from the history, so a resume changes none."""

    def __init__(self, log: Path, phases: Sequence[Phase], board: Path | None = None) -> None:
        """`phases` include any that have ended. `board` is a folder for TensorBoard."""
        self._log = log
        self._phases = phases
        self._durations: deque[float] = deque(maxlen=WINDOW)
        self._ema: float | None = None
        self._smoothed = 0
        self._board = None
        if board:  # by name, so that a fit can do without torch
            self._board = import_module("torch.utils.tensorboard").SummaryWriter(str(board))
        self._clock = time.monotonic()

    def __call__(self, learner: object, history: History) -> None:
        now = time.monotonic()
        self._durations.append(now - self._clock)
        self._clock = now
        epoch = len(history.epochs)
        figures = history.epochs[-1] | self._losses(history)
        left = sum(phase.epochs for phase in self._phases[len(history.phases) :]) - len(history.current)
        line = figures | {
            "epoch": epoch,
            "most_epochs": epoch + left,
            "updates": getattr(learner, "updates", None),
            "time": datetime.now(UTC).isoformat(),
            "seconds": round(self._durations[-1], 6),
            "most_seconds_left": round(left * fmean(self._durations), 3),
            "peak_memory_bytes": peak_memory_bytes(),
            "peak_gpu_bytes": _peak_gpu_bytes(),
        }
        if journal := getattr(learner, "journal", None):
            line["steps"] = journal
        with self._log.open("a", encoding="ascii") as file:
            file.write(json.dumps(line) + "\n")
        if self._board:
            for name, value in figures.items():
                self._board.add_scalar(name, value, epoch)

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _losses(self, history: History) -> dict[str, float | None]:
        if "loss" not in history.epochs[-1]:
            return {}
        for loss in _losses(history.epochs[self._smoothed :]):
            self._ema = loss if self._ema is None else DECAY * self._ema + (1 - DECAY) * loss
        self._smoothed = len(history.epochs)
        return {"loss_mean": fmean(_losses(history.epochs[-WINDOW:])), "loss_ema": self._ema}


def _peak_gpu_bytes() -> int | None:
    cuda = sys.modules.get("torch.cuda")
    return int(cuda.max_memory_allocated()) if cuda and cuda.is_available() else None


def _losses(epochs: Sequence[dict[str, float]]) -> list[float]:
    return [metrics["loss"] for metrics in epochs if "loss" in metrics]
