"""The documents of tuning, and the rule by which a setting is chosen. `verify` applies that again."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Annotated, Literal

from msgspec import Meta, Struct

from foldseal.files import Json

Better = Literal["lower", "higher"]


class Trial(Struct, frozen=True):
    """One setting of a tuned arm."""

    name: Annotated[str, Meta(pattern="^[0-9a-f]{10}$")]
    """It follows from `values`, so that adding a trial renames no other."""
    values: Json
    """By the keys of `tune`, such as `model_options.width`."""
    options: Json
    """What that replaces of the arm's options."""


class Tuning(Struct, frozen=True):
    """The section `tuning` of a resolved study."""

    folds: Annotated[int, Meta(ge=1, le=100)]
    metric: str
    better: Better
    trials: dict[str, Annotated[list[Trial], Meta(min_length=1)]]
    """By arm."""
    simulated: bool = False
    """Whether a trial is judged by new episodes. Its `folds` are then fits from different starts."""


class TrialScore(Struct, frozen=True, omit_defaults=True):
    """`trial.json`: one setting on one inner fold."""

    figure: float | None
    """None if the fit failed, or if this fold does not define the metric."""
    failure: str = ""


class Tuned(Struct, frozen=True):
    """`tuning.json`: how each setting did within one training view."""

    figures: dict[str, float | None]
    """By trial, the mean over the inner folds."""
    chosen: str


class Choice(Struct, frozen=True):
    """`choice.json`. It has nothing of the other trials, so that a new one that loses retrains no fit."""

    options: Json


def mean_figure(scores: Sequence[TrialScore]) -> float | None:
    """A setting whose fit failed in any inner fold has none."""
    figures = [score.figure for score in scores if score.figure is not None]
    return fmean(figures) if figures and not any(score.failure for score in scores) else None


def best_of(trials: Sequence[Trial], figures: Mapping[str, float | None], better: Better) -> Trial | None:
    """The first with the best figure, if any has one."""
    sign = 1 if better == "lower" else -1
    losses = {name: sign * figure for name, figure in figures.items() if figure is not None}
    return min(
        (trial for trial in trials if trial.name in losses), key=lambda own: losses[own.name], default=None
    )
