"""The two reducers of bundle formats 1 to 3 whose figures, and not just their intervals, later changed."""

import numpy as np

from foldseal.integer_codes import factorize, members
from foldseal.statistics.classes import by_class
from foldseal.statistics.medians import Median, log_ratio
from foldseal.statistics.pseudo_values import placements
from foldseal.statistics.scores import Floats, Scored
from foldseal.statistics.sums import Sums, of_terms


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
