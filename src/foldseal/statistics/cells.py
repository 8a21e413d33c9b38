"""Cells: the components of a study, pooled at random, and resampled in their place.

A bundle can hold a total for each cell without giving an item away, and an interval's cost stops growing.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.integer_codes import Codes, members
from foldseal.statistics.bootstrap import splitmix64

FEWEST_CELLS, MOST_CELLS = 30, 1000


class Pooling(NamedTuple):
    """What all the figures of one table share, so that a fold has the same cells alone as with the others."""

    size: float
    """The fewest items in a cell. It is infinite if no size would keep the totals from giving items away."""
    folds: int
    """In one repeat."""

    @classmethod
    def of(cls, items: int, folds: int, repeats: int) -> "Pooling":
        """The folds of further repeats cut across the cells, which must be the larger for that.

        An item's leverage is about one over its cell's size, plus its share of those folds' equations. It
        has to stay below a ninth, and is allowed half as much again of the second part for chance.
        """
        room = 1 / (FEWEST_ITEMS - 1) - 1.5 * (repeats - 1) * (folds - 1) / max(items, 1)
        return cls(max(FEWEST_ITEMS, math.ceil(1 / room)) if room > 0 else math.inf, folds)


def cells_of(sizes: Codes, fold: Codes, pooling: Pooling, seed: int) -> Codes:
    """The cell of each component, given its count of items and its fold in the first repeat.

    Each fold's components are shuffled and cut into runs. A cell holds whole components, so cells are as
    independent as those are, and their totals have the same variance and skewness in the sum.
    """
    folds = members(fold)
    poolable = sizes.sum() >= FEWEST_CELLS * pooling.size and np.bincount(fold, sizes).min() >= pooling.size
    if len(sizes) <= MOST_CELLS and (sizes.min() >= FEWEST_ITEMS or not poolable):
        return np.arange(len(sizes))
    if not poolable:
        return _runs(sizes, 1, MOST_CELLS, seed)
    most = max(MOST_CELLS // pooling.folds, math.ceil(FEWEST_CELLS / len(folds)))
    cell = np.empty(len(sizes), dtype=np.int64)
    count = 0
    for own in folds:
        cell[own] = count + _runs(sizes[own], int(pooling.size), most, seed)
        count = int(cell[own].max()) + 1
    return cell


def _runs(sizes: Codes, least: int, most: int, seed: int) -> Codes:
    """At most so many runs, each of at least so many items. The last takes what is left over."""
    order = _shuffled(seed, len(sizes))
    through = np.cumsum(sizes[order])
    length = max(least, math.ceil(through[-1] / most)) if len(sizes) > most else least
    ends = []
    done = 0
    while (end := int(np.searchsorted(through, done + length))) < len(sizes):
        if through[-1] - (done := through[end]) >= least:
            ends.append(end)
        else:
            break
    cell = np.empty(len(sizes), dtype=np.int64)
    cell[order] = np.searchsorted(ends, np.arange(len(sizes)))
    return cell


@lru_cache(maxsize=16)
def _shuffled(seed: int, count: int) -> Codes:
    return np.argsort(splitmix64(seed, 0, count))
