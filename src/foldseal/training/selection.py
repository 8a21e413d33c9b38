"""Which epoch's state becomes the model. The rules are a closed set, and none can see held data."""

import copy
import math

from foldseal.errors import TrainingError
from foldseal.training.history import History
from foldseal.training.loop import Learner
from foldseal.training.state import State

VALIDATION_LOSS = "validation_loss"


class Selection:
    """The rule `last`. As a callback it has nothing to note."""

    def __init__(self, branch: str | None = None) -> None:
        """With a `branch`, such as `model`, it keeps no more of a state than that."""
        self._branch = branch

    def __call__(self, learner: Learner, history: History) -> None:
        return None

    def choose(self, learner: Learner, history: History) -> tuple[int, State]:
        """The chosen epoch, counted from 1, and the state after it."""
        return len(history.epochs), self._kept(learner)

    def _kept(self, learner: Learner) -> State:
        state = learner.state()
        return state if self._branch is None else {self._branch: state[self._branch]}


class BestValidation(Selection):
    """The rule `best_validation`: the first epoch with the lowest validation loss."""

    def __init__(self, branch: str | None = None) -> None:
        super().__init__(branch)
        self._loss = math.inf
        self._best: tuple[int, State] = (0, {})

    def __call__(self, learner: Learner, history: History) -> None:
        if VALIDATION_LOSS not in history.epochs[-1]:
            raise TrainingError(f"select: best_validation needs a learner that reports {VALIDATION_LOSS}.")
        if (loss := history.epochs[-1][VALIDATION_LOSS]) < self._loss:
            self._loss = loss
            self._best = len(history.epochs), copy.deepcopy(self._kept(learner))

    def choose(self, learner: Learner, history: History) -> tuple[int, State]:
        return self._best

    def state(self) -> State:
        return {"loss": self._loss, "best": self._best}

    def restore(self, state: State) -> None:
        self._loss, self._best = state["loss"], state["best"]


RULES = {"last": Selection, "best_validation": BestValidation}
