"""How a figure would vary with other items, and how it does vary between the fits.

The variation of one figure less that of another, on the same items, is that of their difference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from foldseal.errors import InputError
from foldseal.format.comparisons import Intervals
from foldseal.statistics.bootstrap import percentile_interval, resampled_sums
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.evidence import figures_of
from foldseal.statistics.scores import Floats
from foldseal.statistics.student import normal, stretch, student
from foldseal.statistics.sums import UNBOUNDED, Finish, Span
from foldseal.statistics.tally import Draws, Tally, Totals, WithheldError
from foldseal.statistics.wilson import wilson_interval

_LEAST_ERROR = 0.25
"""A draw's standard error counts as at least this share of the sample's. One that is all ties has none."""

_ROUNDING = 1e-10


@dataclass(frozen=True)
class Variation:
    value: float
    """NaN where there is none."""
    span: Span
    without_fit: Floats
    """The figure with each fit left out in turn."""
    samples: Floats
    """For sums, the figure with each cell left out in turn. For medians, that of each draw."""
    cells: int
    intervals: Intervals
    size: float
    """Of the numbers that it was computed from, by which rounding is told from variation."""
    resampled: bool = False
    """Whether `samples` are draws."""
    steps: tuple[float, float] = (0, 0)
    """How far down and up one more item could move a figure of hits and misses."""
    least_reach: tuple[float, float] = (0, 0)
    """How far down and up as many such items could move it as may have gone unseen by chance."""
    optimism: float = 0.0
    trials: tuple[int, int] | None = None

    def __sub__(self, other: "Variation") -> "Variation":
        # A baseline has no seeds, so its one fit can stand against all of an arm's.
        if len(other.samples) != len(self.samples) or len(other.without_fit) not in (
            1,
            len(self.without_fit),
        ):
            raise InputError(
                "Two subjects cannot be compared, as their items fall into different units or fits."
            )

        def opposed(ours: tuple[float, float], theirs: tuple[float, float]) -> tuple[float, float]:
            return math.hypot(ours[0], theirs[1]), math.hypot(ours[1], theirs[0])

        return Variation(
            self.value - other.value,
            (self.span[0] - other.span[1], self.span[1] - other.span[0]),
            self.without_fit - other.without_fit,
            self.samples - other.samples,
            self.cells,
            self.intervals,
            max(self.size, other.size),
            self.resampled,
            opposed(self.steps, other.steps),
            opposed(self.least_reach, other.least_reach),
            self.optimism - other.optimism,
        )

    @cached_property
    def variance(self) -> float:
        """Of the figure, from the items alone."""
        return self.unless_rounding(float(self.samples.var()) * (1 if self.resampled else self.cells - 1))

    def unless_rounding(self, variance: float) -> float:
        rounding = _ROUNDING * self.size
        return 0.0 if variance <= rounding * rounding else variance

    def reach(self) -> Floats:
        """How far below and above the value an interval must reach, for the luck of the items."""
        level = self.intervals.level
        if self.trials:
            return np.abs(np.subtract(wilson_interval(*self.trials, level), self.value))
        if not self.variance:
            return np.array(self.least_reach, dtype=np.float64)
        if self.resampled:
            low, high = percentile_interval(self.samples, level)
            return np.maximum([self.value - low, high - self.value], 0) * stretch(self.cells, level)
        multiples = np.maximum(self._studentised(), student(self.cells - 1, level))
        return np.asarray(np.maximum(multiples * math.sqrt(self.variance), self.least_reach))

    def _studentised(self) -> tuple[float, float]:
        """The bootstrap-t's multiples of the standard error, from each cell's influence on the figure."""
        cells = self.cells
        error = math.sqrt(self.variance)
        # Sorted, so that a bundle can list the cells in an order that says nothing of who is in them.
        influence = (self.samples.mean() - np.sort(self.samples)) * (cells - 1) / cells / error
        first, second = resampled_sums(np.column_stack([influence, influence**2]), self.intervals).T
        variances = (second - first**2 / cells) * cells / (cells - 1)
        least = max(_LEAST_ERROR, max(self.steps) / error)
        low, high = percentile_interval(
            first / np.sqrt(np.maximum(variances, least**2)), self.intervals.level
        )
        return high, -low


def variation_of(tally: Tally, estimate: Estimate, intervals: Intervals) -> Variation:
    """Its reach will be that of `intervals.level`."""
    least, most = estimate.bounds or (None, None)
    declared = (-math.inf if least is None else least, math.inf if most is None else most)
    if isinstance(found := tally.found, Draws):
        value, without_fit, samples, cells = found
        return Variation(value, declared, without_fit, samples, cells, intervals, abs(value), resampled=True)
    if found is None or found.by_cell is None or found.by_fit is None:
        raise WithheldError

    figures = partial(figures_of, estimate)
    value = float(figures(found.whole))
    # Scores that happen to be all 0 look like misses. Declared bounds say whether they are.
    mistaken = found.imaginary and estimate.bounds and declared != found.span
    natural = UNBOUNDED if mistaken else found.span
    span = max(declared[0], natural[0]), min(declared[1], natural[1])
    steps = least_reach = (0.0, 0.0)
    if found.imaginary and not mistaken:
        steps, least_reach = _unseen(figures, found, value, intervals.level)
    return Variation(
        value,
        span,
        figures(_without_each(found.by_fit)),
        _as_if_mixed(figures(_without_each(found.by_cell)), found.cells_of_parts, tally.counts.components),
        len(found.by_cell),
        intervals,
        size=max(abs(value), 1 if span[1] == 1 else 0),
        steps=steps,
        least_reach=least_reach,
        optimism=found.optimism,
        trials=found.trials,
    )


def _without_each(totals: Floats) -> Floats:
    """The sums without each group, with the rest scaled up to the whole. One group cannot be left out."""
    whole = totals.sum(axis=0)
    count = len(totals)
    return totals if count == 1 else np.asarray((whole - totals) * count / (count - 1))


def _as_if_mixed(samples: Floats, cells_of_parts: Sequence[int], components: int) -> Floats:
    """A cell lies in one part, so the parts' differences must not count as if each cell were one item."""
    cells, parts = len(samples), len(cells_of_parts)
    if not 0 < 2 * parts <= cells:
        return samples
    part = np.repeat(np.arange(parts), cells_of_parts)
    means = (np.bincount(part, samples) / cells_of_parts)[part]
    within = (samples - means) * math.sqrt((cells - 1) / (cells - parts))
    return np.asarray(samples.mean() + within + (means - samples.mean()) * math.sqrt(cells / components))


def _unseen(
    figures: Finish, totals: Totals, value: float, level: float
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The steps and the least reach. Where no miss was seen, z² imaginary ones give Wilson's interval.

    Misses may come a whole component at a time. That is assumed until enough were seen to show otherwise.
    """
    assert totals.imaginary
    sorts, clump = totals.imaginary

    def moves(count: float) -> Floats:
        changes = np.nan_to_num(figures(totals.whole + count * sorts) - value)
        return np.maximum([-changes.min(), changes.max()], 0)

    steps = moves(1)
    reach = []
    for side, seen in enumerate((totals.span[1] - value, value - totals.span[0])):
        together = 1 + (clump - 1) * steps[side] / (steps[side] + seen) if steps[side] else 1
        reach.append(float(moves(normal(level) ** 2 * together)[side]))
    return (float(steps[0]), float(steps[1])), (reach[0], reach[1])
