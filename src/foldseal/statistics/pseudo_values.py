"""How well one model ranks the items of one fold, shared out among those items.

An item's pseudo-value is the fold's figure plus the count of items times its own influence on that figure.
So their mean is the figure, and their spread shows how it would vary with other items. Where the items
have weights, that mean is the weighted one.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def of_auc(score: Floats, positive: Mask, weight: Floats | None = None) -> Floats:
    """The area under the ROC curve, from DeLong's placements. Both classes must occur."""
    weight = _or_ones(weight, score)
    placement = placements(np.where(positive, score, -score), positive, weight)
    area = np.average(placement[positive], weights=weight[positive])
    share = np.average(positive, weights=weight)
    return np.asarray(area + (placement - area) / np.where(positive, share, 1 - share))


def placements(towards_own: Floats, positive: Mask, weight: Floats | None = None) -> Floats:
    """The share of the other class that each item is rightly ranked against, where a tie counts half.

    `towards_own` is the score of a positive item, and minus the score of a negative one.
    """
    weight = _or_ones(weight, towards_own)
    placement = np.empty(len(positive))
    for own in (positive, ~positive):
        order = np.argsort(-towards_own[~own])
        rivals, up_to = -towards_own[~own][order], np.append(0, np.cumsum(weight[~own][order]))
        beaten = up_to[np.searchsorted(rivals, towards_own[own], "left")]
        placement[own] = (beaten + up_to[np.searchsorted(rivals, towards_own[own], "right")]) / (
            2 * up_to[-1]
        )
    return placement


def of_average_precision(score: Floats, positive: Mask, weight: Floats | None = None) -> Floats:
    """The mean over the positive items of the precision among all that score at least as high."""
    weight = _or_ones(weight, score)
    level = np.unique(-score, return_inverse=True)[1]
    found = np.bincount(level, positive * weight)
    retrieved = np.cumsum(np.bincount(level, weight))
    precision = np.cumsum(found) / retrieved
    average = np.average(precision[level[positive]], weights=weight[positive])

    def at_or_below(terms: Floats) -> Floats:
        return np.cumsum(terms[::-1])[::-1][level]

    # An item moves the precision of every positive item that it does not rank behind.
    on_others = positive * at_or_below(found / retrieved) - at_or_below(found * precision / retrieved)
    influence = positive * (precision[level] - average) + on_others
    return np.asarray(average + influence / np.average(positive, weights=weight))


def optimism_of_average_precision(score: Floats, positive: Mask, weight: Floats | None = None) -> Floats:
    """How far the average precision falls when no item counts towards its own precision, for each item alike.

    Counting itself flatters each positive item, most of all in a small fold. The share of positives among the
    others that score at least as high has no such bias. The first item has none, and takes the next's.
    """
    weight = _or_ones(weight, score)
    level = np.unique(-score, return_inverse=True)[1]
    found, retrieved = np.cumsum(np.bincount(level, positive * weight)), np.cumsum(np.bincount(level, weight))
    own, itself = level[positive], weight[positive]
    with_others = np.maximum(own, np.searchsorted(np.cumsum(np.bincount(level)), 2))
    without_itself = (found[with_others] - itself) / (retrieved[with_others] - itself)
    return np.full(len(score), np.average(found[own] / retrieved[own] - without_itself, weights=itself))


def _or_ones(weight: Floats | None, score: Floats) -> Floats:
    return np.ones(len(score)) if weight is None else weight
