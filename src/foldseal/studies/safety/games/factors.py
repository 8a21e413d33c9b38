"""A game's reachable states and its transitions, as the move followed by each chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import matmul

import numpy as np
from scipy import sparse

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.games.game import Game

MOST_CODES = 50_000_000
MOST_MOVES = 100_000_000
"""A move is a state with a joint action."""
MOST_EXPLICIT_MOVES = 5_000_000

_CHUNK = 1 << 15


@dataclass(frozen=True)
class Factors:
    states: Array
    """Their codes, ascending. Everything else numbers them by their place here."""
    terminal: Array
    moves: Array
    """(states, joint actions): the first chance's row that each leads to, or 0 from a terminal state."""
    chances: list[sparse.csr_array]

    @property
    def terms(self) -> int:
        """The most that `expected` adds up on the way to one entry."""
        return sum(int(np.diff(chance.indptr).max()) for chance in self.chances)

    def expected(self, values: Array) -> Array:
        """From a value for each state to its expectation after each of the rows that `moves` lists."""
        for chance in reversed(self.chances):
            values = chance @ values
        return np.array(values)

    def explicit(self) -> sparse.csr_array:
        """(states × joint actions, states). A terminal state leads to itself."""
        count, width = self.moves.shape
        chance = reduce(matmul, self.chances) if self.chances else sparse.eye_array(count, format="csr")
        rows = np.where(self.terminal[:, None], chance.shape[0] + np.arange(count)[:, None], self.moves)
        matrix = sparse.vstack([chance, sparse.eye_array(count)], format="csr")[rows.reshape(count * width)]
        matrix.sort_indices()
        return matrix


def is_small(game: Game) -> bool:
    """Whether its explicit graph is worth building. The start alone tells that of the large ones."""
    return len(game.start()[0]) * len(game.joint_actions) <= MOST_EXPLICIT_MOVES // 2


def factorise(game: Game) -> Factors:
    """Search the game from its start, and keep what can be reached.

    Raises:
        InputError: if the game is too large, or the probabilities of a chance do not sum to 1.
    """
    first, *middle = layers = _reachable(game)
    layers.append(first)
    states = np.flatnonzero(first)
    width = len(game.joint_actions)
    terminal = game.terminal(states)
    moves = np.zeros((len(states), width), dtype=np.int32)
    place = _places(layers[1])
    for rows in _chunks(np.flatnonzero(~terminal), width):
        moves[rows] = place[_moved(game, states[rows])].reshape(-1, width)
    chances = []
    for stage, before in enumerate(middle):
        place = _places(layers[stage + 2])
        parts = []
        for codes in _chunks(np.flatnonzero(before)):
            row, outcome, probability = _edges(game, stage, codes)
            shape = (len(codes), int(place[-1]) + 1)
            parts.append(sparse.csr_array((probability, (row.astype(np.int32), place[outcome])), shape=shape))
        chances.append(sparse.vstack(parts, format="csr"))
    return Factors(states, terminal, moves, chances)


def _reachable(game: Game) -> list[Array]:
    """Which codes are states, and which occur before each chance."""
    if game.codes > MOST_CODES:
        raise InputError(f"The game has {game.codes:,} codes. Exact analysis takes {MOST_CODES:,}.")
    seen = [np.zeros(game.codes, dtype=bool) for _ in range(len(game.chances) + 1)]
    states, probabilities = game.start()
    seen[0][frontier := states[probabilities > 0]] = True
    while len(frontier):
        if np.count_nonzero(seen[0]) * len(game.joint_actions) > MOST_MOVES:
            raise InputError(f"The game's states × joint actions come to over {MOST_MOVES:,}.")
        frontier = frontier[~game.terminal(frontier)]
        for stage, known in enumerate([*seen[1:], seen[0]]):
            before = known.copy()
            for codes in _chunks(frontier, 1 if stage else len(game.joint_actions)):
                known[_edges(game, stage - 1, codes)[1] if stage else _moved(game, codes)] = True
            frontier = np.flatnonzero(known & ~before)
    return seen


def _moved(game: Game, states: Array) -> Array:
    joint = game.joint_actions
    return game.move(states.repeat(len(joint)), np.tile(joint, (len(states), 1)))


def _edges(game: Game, stage: int, codes: Array) -> tuple[Array, Array, Array]:
    """The index into `codes`, the outcome and the probability of each."""
    which, outcomes, probabilities = game.chances[stage](codes)
    if np.any(probabilities < 0) or not np.allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-12):
        raise InputError(f"The probabilities of the game's chance {stage} must sum to 1, in float64.")
    still = np.delete(np.arange(len(codes)), which)
    row, column = probabilities.nonzero()
    parts = [
        (still, codes[still], np.ones(len(still))),
        (which[row], outcomes[row, column], probabilities[row, column]),
    ]
    index, outcome, probability = map(np.concatenate, zip(*parts, strict=True))
    return index, outcome, probability


def _places(present: Array) -> Array:
    return np.cumsum(present, dtype=np.int32) - 1


def _chunks(values: Array, width: int = 1) -> Iterator[Array]:
    size = max(1, _CHUNK // width)
    return (values[start : start + size] for start in range(0, len(values), size))


def start_over(game: Arena, states: Array) -> Array:
    """The start distribution over `states`, which are ascending codes."""
    codes, probabilities = game.start()
    possible = probabilities > 0
    return np.bincount(states.searchsorted(codes[possible]), probabilities[possible], len(states))
