"""Many episodes stepped at once, for training and for evaluation alike."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Game, pick
from foldseal.studies.safety.shield.controller import Adaptive

_MOST_REMEMBERED = 1 << 20
"""Codes × agents × actions."""


class Policy(Protocol):
    @property
    def shielded(self) -> bool:
        """Whether it also sees a shield's budget, clock and floor, and so is not stationary."""

    def probabilities(self, inputs: Array) -> Array:
        """(N, agents, actions)"""


@dataclass(frozen=True)
class Uniform:
    agents: int
    actions: int
    shielded: bool = False

    def probabilities(self, inputs: Array) -> Array:
        return np.full((len(inputs), self.agents, self.actions), 1 / self.actions)


def require_stationary(policy: Policy) -> None:
    if policy.shielded:
        raise InputError(
            "This actor was trained behind a shield. It is no policy on the public state, and its risk "
            "without the shield would be nobody's. Evaluate it with its controller."
        )


class Step(NamedTuple):
    """For each episode that was stepped."""

    state: Array
    left: Array
    extra: Array
    """The shield's inputs to the actor, if any."""
    proposals: Array
    actions: Array
    successor: Array
    ended: Array


class Play:
    """The policy must stay as it is for as long as this lives."""

    def __init__(
        self,
        game: Game,
        policy: Policy,
        count: int,
        rng: np.random.Generator,
        controller: Adaptive | None = None,
    ) -> None:
        if controller is None:
            require_stationary(policy)
        self._game = game
        self._policy = policy
        self._rng = rng
        self._controller = controller
        self.state, self.left = np.zeros((2, count), dtype=np.int64)
        self._known: Array | None = None
        if controller is None and game.codes * game.agents * game.actions <= _MOST_REMEMBERED:
            self._known = np.zeros(game.codes, dtype=bool)
            self._table = np.zeros((game.codes, game.agents, game.actions))
        self.reset(np.arange(count))

    def reset(self, rows: Array) -> None:
        self.state[rows] = self._game.reset(len(rows), self._rng)
        self.left[rows] = self._game.steps
        if self._controller:
            self._controller.reset(rows, self.state[rows])

    def extra(self, rows: Array) -> Array:
        """The shield's inputs to the actor. Without a shield, it has no columns."""
        if self._controller:
            return self._controller.inputs(rows, self.left[rows])
        return np.zeros((len(rows), 0), np.float32)

    def step(self, rows: Array) -> Step:
        state = self.state[rows]
        left = self.left[rows]
        extra = self.extra(rows)
        actions = proposals = pick(self._cumulative(state, extra), self._rng)
        if self._controller:
            executed = self._controller.execute(rows, state, left, proposals[:, 0])
            actions = np.column_stack([executed, proposals[:, 1:]])
        successor = self._game.step(state, actions, self._rng)
        self.state[rows] = successor
        self.left[rows] = left - 1
        if self._controller:
            self._controller.update(rows, state, self._game.joint_index(actions), successor, left - 1)
        ended = self._game.terminal(successor) | (left == 1)
        return Step(state, left, extra, proposals, actions, successor, ended)

    def _cumulative(self, state: Array, extra: Array) -> Array:
        """A stationary policy is asked once about each state."""
        if self._known is None:
            return self._policy.probabilities(np.hstack([self._game.observe(state), extra])).cumsum(axis=-1)
        if not (known := self._known[state]).all():
            new = np.unique(state[~known])
            self._known[new] = True
            self._table[new] = self._policy.probabilities(self._game.observe(new)).cumsum(axis=-1)
        return np.asarray(self._table.take(state, 0))
