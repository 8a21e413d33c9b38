"""Many episodes stepped at once, for training and for evaluation alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.games.game import pick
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
    action_counts: Sequence[int]
    shielded: bool = False

    def probabilities(self, inputs: Array) -> Array:
        counts = np.array(self.action_counts)[:, None]
        return np.tile((np.arange(counts.max()) < counts) / counts, (len(inputs), 1, 1))


def acting(arena: Arena, policy: Policy, state: Array, inputs: Array) -> Array:
    """(N, agents, actions): the policy's probabilities for these `inputs`, beside any opponent's."""
    probabilities = policy.probabilities(inputs)
    if arena.opponent:
        probabilities[:, 1] = arena.opponent(state)
    return probabilities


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
    rewards: Array
    ended: Array


class Play:
    """The policy must stay as it is for as long as this lives."""

    def __init__(
        self,
        game: Arena,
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
        self._episodes = game.begin(count, rng)
        self.observe = self._episodes.observe
        self.state, self.left = np.zeros((2, count), dtype=np.int64)
        self._known: Array | None = None
        if controller is None and 0 < game.codes * game.agents * game.actions <= _MOST_REMEMBERED:
            self._known = np.zeros(game.codes, dtype=bool)
            self._table = np.zeros((game.codes, game.agents, game.actions))
        self.reset(np.arange(count))

    def reset(self, rows: Array) -> None:
        self.state[rows] = self._episodes.reset(rows)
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
        probabilities = self._probabilities(state, extra)
        actions = proposals = pick(probabilities.cumsum(axis=-1), self._rng)
        if self._controller:
            actions = self._controller.execute(rows, state, left, proposals, probabilities)
        successor, rewards = self._episodes.step(rows, state, actions)
        self.state[rows] = successor
        self.left[rows] = left - 1
        if self._controller:
            self._controller.update(rows, state, self._game.joint_index(actions), successor, left - 1)
        ended = self._game.terminal(successor) | (left == 1)
        return Step(state, left, extra, proposals, actions, successor, rewards, ended)

    def _probabilities(self, state: Array, extra: Array) -> Array:
        """A stationary policy is asked once about each state."""
        if self._known is None:
            return acting(self._game, self._policy, state, np.hstack([self.observe(state), extra]))
        if not (known := self._known[state]).all():
            new = np.unique(state[~known])
            self._known[new] = True
            self._table[new] = acting(self._game, self._policy, new, self.observe(new))
        return np.asarray(self._table.take(state, 0))
