"""Schedules and early stopping. Each is a function of the history, with no state of its own."""

import math
from dataclasses import dataclass

from foldseal.errors import InputError, suggest
from foldseal.training.history import History, Stop


@dataclass(frozen=True)
class Cosine:
    """Lower the rate of `learner.optimizer` along half a cosine, from `rate` to 0 after `epochs`.

    A learner without an optimizer has no rate, and is left alone: arms of both sorts may share their hooks.
    """

    rate: float
    epochs: int
    delay: int = 0
    """So many of those epochs stay at `rate`, for the learner's warm-up."""

    def begin(self, learner: object) -> None:
        self(learner, History())

    def __call__(self, learner: object, history: History) -> None:
        if not hasattr(learner, "optimizer"):
            return
        done = min(max(len(history.current) - self.delay, 0) / max(self.epochs - self.delay, 1), 1)
        for group in learner.optimizer.param_groups:
            group["lr"] = self.rate * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class Plateau:
    """Stop once `patience` epochs in a row have failed to beat the best before them by a margin."""

    metric: str = "loss"
    patience: int = 10
    margin: float = 0.0
    relative: float = 0.0
    """A further margin, as a share of that best."""

    def __post_init__(self) -> None:
        if self.patience < 1:
            raise InputError("A plateau's patience must be at least 1.")

    def __call__(self, learner: object, history: History) -> Stop | None:
        if self.metric not in history.epochs[-1]:
            raise InputError(f'This fit has no "{self.metric}". {suggest(self.metric, history.epochs[-1])}')
        values = [metrics[self.metric] for metrics in history.current]
        before, recent = values[: -self.patience], values[-self.patience :]
        if before and min(recent) >= (best := min(before)) - self.margin - self.relative * abs(best):
            return Stop.PLATEAU
        return None
