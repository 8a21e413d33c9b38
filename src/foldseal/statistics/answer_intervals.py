"""The interval of an answer, from its fits' standard errors or from refits on halves of their units.

docs/background/intervals.md derives it, and `make bench BENCH=answers` measures its coverage.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldseal.statistics.answers import AnswerTable
from foldseal.statistics.interval import Interval
from foldseal.statistics.scores import Floats
from foldseal.statistics.student import student

_LEAST_ANSWERED = 0.8
"""Of the refits. Those that cannot answer are the unusual ones, so the rest would vary too little."""


_AT_A_LIMIT = 10
"""A standard error of a logit or a logarithm. A larger one is that of a risk of which no event was seen."""


class Doubt(NamedTuple):
    """What the intervals of one arm's answers are made from, beside its folds' own tables."""

    level: float
    share: float = 1.0
    """Of the units behind the mean of the folds' answers, the share that one fold trains on."""
    refits: Sequence[AnswerTable] | None = None
    """Each on a random half of one fold's units. None for an arm that gives standard errors."""
    linked: bool = False


class _Scale(NamedTuple):
    """One on which an answer has no limits: its logit, its logarithm, or itself. NaN is no limit."""

    least: float
    most: float

    def of(self, values: Floats | float) -> Floats:
        if math.isnan(self.least) and math.isnan(self.most):
            return np.asarray(values)
        above, below = (
            np.where(np.isnan(room), 1, room) for room in (values - self.least, self.most - values)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(above) - np.log(below))

    def slope(self, value: float) -> float:
        return float(np.nansum([1 / (value - self.least), 1 / (self.most - value)])) or 1.0

    def back(self, scaled: float) -> float:
        if math.isnan(self.least) and math.isnan(self.most):
            return scaled
        odds = math.exp(min(max(scaled, -600), 600))
        if math.isnan(self.least) or math.isnan(self.most):
            return self.least + odds if math.isnan(self.most) else self.most - 1 / odds
        return self.least + (self.most - self.least) / (1 + 1 / odds)


_PLAIN = _Scale(math.nan, math.nan)


def answer_interval(value: float, fits: Sequence[AnswerTable], row: int, doubt: Doubt) -> Interval:
    """Around the `value` that those `fits` of the folds give on average, in that `row` of their tables."""
    if math.isnan(value := float(value)):
        return Interval()
    units = float(np.mean([fit.units[row] for fit in fits])) / doubt.share
    again = np.array([refit.value[row] for refit in doubt.refits or ()])
    errors = np.array([fit.std_error[row] for fit in fits])
    if cause := _withheld(doubt, units, again, errors):
        return Interval(value, withheld=cause)

    again = again[~np.isnan(again)]
    limits = _Scale(float(fits[0].least[row]), float(fits[0].most[row]))
    scale = limits if np.isfinite(limits.of(np.append(again, value))).all() else _PLAIN
    if doubt.refits is None and np.sqrt(np.mean(errors**2)) * scale.slope(value) > _AT_A_LIMIT:
        scale = _PLAIN
    centre = float(scale.of(value))
    if doubt.refits is None:
        variance = doubt.share * float(np.mean(errors**2)) * scale.slope(value) ** 2
        degrees = units - 1
    else:
        # A sample of m among n units varies about the whole by n/m − 1 times the whole's own variance.
        variance = float(np.mean((scale.of(again) - centre) ** 2)) / (2 / doubt.share - 1)
        degrees = 1 / (_per_degree(len(again), doubt.share) + 1 / (units - 1))
    reach = student(max(round(degrees), 1), doubt.level) * math.sqrt(variance)
    low, high = (
        np.fmax(scale.back(centre - reach), limits.least),
        np.fmin(scale.back(centre + reach), limits.most),
    )
    return Interval(value, min(float(low), value), max(float(high), value))


def _per_degree(refits: int, share: float) -> float:
    """1 over the degrees of freedom. Some of the refits' spread is that of the folds, which are few."""
    between = (1 - share) / (2 - share)
    return max(1 / refits, (1 - between) ** 2 / refits + between**2 * (1 - share) / share)


def _withheld(doubt: Doubt, units: float, again: Floats, errors: Floats) -> str | None:
    if doubt.linked:
        return "compare.links joins units that a fit takes to be independent; split by what links them"
    if doubt.refits is None and np.isnan(errors).any():
        return "a fit has no standard error for it, and no refits"
    if doubt.refits is not None and not len(again):
        return "resample.refits is 0"
    if np.sum(~np.isnan(again)) < _LEAST_ANSWERED * len(again):
        return "over a fifth of the refits could not answer"
    if not units >= 3:
        return "it rests on fewer than three units, in effect"
    return None
