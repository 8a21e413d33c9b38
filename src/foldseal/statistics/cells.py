"""Cells: the components of a large study, pooled at random, so that an interval's cost stops growing."""

from functools import lru_cache

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.statistics.bootstrap import splitmix64
from foldseal.statistics.scores import Layout

MOST_CELLS = 1000
_ITEMS_IN_A_CELL = 10


@lru_cache(maxsize=4)
def cells_of(layout: Layout, seed: int) -> Codes:
    """The cell of each row. Up to `MOST_CELLS` components are each a cell of their own.

    More are shuffled, and cut into runs with about equal counts of items. A cell holds whole components, so
    cells are as independent as those are, and their totals have the same variance and skewness in the sum.
    """
    sizes = layout.sizes
    if len(sizes) <= MOST_CELLS:
        return layout.component
    count = min(MOST_CELLS, layout.items // _ITEMS_IN_A_CELL)
    order = np.argsort(splitmix64(seed, 0, len(sizes)))
    cell = np.empty(len(sizes), dtype=np.int64)
    cell[order] = (np.cumsum(sizes[order]) - sizes[order]) * count // layout.items
    return factorize(cell)[1][layout.component]
