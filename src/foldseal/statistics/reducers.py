"""From scored rows to a figure with its interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldseal.coding import codes
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.statistics.bootstrap import Bootstrap, Finish, Floats, percentile_interval, resampled_medians
from foldseal.statistics.estimates import WILSON, Intervals
from foldseal.statistics.sums import SUMS, Scored
from foldseal.statistics.wilson import wilson_interval

MOST_SHARE = 0.5
"""Where one component holds more of the items, resampling shows too little of how a figure could vary."""


def reduce(reducer: str, values: Floats, units: NDArray[Any], intervals: Intervals) -> Json:
    """The figure for one value of each item, where NaN is unscored."""
    scored, bootstrap = ~np.isnan(values), Bootstrap(intervals)
    count = int(scored.sum())
    rows = Scored(
        values[scored], (), np.ones(count), np.zeros(count), codes([units[scored]], count), np.arange(count)
    )
    figure = reduce_rows(reducer, rows, len(values), bootstrap)
    bootstrap.run()
    return figure


def reduce_rows(
    reducer: str, rows: Scored, items: int, bootstrap: Bootstrap, component: NDArray[Any] | None = None
) -> Json:
    """`value`, `low` and `high`, with the counts of items scored and unscored and of units.

    With a `component` for each row, those are resampled in place of the units.
    """
    figure = blank_figure(rows, items)
    if figure["n"] and reducer in WILSON:
        if np.any((rows.values != 0) & (rows.values != 1)):
            raise InputError(f"{reducer} needs a column of zeros and ones.")
        successes, trials = int(rows.values.sum()), len(rows.values)
        figure["value"] = successes / trials
        figure["low"], figure["high"] = wilson_interval(successes, trials, bootstrap.intervals.level)
    elif figure["n"] and reducer == "median/1":
        values, drawn = rows.of_items(rows.unit if component is None else component)
        figure["value"] = float(np.median(values))
        if drawn.any() and (component is None or largest_share(rows, component) <= MOST_SHARE):
            medians = resampled_medians(values, drawn, bootstrap.intervals)
            figure["low"], figure["high"] = percentile_interval(medians, bootstrap.intervals.level)
    elif figure["n"]:
        totals, finish = SUMS[reducer](rows)
        figure["value"] = point(totals, finish)
        if component is not None:
            totals = pooled(totals, rows, component)
        # One unit says nothing of the spread between units.
        if len(totals) > 1 and (component is None or largest_share(rows, component) <= MOST_SHARE):
            bootstrap.add(figure, totals, finish)
    return figure


def blank_figure(rows: Scored, items: int) -> Json:
    scored = round(rows.weight.sum())
    counts = {"n": scored, "units": int(rows.unit.max(initial=-1)) + 1, "unscored": items - scored}
    return {"value": None, "low": None, "high": None} | counts


def point(totals: Floats, finish: Finish) -> float | None:
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(finish(totals.sum(axis=0)))
    return value if np.isfinite(value) else None


def pooled(totals: Floats, rows: Scored, component: NDArray[Any]) -> Floats:
    """The units' sums, added up within each component."""
    of_unit = np.zeros(len(totals), dtype=np.intp)
    of_unit[rows.unit] = codes([component], len(component))
    sums = np.zeros((of_unit.max() + 1, totals.shape[1]))
    np.add.at(sums, of_unit, totals)
    return sums


def largest_share(rows: Scored, component: NDArray[Any]) -> float:
    items = np.bincount(codes([component], len(component)), rows.weight).round()
    return float(items.max() / items.sum())
