"""Generated graphs, for the tests and the benchmarks."""

import numpy as np
import scipy.linalg
import scipy.sparse

from foldseal.reachability import Graph
from foldseal.reachability.formats import Model


def from_matrix(matrix):
    matrix = scipy.sparse.csr_array(matrix)
    return Graph(np.arange(matrix.shape[0] + 1), matrix.indptr, matrix.indices, matrix.data)


def two_agent_grid(side, hazards, goals, seed=0, drift=0.0, slip=0.2):
    """Two agents on slippery ice, each under a random softmax policy of the joint state.

    Either one on a hazard is unsafe, and either one on a goal ends the episode. `drift` favours up and left.
    """
    rng, cells = np.random.default_rng(seed), side * side
    rows, columns = np.indices((side, side)).reshape(2, -1, 1)
    leads = np.ravel_multi_index(
        (rows + np.array([0, -1, 0, 1, 0]), columns + np.array([-1, 0, 1, 0, 0])), (side, side), mode="clip"
    )
    special = rng.choice(np.arange(1, cells - 1), hazards + goals, replace=False)
    agents = np.divmod(np.arange(cells * cells), cells)
    unsafe, ended = (np.isin(agents, kind).any(axis=0) for kind in (special[:hazards], special))

    wishes = np.exp(rng.normal(size=(2, cells * cells, 5)) + drift * np.array([1, 1, 0, 0, 0]))
    moves = (1 - slip) * wishes / wishes.sum(axis=-1, keepdims=True) + slip / 5
    successor = (leads[agents[0], :, None] * cells + leads[agents[1], None, :]).reshape(-1, 25)
    weight = (moves[0][:, :, None] * moves[1][:, None, :]).reshape(-1, 25)
    successor[ended], weight[ended] = np.flatnonzero(ended)[:, None], np.eye(25)[0]
    state = np.arange(cells * cells).repeat(25)
    matrix = scipy.sparse.csr_array((weight.ravel(), (state, successor.ravel())))
    return Model(from_matrix(matrix), {"unsafe": unsafe, "init": np.arange(cells * cells) == cells - 1})


def haddad_monmege(length, left=0.7):
    """From the centre, two arms lead to the ends; each step along an arm falls back with probability ½.

    The chain takes about 2^length steps to decide, and reaches the left end with probability `left`.
    """
    states = 2 * length + 1
    inner = np.arange(1, states - 2)
    state = np.concatenate([[0, 0], inner, inner, [states - 2, states - 1]])
    successor = np.concatenate([[1, 2], inner + 2, 0 * inner, [states - 2, states - 1]])
    weight = np.concatenate([[left, 1 - left], np.full(2 * len(inner), 0.5), [1, 1]])
    graph = Graph.from_edges(states, 1, state, 0 * state, successor, weight)
    return Model(graph, {"unsafe": np.arange(states) == states - 2, "init": np.arange(states) == 0})


def ring_game(states, actions, outcomes, spread, seed=0):
    """Each action leads to `outcomes` of the next `spread` states on a ring."""
    rng, rows = np.random.default_rng(seed), states * actions
    successors = rng.integers(spread, size=(states, actions * outcomes), dtype=np.uint32)
    successors += np.arange(states, dtype=np.uint32)[:, None]
    successors %= states
    probabilities = np.full(rows * outcomes, 1 / outcomes)
    return Graph(
        np.arange(states + 1) * actions, np.arange(rows + 1) * outcomes, successors.ravel(), probabilities
    )


def slippery_maze(side, pits, slip=0.2, sideways_only=False, seed=0):
    """One agent picks among four directions, and may slip. A pit is unsafe, and the far corner is the goal.

    If it slips `sideways_only`, it can stay in some places for ever. Otherwise it can only linger for ages.
    """
    rng, cells = np.random.default_rng(seed), side * side
    rows, columns = np.indices((side, side)).reshape(2, -1, 1)
    leads = np.ravel_multi_index(
        (rows + np.array([0, -1, 0, 1]), columns + np.array([-1, 0, 1, 0])), (side, side), mode="clip"
    )
    unsafe = np.isin(np.arange(cells), rng.choice(np.arange(1, cells - 1), pits, replace=False))
    goal = np.arange(cells) == cells - 1
    leads[unsafe | goal] = np.flatnonzero(unsafe | goal)[:, None]
    chances = [1 - slip, slip / 2, 0, slip / 2] if sideways_only else [1 - slip, *[slip / 3] * 3]
    graph = Graph(
        np.arange(cells + 1) * 4,
        np.arange(4 * cells + 1) * 4,
        np.tile(leads, 4).ravel(),
        np.tile(scipy.linalg.circulant(chances).ravel(), cells),
    )
    return Model(graph, {"unsafe": unsafe, "goal": goal, "init": np.arange(cells) == 0})
