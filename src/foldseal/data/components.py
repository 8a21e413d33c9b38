"""The groups of units that shared values tie together."""

from collections.abc import Iterable

import numpy as np

from foldseal.integer_codes import Codes


def components(units: int, ties: Iterable[tuple[Codes, Codes]]) -> Codes:
    """Number the sets of units that are joined, directly or through others.

    Each tie is (unit, mark) for some rows. Units that bear one mark are joined.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = [np.zeros((2, 0), dtype=np.int64)]
    for unit, mark in ties:
        _, first, code = np.unique(mark, return_index=True, return_inverse=True)
        edges.append(np.stack([unit, unit[first][code]]))
    ends = np.hstack(edges)
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(units, units))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)
