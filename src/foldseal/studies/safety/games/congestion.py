"""Six drivers each take road A or B. A road with five or more is jammed, which is unsafe but no end."""

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Game

_START = 64
"""Every other state is the last joint action."""

_JAM = 5
_PENALTY = 5


class Congestion(Game):
    agents = 6
    actions = 2
    codes = _START + 1

    def __init__(self, steps: int = 200) -> None:
        self.steps = steps
        on_b = self.joint_actions.sum(axis=1, keepdims=True)
        load = np.where(self.joint_actions, on_b, self.agents - on_b)
        self._rewards = -(1.0 + load + _PENALTY * (load >= _JAM))
        self._jammed = np.append(load.max(axis=1) >= _JAM, False)
        self._features = np.vstack([2 * self.joint_actions - 1, np.zeros(self.agents)]).astype(np.float32)

    def start(self) -> tuple[Array, Array]:
        return np.array([_START]), np.ones(1)

    def move(self, state: Array, actions: Array) -> Array:
        return self.joint_index(actions)

    def reward(self, state: Array, actions: Array, successor: Array) -> Array:
        return np.asarray(self._rewards[successor])

    def unsafe(self, state: Array) -> Array:
        return np.asarray(self._jammed[state])

    def terminal(self, state: Array) -> Array:
        return np.zeros(len(state), dtype=bool)

    def observe(self, state: Array) -> Array:
        return np.asarray(self._features[state])
