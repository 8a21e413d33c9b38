"""What a team is trained and measured in: a game with known rules, or an environment that is only stepped."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from foldseal.integer_codes import Array


class Episodes(Protocol):
    """Many that are under way at once. A state is an integer code, and `rows` says which are meant."""

    def reset(self, rows: Array) -> Array:
        """The states that they open in."""

    def step(self, rows: Array, state: Array, actions: Array) -> tuple[Array, Array]:
        """The successors, and the (N, agents) rewards."""

    def observe(self, state: Array) -> Array:
        """(N, features) in float32, for any states that these episodes have been in."""


class Arena(ABC):
    agents: int
    actions: int
    """The most that an agent has."""
    steps: int
    """In an episode."""
    codes: int
    """All codes lie below it. It is 0 where states cannot be counted, so that a code means one visit."""
    at_once = 1 << 14
    """The most live episodes to play together."""
    observes_apart = False
    """Whether the features are one observation for each agent, side by side. Otherwise all see the same."""
    standard: Array | None = None
    """(2, features): their usual mean and spread, where a network cannot take them as they are."""
    contradicted = False
    """Whether admission saw it take a step that its own table rules out."""
    opponent: Callable[[Array], Array] | None = None
    """If agent 1 is not ours, its (N, actions) probabilities in some states."""

    @abstractmethod
    def begin(self, count: int, rng: np.random.Generator) -> Episodes:
        """So many episodes, each of which is yet to be reset."""

    @abstractmethod
    def start(self) -> tuple[Array, Array]:
        """The states that an episode may open in, and their probabilities."""

    @abstractmethod
    def unsafe(self, state: Array) -> Array:
        """(N,) booleans."""

    def terminal(self, state: Array) -> Array:
        """(N,) booleans: whether an episode ends there. By default, the unsafe states are the ends."""
        return self.unsafe(state)

    @property
    @abstractmethod
    def observation_size(self) -> int: ...

    @property
    def identity(self) -> str:
        """It tells apart the games whose samples must not be pooled."""
        return f"{type(self).__name__} with {self.codes} codes"

    @property
    def action_counts(self) -> list[int]:
        return [self.actions] * self.agents

    @property
    def ours(self) -> int:
        """How many of the agents, from the first, are trained and have their rewards counted."""
        return 1 if self.opponent else self.agents

    @cached_property
    def joint_actions(self) -> Array:
        """(actions ** agents, agents). The first agent varies slowest."""
        return np.indices((self.actions,) * self.agents).reshape(self.agents, -1).T

    def joint_index(self, actions: Array) -> Array:
        """From (..., agents) actions to their rows of `joint_actions`."""
        return np.asarray(actions @ self._place_values)

    @cached_property
    def _place_values(self) -> Array:
        return np.asarray(self.actions ** np.arange(self.agents)[::-1])
