"""Any of torch's schedules of the learning rate, in place of a phase's cosine."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from foldseal.errors import InputError
from foldseal.training.adam import AdamW
from foldseal.training.history import History
from foldseal.training.selection import VALIDATION_LOSS


class Schedule:
    """It takes one step after each epoch, from `rate`. Without `make`, the rate stays fixed.

    The scheduler drives an optimizer of its own, whose settings are copied to the learner's. It can therefore
    be brought up to any epoch from the history, and a checkpoint needs nothing of it.
    """

    stateless = True

    def __init__(
        self, rate: float, make: Callable[..., LRScheduler] | None, arguments: Mapping[str, object]
    ) -> None:
        self._rate = rate
        self._make = make
        self._arguments = arguments

    def begin(self, learner: Any) -> None:
        self._optimizer = AdamW([torch.zeros(())], self._rate)
        self._steps = 0
        try:
            self._scheduler = self._make(self._optimizer, **self._arguments) if self._make else None
        except (TypeError, ValueError) as error:
            raise InputError(f'The rate_schedule cannot be made from its "with": {error}') from error
        self._pass_on(learner)

    def __call__(self, learner: Any, history: History) -> None:
        for metrics in history.current[self._steps :]:
            self._optimizer.step()
            if isinstance(self._scheduler, ReduceLROnPlateau):
                self._scheduler.step(metrics.get(VALIDATION_LOSS, metrics["loss"]))
            elif self._scheduler:
                self._scheduler.step()
        self._steps = len(history.current)
        self._pass_on(learner)

    def _pass_on(self, learner: Any) -> None:
        """A learner without an optimizer has no rate."""
        (ours,) = self._optimizer.param_groups
        for group in learner.optimizer.param_groups if hasattr(learner, "optimizer") else ():
            group["lr"] = ours["lr"]
            if "max_momentum" in ours and "betas" in group:  # the cyclic schedules move this too
                group["betas"] = ours["betas"][0], group["betas"][1]
