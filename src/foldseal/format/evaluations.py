"""What the table of an evaluation means: which items it scores, and with which weights."""

from enum import StrEnum
from typing import NamedTuple


class Cohort(StrEnum):
    HELD = "held"
    """The items that the view holds out."""
    TRAINING = "training"
    """The items of the other folds, which the fit was trained on."""
    VALIDATION = "validation"
    """The items of the declared validation units."""


class Weights(StrEnum):
    SELECTED = "selected"
    """The fit's snapshot."""
    PERIODIC = "periodic"
    """Each of its periodic snapshots, with a column `epoch` to tell them apart."""


class Evaluation(NamedTuple):
    cohort: Cohort = Cohort.HELD
    weights: Weights = Weights.SELECTED

    @property
    def is_held_out(self) -> bool:
        """Whether it is the kind of result that headlines and the reserve's figures are made from."""
        return self == Evaluation()
