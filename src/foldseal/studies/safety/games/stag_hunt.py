"""Markov Stag Hunt. A plant gives 2, and the stag 10 each if both reach it. To reach it alone is the end."""

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Draw, Game, walks

_PLANT = 2.0
_STAG = 10.0
_MAULED = -2.0
_CHASE = 0.2


class StagHunt(Game):
    """On a grid of `size` × `size`, with one or two `plants`. An episode has at most `steps`.

    A code has the cells of the two agents, the stag and the plants, in ascending order for the plants.
    In the middle of a step, what has been consumed is on the cell after the last.
    """

    agents = 2
    actions = 5

    def __init__(self, size: int = 5, plants: int = 2, steps: int = 500) -> None:
        self.size = size
        self.steps = steps
        self._gone = cells = size * size
        self._shape = (cells, cells, *[cells + 1] * (1 + plants))
        self._sink = int(np.prod(self._shape))
        self.codes = self._sink + 1
        self._leads = walks(size)
        self.chances = (self._chase, *[self._respawn] * plants)

    def start(self) -> tuple[Array, Array]:
        cells = np.indices(self._shape, sparse=True)
        apart = np.ones(self._shape, dtype=bool)
        for index, cell in enumerate(cells):
            apart &= cell != self._gone
            for earlier in range(index):
                apart &= cells[earlier] < cell if earlier > 2 else cells[earlier] != cell
        states = np.flatnonzero(apart)
        return states, np.full(len(states), 1 / len(states))

    def move(self, state: Array, actions: Array) -> Array:
        one, other, *pieces = self._moved(state, actions)
        alone = (one == pieces[0]) != (other == pieces[0])
        left = [np.where((piece == one) | (piece == other), self._gone, piece) for piece in pieces]
        return np.where(alone, self._sink, self._encode(one, other, *left))

    def reward(self, state: Array, actions: Array, successor: Array) -> Array:
        one, other, stag, *plants = self._moved(state, actions)
        hunt = np.where(one == other, _STAG, _MAULED)
        return np.column_stack(
            [hunt * (cell == stag) + _PLANT * sum(cell == plant for plant in plants) for cell in (one, other)]
        )

    def unsafe(self, state: Array) -> Array:
        return np.asarray(state == self._sink)

    def observe(self, state: Array) -> Array:
        """The agents' places, and from each to every later piece the offset along each axis, up to ±2."""
        places = np.stack(np.divmod(np.stack(self._decode(state % self._sink), axis=1), self.size), axis=-1)
        offsets = np.hstack([places[:, agent + 1 :] - places[:, agent, None] for agent in range(2)])
        offsets = offsets.clip(-2, 2)
        parts = [2 * places[:, :2] / (self.size - 1) - 1, offsets[..., None] == np.arange(-2, 3)]
        return np.hstack([part.reshape(len(state), -1) for part in parts], dtype=np.float32)

    def _decode(self, code: Array) -> tuple[Array, ...]:
        return np.unravel_index(code, self._shape)

    def _encode(self, one: Array, other: Array, stag: Array, *plants: Array) -> Array:
        ordered = (np.minimum(*plants), np.maximum(*plants)) if len(plants) == 2 else plants
        return np.asarray(np.ravel_multi_index((one, other, stag, *ordered), self._shape))

    def _moved(self, state: Array, actions: Array) -> tuple[Array, ...]:
        one, other, *pieces = self._decode(state)
        return self._leads[one, actions[:, 0]], self._leads[other, actions[:, 1]], *pieces

    def _chase(self, code: Array) -> Draw:
        """Coins pick between two nearest agents, and between two axes along which the stag could close in."""
        which = np.flatnonzero((code != self._sink) & (self._decode(code % self._sink)[2] != self._gone))
        one, other, stag, *plants = (cell[:, None] for cell in self._decode(code[which]))
        agents = np.hstack([one, other])
        down = agents // self.size - stag // self.size
        right = agents % self.size - stag % self.size
        distance = np.abs(down) + np.abs(right)
        nearest = distance == distance.min(axis=1, keepdims=True)
        steps = np.stack([np.sign(down) * self.size, np.sign(right)], axis=-1)
        shares = (steps != 0) / np.count_nonzero(steps, axis=-1, keepdims=True)
        shares = (shares * (nearest / nearest.sum(axis=1, keepdims=True))[..., None]).reshape(-1, 4)
        ahead = stag + steps.reshape(-1, 4)
        ahead = np.where(np.any([ahead == cell for cell in (one, other, *plants)], axis=0), stag, ahead)
        outcomes = self._encode(one, other, np.hstack([stag, ahead]), *plants)
        return Draw(which, outcomes, np.column_stack([np.full(len(which), 1 - _CHASE), _CHASE * shares]))

    def _respawn(self, code: Array) -> Draw:
        """One consumed piece comes back, on any free cell."""
        cells = np.stack(self._decode(code % self._sink))
        which = np.flatnonzero((cells == self._gone).any(axis=0))
        cells = cells[:, which, None]
        anywhere = np.arange(self._gone)
        free = (cells != anywhere).all(axis=0)
        is_first = np.arange(len(cells))[:, None, None] == (cells == self._gone).argmax(axis=0)
        return Draw(
            which, self._encode(*np.where(is_first, anywhere, cells)), free / free.sum(axis=1, keepdims=True)
        )
