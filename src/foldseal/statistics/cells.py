"""Cells: the components of a large study, pooled at random, so that an interval's cost stops growing."""

from functools import lru_cache

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.statistics.bootstrap import splitmix64

MOST_CELLS = 1000
_ITEMS_IN_A_CELL = 10


def cells_of(sizes: Codes, seed: int) -> Codes:
    """The cell of each component, given its count of items. Up to `MOST_CELLS` each get their own.

    More are shuffled, and cut into runs with about equal counts of items. A cell holds whole components, so
    cells are as independent as those are, and their totals have the same variance and skewness in the sum.
    """
    if len(sizes) <= MOST_CELLS:
        return np.arange(len(sizes))
    count = min(MOST_CELLS, sizes.sum() // _ITEMS_IN_A_CELL)
    order = _shuffled(seed, len(sizes))
    cell = np.empty(len(sizes), dtype=np.int64)
    cell[order] = (np.cumsum(sizes[order]) - sizes[order]) * count // sizes.sum()
    return factorize(cell)[1]


@lru_cache(maxsize=4)
def _shuffled(seed: int, count: int) -> Codes:
    return np.argsort(splitmix64(seed, 0, count))
