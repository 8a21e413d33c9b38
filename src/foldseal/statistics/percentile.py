"""The arithmetic of bundle formats 1 to 3: a percentile bootstrap of the items, given the fitted models."""

import numpy as np

from foldseal.files import Json
from foldseal.integer_codes import factorize, members
from foldseal.statistics.bootstrap import Bootstrap, percentile_interval
from foldseal.statistics.classes import by_class
from foldseal.statistics.medians import Median, log_ratio
from foldseal.statistics.pseudo_values import placements
from foldseal.statistics.scores import Floats, Layout, Scored
from foldseal.statistics.student import stretch
from foldseal.statistics.sums import Sums, of_terms
from foldseal.statistics.wilson import wilson_interval

_MOST_SHARE = 0.5


def estimate(figure: Json, statistic: Sums | Median, layout: Layout, bootstrap: Bootstrap) -> None:
    """Fill in `figure`. Its interval may wait for `bootstrap.run`."""
    level = bootstrap.intervals.level
    if isinstance(statistic, Sums) and statistic.trials:
        successes, trials = statistic.trials
        figure["value"] = successes / trials
        figure["low"], figure["high"] = wilson_interval(successes, trials, level)
    else:
        resampled = len(layout.sizes) > 1 and (not layout.linked or layout.largest_share <= _MOST_SHARE)
        _fill(figure, [statistic], [layout], bootstrap if resampled else None, level, 1)


def contrast(
    figure: Json, statistics: list[Sums | Median], layouts: list[Layout], bootstrap: Bootstrap
) -> None:
    """Of the first statistic, less the second if there is one."""
    resampled = layouts[0].largest_share <= _MOST_SHARE
    widening = stretch(figure["components"], figure["level"]) if resampled else 1
    _fill(figure, statistics, layouts, bootstrap if resampled else None, figure["level"], widening)


def _fill(
    figure: Json,
    statistics: list[Sums | Median],
    layouts: list[Layout],
    bootstrap: Bootstrap | None,
    level: float,
    widening: float,
) -> None:
    def set_interval(replicates: Floats) -> None:
        # A draw can lack what a figure needs, such as a second class.
        if len(defined := replicates[np.isfinite(replicates)]) > len(replicates) / 2:
            ends, value = percentile_interval(defined, level), figure["value"]
            figure["low"], figure["high"] = (
                end if value is None else value + widening * (end - value) for end in ends
            )

    sides = list(zip((1, -1), statistics, layouts, strict=False))
    if medians := [(sign, side, layout) for sign, side, layout in sides if isinstance(side, Median)]:
        figure["value"] = sum(sign * side.value for sign, side, _ in medians)
        if bootstrap:
            draws = [sign * side.resampled(own.component, bootstrap.intervals) for sign, side, own in medians]
            set_interval(np.sum(draws, axis=0))
        return

    sums = [(sign, side, side.totals(own.component)) for sign, side, own in sides if isinstance(side, Sums)]

    def figures(joined: Floats) -> Floats:
        apart = np.split(joined, [sums[0][2].shape[1]], axis=-1)
        terms = [sign * side.figures(own) for (sign, side, _), own in zip(sums, apart, strict=False)]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.sum(terms, axis=0))

    totals = np.hstack([own for _, _, own in sums])
    figure["value"] = value if np.isfinite(value := float(figures(totals.sum(axis=0)))) else None
    if bootstrap:
        bootstrap.add(totals, lambda resampled: set_interval(figures(resampled)))


def median_of_means(rows: Scored, over: Scored | None = None) -> Median:
    """Of each item's mean over the seeds or, with `over`, of log(that mean / the other's)."""

    def means(side: Scored) -> Floats:
        return np.bincount(side.layout.item, side.layout.weight * side.values).astype(np.float64)

    return Median(log_ratio(means(rows), means(over)) if over else means(rows), rows.layout.row_of_item)


def pooled_auc(rows: Scored) -> Sums:
    """The area under the ROC curve of all folds together, from the log odds of the true class.

    Either class's mean placement is the area. Their sum, less the area, is its first-order expansion.
    """
    classes, label = factorize(rows.given[0])
    if len(classes) != 2:
        return of_terms(rows.layout.weight, [1.0], lambda sums: np.nan * sums[..., 0])
    placement = np.empty(len(label))
    for own in members(rows.layout.seed):
        placement[own] = placements(rows.values[own], label[own] == 1)
    area = placement[label == 0].mean()
    return Sums(
        lambda group: np.hstack([by_class(rows, group, label, 2, terms) for terms in (placement, 1.0)]),
        lambda sums: np.clip((sums[..., :2] / sums[..., 2:]).sum(axis=-1) - area, 0, 1),
    )
