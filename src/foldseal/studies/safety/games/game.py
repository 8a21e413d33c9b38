"""What defines a game. States are integer codes, and every method takes N of them at once."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena


class Draw(NamedTuple):
    """What chance may do to M of the codes that it was given. The others stay as they are."""

    which: Array
    """(M,): their indices."""
    outcomes: Array
    """(M, K): codes."""
    probabilities: Array
    """(M, K)"""


class Game(Arena):
    """A step is the agents' simultaneous move, and then each of the `chances` in turn."""

    codes: int
    """All codes lie below it, those in the middle of a step too. Not all need occur."""
    chances: Sequence[Callable[[Array], Draw]] = ()

    @abstractmethod
    def move(self, state: Array, actions: Array) -> Array:
        """The codes after the (N, agents) actions, before any chance."""

    @abstractmethod
    def reward(self, state: Array, actions: Array, successor: Array) -> Array:
        """(N, agents)"""

    @abstractmethod
    def observe(self, state: Array) -> Array:
        """(N, features) in float32. Every agent sees the same."""

    def begin(self, count: int, rng: np.random.Generator) -> "_Drawn":
        return _Drawn(self, rng)

    @property
    def observation_size(self) -> int:
        return int(self.observe(self._openings[0][:1]).shape[1])

    def reset(self, count: int, rng: np.random.Generator) -> Array:
        """(count,) states, drawn from the start."""
        states, cumulative = self._openings
        return np.asarray(states[cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right")])

    def step(self, state: Array, actions: Array, rng: np.random.Generator) -> Array:
        """(N,) successors: the move, and then a draw from each chance."""
        code = np.array(self.move(state, actions))
        for chance in self.chances:
            which, outcomes, probabilities = chance(code)
            code[which] = outcomes[np.arange(len(which)), pick(probabilities.cumsum(axis=-1), rng)]
        return code

    @cached_property
    def _openings(self) -> tuple[Array, Array]:
        states, probabilities = self.start()
        return states, np.cumsum(probabilities)


class _Drawn(NamedTuple):
    """Episodes that follow a game's rules. They need nothing but their states."""

    game: Game
    rng: np.random.Generator

    def reset(self, rows: Array) -> Array:
        return self.game.reset(len(rows), self.rng)

    def step(self, rows: Array, state: Array, actions: Array) -> tuple[Array, Array]:
        successor = self.game.step(state, actions, self.rng)
        return successor, self.game.reward(state, actions, successor)

    def observe(self, state: Array) -> Array:
        return self.game.observe(state)


def pick(cumulative: Array, rng: np.random.Generator) -> Array:
    """An index into the last axis, drawn by its cumulative probabilities."""
    drawn = rng.random((*cumulative.shape[:-1], 1)) * cumulative[..., -1:]
    return np.asarray((cumulative > drawn).argmax(axis=-1))


def walks(size: int) -> Array:
    """(cells, 5): where staying, left, right, up and down lead on a square grid."""
    row, column = np.indices((size, size)).reshape(2, -1, 1)
    moved = (row + np.array([0, 0, 0, -1, 1]), column + np.array([0, -1, 1, 0, 0]))
    return np.asarray(np.ravel_multi_index(moved, (size, size), mode="clip"))
