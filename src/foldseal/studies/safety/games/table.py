"""A game as arrays, which is how a user's own reaches the jobs after admission."""

from collections.abc import Mapping

import numpy as np

from foldseal import digests
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Draw, Game
from foldseal.training.state import tensor_digests

Arrays = Mapping[str, Array]
"""By state: `start`, `unsafe`, `terminal`, and `features`, whose rows repeat if they are fewer. By move, with
room for K outcomes: `successors`, `probabilities` and, for each agent, `rewards`."""

_RULES = ("start", "unsafe", "terminal", "features", "successors", "probabilities", "rewards")


class TableGame(Game):
    """In the middle of a step, a code is the number of the move."""

    def __init__(self, arrays: Arrays, steps: int) -> None:
        self.arrays = arrays
        self.steps = steps
        self.chances = (self._outcome,)
        self.codes, _, self.agents = arrays["rewards"].shape
        self._width = self.codes // len(arrays["start"])
        self.actions = round(self._width ** (1 / self.agents))

    @property
    def identity(self) -> str:
        parts = tensor_digests({name: self.arrays[name] for name in _RULES})
        return f"tables {digests.of_json(parts)}"

    def start(self) -> tuple[Array, Array]:
        states = np.flatnonzero(self.arrays["start"])
        return states, self.arrays["start"][states]

    def move(self, state: Array, actions: Array) -> Array:
        return np.asarray(state * self._width + self.joint_index(actions))

    def reward(self, state: Array, actions: Array, successor: Array) -> Array:
        move = self.move(state, actions)
        outcome = (self.arrays["successors"][move] == successor[:, None]).argmax(1)
        return np.asarray(self.arrays["rewards"][move, outcome])

    def unsafe(self, state: Array) -> Array:
        return np.asarray(self.arrays["unsafe"][state])

    def terminal(self, state: Array) -> Array:
        return np.asarray(self.arrays["terminal"][state])

    def observe(self, state: Array) -> Array:
        return np.asarray(self.arrays["features"].take(state, 0, mode="wrap"))

    def allows(self, state: Array, actions: Array, successor: Array) -> Array:
        """(N,) booleans: whether each of these steps can happen."""
        _, outcomes, probabilities = self._outcome(self.move(state, actions))
        return np.asarray(((outcomes == successor[:, None]) & (probabilities > 0)).any(axis=1))

    def _outcome(self, move: Array) -> Draw:
        successors = self.arrays["successors"].take(move, 0)
        probabilities = self.arrays["probabilities"].take(move, 0)
        return Draw(np.arange(len(move)), successors, probabilities)


def by_move(move: Array, successor: Array, probability: Array, rewards: Array) -> dict[str, Array]:
    """From edges in the order of their moves."""
    slot = np.arange(len(move)) - move.searchsorted(move)
    arrays = {}
    for name, values in (
        ("successors", successor.astype(np.int64)),
        ("probabilities", probability),
        ("rewards", rewards),
    ):
        arrays[name] = np.zeros((move[-1] + 1, slot.max() + 1, *values.shape[1:]), values.dtype)
        arrays[name][move, slot] = values
    return arrays
