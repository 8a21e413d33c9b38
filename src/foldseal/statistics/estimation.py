"""An estimate of one arm or baseline."""

import math
from typing import TypeVar

import numpy as np

from foldseal.format.comparisons import Intervals
from foldseal.format.summary import Figure
from foldseal.format.totals import Counts
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.evidence import Evidence
from foldseal.statistics.interval import Gain, interval
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.tally import Tally
from foldseal.statistics.variation import variation_of

E = TypeVar("E", bound=Evidence)


def whole_figure(estimate: Estimate, ours: E, chance: E | None, intervals: Intervals) -> Figure:
    """Of all the rows. `chance` is the baseline without skill, where `ours` is an arm."""
    tally = ours.tally(estimate)
    gain = gain_over(chance, estimate, ours, intervals)
    return figure_of(estimate, tally, intervals, gain.echo * gain.variance if gain else 0)


def figure_of(estimate: Estimate, tally: Tally, intervals: Intervals, echo: float = 0) -> Figure:
    figure = blank_figure(estimate, tally.counts)
    if not tally.counts.items:
        return figure
    variation = variation_of(tally, estimate, intervals)
    return interval(variation, tally.counts, estimate, echo).laid_over(figure)


def blank_figure(estimate: Estimate, counts: Counts) -> Figure:
    """With its counts, and no value as yet."""
    withheld = None
    if counts.unscored and not counts.items:
        ranks = REDUCERS[estimate.reducer].ranks
        withheld = "no fold has two classes to rank" if ranks else "no item could be scored"
    return Figure(
        value=None,
        low=None,
        high=None,
        n=counts.items,
        units=counts.units,
        unscored=counts.unscored,
        fits=counts.fits,
        flagged=dict(counts.flagged),
        withheld=withheld,
    )


def gain_over(chance: E | None, estimate: Estimate, ours: E, intervals: Intervals) -> Gain | None:
    """None where it cannot be measured, or where one split leaves no folds to echo one another.

    It is that of one repeat, since all repeats have the same chance patterns and do not average them out.
    """
    if chance is None or estimate.exact or estimate.orthogonal or ours.tally(estimate).counts.folds < 2:
        return None
    if not (pair := ours.paired(estimate, chance, once=True)) or pair[0].counts.folds < 2:
        return None
    difference = variation_of(pair[0], estimate, intervals) - variation_of(pair[1], estimate, intervals)
    if not math.isfinite(difference.value * difference.value + difference.variance):
        return None
    sign = {"higher": 1, "lower": -1, None: np.sign(difference.value)}[estimate.better]
    return Gain(sign * difference.value, difference.variance)
