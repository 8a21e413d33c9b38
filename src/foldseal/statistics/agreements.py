"""How alike two arms are, row by row. Sealed bundles name the rules, so none may change."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldseal.errors import InputError
from foldseal.format.comparisons import Intervals
from foldseal.format.summary import Measure
from foldseal.integer_codes import Codes, codes
from foldseal.statistics.estimates import Agreement, Estimate
from foldseal.statistics.estimation import whole_figure
from foldseal.statistics.evidence import Observed
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Floats, Scores

_RULES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "ratio/1": lambda ours, theirs: ours[0] / theirs[0],
    "relative/1": lambda ours, theirs: np.abs(ours[0] / theirs[0] - 1),
    "distance/1": lambda ours, theirs: np.linalg.norm(ours - theirs, axis=0),
}


def measure(
    agreement: Agreement, ours: Scores, theirs: Scores, reducer: str, intervals: Intervals
) -> Measure:
    """The figure of what the rule gives for each row. With the reducer of format 3, it is a bare median."""
    estimate = Estimate(agreement.name, agreement.columns[0], table=agreement.table, where=agreement.where)
    first, second = _in_order(estimate, ours), _in_order(estimate, theirs)
    if len(first) != len(second):
        raise InputError(f"Two arms have {agreement.name} for different items.")
    sides = [
        np.array([scores.rows[name][index] for name in agreement.columns], dtype=np.float64)
        for scores, index in ((ours, first), (theirs, second))
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        found = _RULES[agreement.rule](*sides)
    defined = np.isfinite(found)
    if REDUCERS[reducer].interval == "percentile":
        value = float(np.median(found[defined])) if defined.any() else None
        return Measure(name=agreement.name, value=value, n=int(defined.sum()))

    column = np.full(len(ours.item), np.nan)
    column[first[defined]] = found[defined]
    compared = replace(ours, rows={**ours.rows, estimate.column: column}, flags={})
    estimate = replace(estimate, reducer=reducer, bounds=None if np.any(found[defined] < 0) else (0, None))
    figure = whole_figure(estimate, Observed(compared, intervals), None, intervals)
    return Measure(
        name=agreement.name,
        value=figure.value,
        low=figure.low,
        high=figure.high,
        n=figure.n,
        units=figure.units,
        unscored=figure.unscored,
        fits=figure.fits,
        withheld=figure.withheld,
    )


def _in_order(estimate: Estimate, scores: Scores) -> Codes:
    items = scores.items(estimate)
    return items.index[np.argsort(codes([scores.rows["seed"][items.index], items.reading], len(items.index)))]
