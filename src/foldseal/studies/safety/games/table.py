"""A game as arrays, which is how a user's own reaches the jobs after admission."""

from collections.abc import Mapping

import numpy as np

from foldseal import digests
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Draw, Game
from foldseal.training.state import tensor_digests

Arrays = Mapping[str, Array]
"""By state: `start`, `unsafe`, `terminal`, `features`. By move, with room for K outcomes: `successors`,
`probabilities` and, for each agent, `rewards`."""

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
        return np.asarray(self.arrays["features"][state])

    def _outcome(self, move: Array) -> Draw:
        successors = self.arrays["successors"].take(move, 0)
        probabilities = self.arrays["probabilities"].take(move, 0)
        return Draw(np.arange(len(move)), successors, probabilities)
