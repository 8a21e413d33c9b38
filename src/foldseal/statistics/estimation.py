"""An estimate of one arm or baseline, from its rows of one table."""

import math

import numpy as np

from foldseal.coding import codes, members
from foldseal.files import Json
from foldseal.statistics import classes, medians, percentile, ranking, sums
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.estimates import Estimate, Intervals
from foldseal.statistics.interval import Gain, interval
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Items, Layout, Scored, Scores
from foldseal.statistics.variation import Variation, variation_of

_MODULES = {
    "classes": classes,
    "medians": medians,
    "percentile": percentile,
    "ranking": ranking,
    "sums": sums,
}
"""Those that the registry names. Importing them here puts them into the key of `summarize`."""


def estimate_whole(
    estimate: Estimate, scores: Scores, bootstrap: Bootstrap, chance: Scores | None = None
) -> Json:
    """The figure of all the rows. `chance` has those of the baseline without skill, where these are an arm's.

    Seeds and repeats are averaged, never counted as more items. An item that any seed could not score is
    unscored in that repeat.
    """
    gain = gain_over(chance, estimate, scores, bootstrap.intervals)
    return _figure(estimate, scores.items(estimate), bootstrap, gain.echo * gain.variance if gain else 0)


def estimate_groups(estimate: Estimate, scores: Scores, bootstrap: Bootstrap) -> list[Json]:
    """The figure for each group of `estimate.by`, which `at` names."""
    by = [name for name in estimate.by if name != "seed" or name in scores.rows]  # a baseline has no seed
    columns, index = {name: scores.column(name, estimate.table) for name in by}, scores.items(estimate).index
    groups = (
        members(codes([column[index] for column in columns.values()], len(index))) if by else [slice(None)]
    )
    figures = []
    for group in groups:
        figures.append(figure := _figure(estimate, Items(scores, index[group]), bootstrap, 0))
        figure["at"] = {name: column[index[group][:1]].tolist()[0] for name, column in columns.items()}
    return figures


def _figure(estimate: Estimate, items: Items, bootstrap: Bootstrap, echo: float) -> Json:
    rows, reducer = items.scored(estimate), REDUCERS[estimate.reducer]
    layout, figure = rows.layout, blank_figure(estimate, rows.layout)
    if layout.items and reducer.interval == "percentile":
        percentile.estimate(figure, statistic_of(estimate, rows), layout, bootstrap)
    elif layout.items:
        figure |= interval(
            measure(estimate, rows, bootstrap.intervals), layout, echo=echo, exact=estimate.exact
        )
    return figure


def blank_figure(estimate: Estimate, layout: Layout) -> Json:
    """With its counts, and no value as yet."""
    counts = {"n": layout.items, "units": int(layout.unit.max(initial=-1)) + 1, "unscored": layout.unscored}
    figure: Json = {"value": None, "low": None, "high": None} | counts
    reducer = REDUCERS[estimate.reducer]
    if reducer.interval == "percentile":
        return figure
    figure |= {"fits": layout.fits} | ({"flagged": dict(layout.flagged)} if layout.flagged else {})
    if layout.unscored and not layout.items:
        figure["withheld"] = "no fold has two classes to rank" if reducer.ranks else "no item could be scored"
    return figure


def statistic_of(estimate: Estimate, rows: Scored) -> sums.Sums | medians.Median:
    module, function = REDUCERS[estimate.reducer].function.split(":")
    statistic: sums.Sums | medians.Median = getattr(_MODULES[module], function)(rows)
    return statistic


def measure(estimate: Estimate, rows: Scored, intervals: Intervals) -> Variation:
    known, key = rows.layout.measured, (repr(estimate), intervals)
    if key not in known:
        known[key] = variation_of(statistic_of(estimate, rows), rows.layout, estimate, intervals)
    variation: Variation = known[key]
    return variation


def paired(estimate: Estimate, ours: Scores, theirs: Scores) -> tuple[Scored, Scored] | None:
    """The rows of the items that both could score. None if the two were not given the same items."""
    first, second = ours.items(estimate), theirs.items(estimate)
    if not first.pairs_with(second):
        return None
    both = first.complete(estimate) & second.complete(estimate)
    return first.scored(estimate, both), second.scored(estimate, both)


def gain_over(chance: Scores | None, estimate: Estimate, scores: Scores, intervals: Intervals) -> Gain | None:
    """None where it cannot be measured, or where one split leaves no folds to echo one another.

    It is that of one repeat, since all repeats have the same chance patterns and do not average them out.
    """
    pair = chance and not estimate.exact and paired(estimate, scores.first_repeat, chance.first_repeat)
    if not pair or not pair[0].layout.crossed:
        return None
    difference = measure(estimate, pair[0], intervals) - measure(estimate, pair[1], intervals)
    if not math.isfinite(difference.value + difference.variance):
        return None
    sign = {"higher": 1, "lower": -1, None: np.sign(difference.value)}[estimate.better]
    return Gain(sign * difference.value, difference.variance)
