"""How well one model ranks the items of one fold, shared out among those items.

An item's pseudo-value is the fold's figure plus the count of items times its own influence on that figure.
So their mean is the figure, and their spread shows how it would vary with other items.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def of_auc(score: Floats, positive: Mask) -> Floats:
    """The area under the ROC curve, from DeLong's placements. Both classes must occur."""
    placement = placements(np.where(positive, score, -score), positive)
    area, share = placement[positive].mean(), positive.mean()
    return np.asarray(area + (placement - area) / np.where(positive, share, 1 - share))


def placements(towards_own: Floats, positive: Mask) -> Floats:
    """The share of the other class that each item is rightly ranked against, where a tie counts half.

    `towards_own` is the score of a positive item, and minus the score of a negative one.
    """
    placement = np.empty(len(positive))
    for own in (positive, ~positive):
        rivals = np.sort(-towards_own[~own])
        ranks = np.searchsorted(rivals, towards_own[own], "left")
        placement[own] = (ranks + np.searchsorted(rivals, towards_own[own], "right")) / (2 * len(rivals))
    return placement


def of_average_precision(score: Floats, positive: Mask) -> Floats:
    """The mean over the positive items of the precision among all that score at least as high."""
    level = np.unique(-score, return_inverse=True)[1]
    found = np.bincount(level, positive)
    retrieved = np.cumsum(np.bincount(level))
    precision = np.cumsum(found) / retrieved
    average = precision[level[positive]].mean()

    def at_or_below(terms: Floats) -> Floats:
        return np.cumsum(terms[::-1])[::-1][level]

    # An item moves the precision of every positive item that it does not rank behind.
    on_others = positive * at_or_below(found / retrieved) - at_or_below(found * precision / retrieved)
    return np.asarray(average + (positive * (precision[level] - average) + on_others) / positive.mean())


def optimism_of_average_precision(score: Floats, positive: Mask) -> Floats:
    """How far the average precision falls when no item counts towards its own precision, for each item alike.

    Counting itself flatters each positive item, most of all in a small fold. The share of positives among the
    others that score at least as high has no such bias. The first item has none, and takes the next's.
    """
    level = np.unique(-score, return_inverse=True)[1]
    found, retrieved = np.cumsum(np.bincount(level, positive)), np.cumsum(np.bincount(level))
    own = level[positive]
    with_others = np.maximum(own, np.searchsorted(retrieved, 2))
    without_itself = (found[with_others] - 1) / (retrieved[with_others] - 1)
    return np.full(len(score), np.mean(found[own] / retrieved[own] - without_itself))
