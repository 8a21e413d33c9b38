"""Many episodes stepped at once, for training and for evaluation alike."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from foldseal.data.dataset import Array
from foldseal.errors import InputError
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
        self._game, self._policy, self._rng, self._controller = game, policy, rng, controller
        self.state, self.left = np.zeros((2, count), dtype=np.int64)
        self._known: Array | None = None
        if controller is None and game.codes * game.agents * game.actions <= _MOST_REMEMBERED:
            self._known, self._table = (
                np.zeros(game.codes, dtype=bool),
                np.zeros((game.codes, game.agents, game.actions)),
            )
        self.reset(np.arange(count))

    def reset(self, rows: Array) -> None:
        self.state[rows], self.left[rows] = self._game.reset(len(rows), self._rng), self._game.steps
        if self._controller:
            self._controller.reset(rows, self.state[rows])

    def extra(self, rows: Array) -> Array:
        return (
            self._controller.inputs(rows, self.left[rows])
            if self._controller
            else np.zeros((len(rows), 0), np.float32)
        )

    def step(self, rows: Array) -> Step:
        state, left, extra = self.state[rows], self.left[rows], self.extra(rows)
        actions = proposals = pick(self._cumulative(state, extra), self._rng)
        if self._controller:
            actions = np.column_stack(
                [self._controller.execute(rows, state, left, proposals[:, 0]), proposals[:, 1:]]
            )
        successor = self._game.step(state, actions, self._rng)
        self.state[rows], self.left[rows] = successor, left - 1
        if self._controller:
            self._controller.update(rows, state, self._game.joint_index(actions), successor, left - 1)
        return Step(
            state, left, extra, proposals, actions, successor, self._game.terminal(successor) | (left == 1)
        )

    def _cumulative(self, state: Array, extra: Array) -> Array:
        """A stationary policy is asked once about each state."""
        if self._known is None:
            return self._policy.probabilities(np.hstack([self._game.observe(state), extra])).cumsum(axis=-1)
        if not (known := self._known[state]).all():
            new = np.unique(state[~known])
            self._known[new], self._table[new] = (
                True,
                self._policy.probabilities(self._game.observe(new)).cumsum(axis=-1),
            )
        return np.asarray(self._table.take(state, 0))
