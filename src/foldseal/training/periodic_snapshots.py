"""Periodic snapshots of the weights, for learning curves. They play no part in resuming or selecting."""

import copy
from dataclasses import dataclass, field

from foldseal.training.history import History
from foldseal.training.loop import Learner
from foldseal.training.state import State, Tensors


@dataclass
class PeriodicSnapshots:
    """A callback that keeps the model's tensors after each `every` epochs."""

    every: int
    kept: dict[int, Tensors] = field(default_factory=dict)
    """By epoch, counted from 1."""

    def __call__(self, learner: Learner, history: History) -> None:
        if len(history.epochs) % self.every == 0:
            self.kept[len(history.epochs)] = copy.deepcopy(learner.state()["model"])

    def up_to(self, cap: int, last: Tensors) -> dict[int, Tensors]:
        """A fit that stopped before the `cap` stands at its `last` weights, so all folds have each epoch."""
        return {epoch: self.kept.get(epoch, last) for epoch in (*range(self.every, cap, self.every), cap)}

    def state(self) -> State:
        return {"kept": self.kept}

    def restore(self, state: State) -> None:
        self.kept = state["kept"]
