"""An estimate of one arm or baseline."""

import math
from typing import TypeVar

import numpy as np

from foldseal.files import Json
from foldseal.format.comparisons import Intervals
from foldseal.statistics import percentile
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.evidence import Evidence, Observed, Scope, group_name, statistic_of
from foldseal.statistics.interval import Gain, interval
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Scored
from foldseal.statistics.tally import Counts, Tally
from foldseal.statistics.variation import variation_of

E = TypeVar("E", bound=Evidence)


def estimate_whole(
    estimate: Estimate, ours: Observed, bootstrap: Bootstrap, chance: Observed | None = None
) -> Json:
    """The figure of all the rows. `chance` has those of the baseline without skill, where these are an arm's.

    Seeds and repeats are averaged, never counted as more items. An item that any seed could not score is
    unscored in that repeat.
    """
    if REDUCERS[estimate.reducer].interval == "percentile":
        return _of_earlier_formats(estimate, ours.scores.items(estimate).scored(estimate), bootstrap)
    return whole_figure(estimate, ours, chance, bootstrap.intervals)


def estimate_groups(estimate: Estimate, ours: Observed, bootstrap: Bootstrap) -> list[Json]:
    """The figure for each group of `estimate.by`, which `at` names."""
    figures = []
    for at, items in ours.groups(estimate):
        rows, scope = items.scored(estimate), Scope(ours.name, estimate.name, group=group_name(at))
        if REDUCERS[estimate.reducer].interval == "percentile":
            figures.append(_of_earlier_formats(estimate, rows, bootstrap))
        else:
            figures.append(figure_of(estimate, ours.tally_of(estimate, rows, scope), bootstrap.intervals))
        figures[-1]["at"] = at
    return figures


def whole_figure(estimate: Estimate, ours: E, chance: E | None, intervals: Intervals) -> Json:
    tally, gain = ours.tally(estimate), gain_over(chance, estimate, ours, intervals)
    return figure_of(estimate, tally, intervals, gain.echo * gain.variance if gain else 0)


def figure_of(estimate: Estimate, tally: Tally, intervals: Intervals, echo: float = 0) -> Json:
    figure = blank_figure(estimate, tally.counts)
    if tally.counts.items:
        variation = variation_of(tally, estimate, intervals)
        figure |= interval(variation, tally.counts, echo=echo, exact=estimate.exact)
    return figure


def blank_figure(estimate: Estimate, counts: Counts) -> Json:
    """With its counts, and no value as yet."""
    figure: Json = {"value": None, "low": None, "high": None}
    figure |= {"n": counts.items, "units": counts.units, "unscored": counts.unscored}
    reducer = REDUCERS[estimate.reducer]
    if reducer.interval == "percentile":
        return figure
    figure |= {"fits": counts.fits} | ({"flagged": dict(counts.flagged)} if counts.flagged else {})
    if counts.unscored and not counts.items:
        figure["withheld"] = "no fold has two classes to rank" if reducer.ranks else "no item could be scored"
    return figure


def gain_over(chance: E | None, estimate: Estimate, ours: E, intervals: Intervals) -> Gain | None:
    """None where it cannot be measured, or where one split leaves no folds to echo one another.

    It is that of one repeat, since all repeats have the same chance patterns and do not average them out.
    """
    if chance is None or estimate.exact or ours.tally(estimate).counts.folds < 2:
        return None
    if not (pair := ours.paired(estimate, chance, once=True)) or pair[0].counts.folds < 2:
        return None
    difference = variation_of(pair[0], estimate, intervals) - variation_of(pair[1], estimate, intervals)
    if not math.isfinite(difference.value + difference.variance):
        return None
    sign = {"higher": 1, "lower": -1, None: np.sign(difference.value)}[estimate.better]
    return Gain(sign * difference.value, difference.variance)


def _of_earlier_formats(estimate: Estimate, rows: Scored, bootstrap: Bootstrap) -> Json:
    figure = blank_figure(estimate, Counts.of(rows.layout))
    if rows.layout.items:
        percentile.estimate(figure, statistic_of(estimate, rows), rows.layout, bootstrap)
    return figure
