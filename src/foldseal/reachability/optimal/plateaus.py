"""A component with each of its plateaus as one state.

A plateau is a set of neighbours whose values are all but equal. A policy may be able to linger on one for
ages at no loss, so a bonus for each step would grow without limit. As one state, it has no such steps.
"""

import numpy as np

from foldseal.integer_codes import Array
from foldseal.reachability.optimal.decisions import starts
from foldseal.reachability.optimal.sweeps import Component
from foldseal.reachability.rounding import FLOOR, Floats


def levelled(component: Component, values: Floats, step: float) -> tuple[Component, Array]:
    """Also returns each state's plateau, on which neighbours differ by at most `step`, relative."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size, rows = len(values), len(component.exits)
    owner = np.arange(size).repeat(np.diff(component.choices))
    row = np.arange(rows).repeat(np.diff(component.offsets))
    origin, target = owner[row], component.columns
    level = np.abs(values[origin] - values[target]) <= step * (np.abs(values[origin]) + FLOOR)
    links = coo_array((np.ones(level.sum()), (origin[level], target[level])), shape=(size, size))
    count, plateau = connected_components(links, directed=False)

    onward = plateau[origin] != plateau[target]
    leaving = component.exits + np.bincount(row[onward], component.weights[onward], rows)
    kept = np.flatnonzero(leaving)
    kept = kept[np.argsort(plateau[owner[kept]], kind="stable")]
    edges = np.flatnonzero(onward)
    edges = edges[np.argsort(plateau[origin[edges]], kind="stable")]
    merged = component._replace(
        choices=starts(np.bincount(plateau[owner[kept]], minlength=count)),
        offsets=starts(np.bincount(row[onward], minlength=rows)[kept]),
        columns=plateau[target[edges]].astype(np.uint32),
        weights=component.weights[edges] / leaving[row[edges]],
        exits=component.exits[kept] / leaving[kept],
        low=component.low[kept] / leaving[kept],
        high=component.high[kept] / leaving[kept],
        origin=kept,
    )
    return merged, plateau
