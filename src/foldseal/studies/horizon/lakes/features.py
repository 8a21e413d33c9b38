"""What the scorer sees of a map: the cells around the agent, turned so that the action points ahead.

Everything here comes from the layout. Nothing comes from the transition probabilities.
"""

import numpy as np
from numpy.typing import NDArray

from foldseal.studies.horizon.contract import Contract

CONTRACT = Contract(
    [
        f"{figure}_{place}"
        for place in ("ahead", "beside")
        for figure in ("reachable", "steps", "holes", "blend")
    ],
    "frozenlake/1",
)

MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
"""Left, down, right and up, in Gymnasium's order, as (row, column)."""

Floats = NDArray[np.float64]


def neighbours(shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Where each move leads from each cell, with the shore stopping it: (cells, 4)."""
    rows, columns = np.indices(shape).reshape(2, -1, 1)
    down, right = np.transpose(MOVES)
    return np.asarray(np.ravel_multi_index((rows + down, columns + right), shape, mode="clip"))


def route_lengths(grid: NDArray[np.str_], cost: Floats | float = 1.0) -> Floats:
    """The cheapest route's cost from each cell to the goal, around the holes; inf where there is none.

    cost: of each move from each cell, (cells, 4).
    """
    cells = grid.ravel()
    leads = neighbours(grid.shape)
    lengths = np.where(cells == "G", 0, np.inf)
    for _ in cells:
        shorter = np.where(cells == "H", np.inf, np.minimum(lengths, (cost + lengths[leads]).min(axis=1)))
        if np.array_equal(shorter, lengths):
            break
        lengths = shorter
    return lengths


def action_features(grid: NDArray[np.str_]) -> NDArray[np.float32]:
    """(cells, 4 actions, 8): four figures of the cell ahead, and their sums over the two cells beside.

    The figures say whether the goal can be reached from a cell, and how near it is: in steps, in holes
    passed on either side, and in a blend of the two. They fade to 0, which is what a hole gets.
    """
    cells = grid.ravel()
    leads = neighbours(grid.shape)
    left, right = np.roll(leads, -1, axis=1), np.roll(leads, 1, axis=1)
    flanking = (cells == "H")[left].astype(np.float64) + (cells == "H")[right]
    steps, holes, blend = (route_lengths(grid, cost) for cost in (1.0, flanking, 1 + 4 * flanking))
    nearness = np.column_stack(
        [np.isfinite(steps), np.exp(-steps / 8), np.exp(-holes / 8), np.exp(-blend / 30)]
    )
    return np.concatenate([nearness[leads], nearness[left] + nearness[right]], axis=-1).astype(np.float32)
