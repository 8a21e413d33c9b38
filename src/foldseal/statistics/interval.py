"""An interval that holds both the luck of the items and the luck of training.

docs/background/intervals.md derives each term, and `make bench BENCH="verdicts coverage"` measures the whole.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import structs

from foldseal.format.summary import Figure
from foldseal.format.totals import Counts
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.student import student
from foldseal.statistics.variation import Variation

MOST_SHARE = 0.5
"""Where one component holds more of the items, the others show too little of how a figure could vary."""

_CLEAR_SKILL = 3.0
"""Standard errors above chance, up to which all that a model gains may be a chance pattern in the data."""

LEAST_ECHO = 0.4
"""Of a contrast's variance. Two skilled arms can still differ by chance patterns alone."""


_Figure = TypeVar("_Figure", bound=Figure)


class Interval(NamedTuple):
    """A value with its ends, or else why they are `withheld`."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    withheld: str | None = None

    def laid_over(self, figure: _Figure) -> _Figure:
        return structs.replace(figure, **self._asdict())


class Gain(NamedTuple):
    """Of an arm over the baseline that has no skill, in the direction that is better."""

    value: float
    variance: float

    @property
    def echo(self) -> float:
        """The share of `variance` that counts twice, because each fold's items train the other folds' models.

        A chance pattern helps or hurts in all folds at once, so no comparison of folds can show it.
        """
        luck = _CLEAR_SKILL**2 * self.variance
        return 1.0 if self.value <= math.sqrt(luck) else (luck / self.value**2) ** 2


def interval(variation: Variation, counts: Counts, estimate: Estimate, echo: float = 0.0) -> Interval:
    """`echo` is a variance to add to that of the items. The items of an exact estimate add none."""
    value, exact = variation.value, estimate.exact
    level = variation.intervals.level
    if not math.isfinite(value):
        return Interval(withheld=REDUCERS[estimate.reducer].undefined)
    if cause := None if exact else _too_few(variation, counts):
        return Interval(value, withheld=cause)

    squares = np.zeros(2)
    if not exact:
        squares += variation.reach() ** 2
        squares += student(variation.cells - 1, level) ** 2 * echo if echo else 0
    if not estimate.orthogonal and (degrees := counts.fits - max(counts.part_of_fit) - 1):
        # With few fits, a small spread is often luck. So less of it is put down to the items.
        noise = 0.0 if exact else min(variation.variance + echo, variation.variance * math.sqrt(degrees / 4))
        squares += student(degrees, level) ** 2 * _between_fits(variation, counts, noise, degrees)
    if not np.isfinite(squares).all():
        return Interval(value, withheld="it is not defined without one of the fits")
    if not squares.any():
        cause = "it is exact, and no fit differs" if exact else "it is the same for every unit and fit"
        return Interval(value, withheld=cause)
    below, above = (np.sqrt(squares) + np.maximum([variation.optimism, -variation.optimism], 0)).tolist()
    least, most = map(float, variation.span)
    return Interval(value, min(max(value - below, least), value), max(min(value + above, most), value))


def _too_few(variation: Variation, counts: Counts) -> str | None:
    group = "component" if counts.linked else "unit"
    if variation.trials:
        return None
    if counts.components == 1:
        return f"all the items are of one {group}"
    if (counts.largest_share or 0) > MOST_SHARE:
        return f"one {group} has over half the items"
    if not np.isfinite(variation.samples).all():
        return f"it is not defined without one of the {group}s"
    return None


def _between_fits(variation: Variation, counts: Counts, noise: float, degrees: int) -> float:
    """The variance that the fits add to the figure, beyond what the `noise` of their items explains."""
    fits = counts.fits
    part = np.array(counts.part_of_fit)
    if noise and counts.meetings == fits == counts.components:
        return 0.0  # each fit has one component, whose spread has counted already
    departures = variation.without_fit - (np.bincount(part, variation.without_fit) / np.bincount(part))[part]
    seen = variation.unless_rounding((fits - 1) ** 2 / fits * float(departures @ departures) / degrees)
    # Fits that score the same components share their noise, so it sets them apart the less.
    overlap = counts.meetings / counts.components
    explained = noise * (fits / overlap - 1) / (fits - 1)
    return float(np.maximum(seen - explained, 0))
