"""One interface to an environment of either library."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from foldseal.errors import InputError
from foldseal.integer_codes import Array

MOST_FEATURES = 5000
"""Of one agent. A discrete observation takes one for each of its values."""

COST = "cost"


class Transition(NamedTuple):
    """Each list has an entry for each agent."""

    observations: list[Any]
    """None for an agent that has left."""
    rewards: list[float]
    terminated: bool
    """Whether any agent's episode came to an end of its own."""
    over: bool
    """Whether all have."""
    truncated: bool
    infos: list[Mapping[str, Any]]


class Adapter:
    """For a Gymnasium environment. As in Safety-Gymnasium, `step` may give a cost after the reward."""

    names: Sequence[object] = ()
    """Of the agents, if the environment has any."""

    def __init__(self, environment: Any) -> None:
        self.environment = environment
        self.observation_spaces, action_spaces = self._spaces()
        if others := [space for space in action_spaces if not isinstance(space, spaces.Discrete)]:
            raise InputError(f"The environment's actions are {others[0]}. They must be Discrete.")
        self.action_counts = [int(space.n) for space in action_spaces]
        self.first_actions = [int(space.start) for space in action_spaces]
        if odd := [space for space in self.observation_spaces if not space.is_np_flattenable]:
            raise InputError(f"The environment's observations are {odd[0]}. They must have a fixed size.")
        self.width = max(map(spaces.flatdim, self.observation_spaces))
        if self.width > MOST_FEATURES:
            raise InputError(
                f"An observation comes to {self.width:,} features, and the limit is {MOST_FEATURES:,}. "
                "Wrap the environment so that it gives fewer."
            )

    def _spaces(self) -> tuple[list[spaces.Space[Any]], list[Any]]:
        return [self.environment.observation_space], [self.environment.action_space]

    @property
    def states(self) -> int:
        """How many there are if the observation is a state's number, and otherwise 0."""
        space = self.observation_spaces[0]
        return int(space.n) if isinstance(space, spaces.Discrete) and not (self.names or space.start) else 0

    def reset(self, seed: int | None) -> list[Any]:
        return [self.environment.reset(seed=seed)[0]]

    def step(self, actions: Sequence[int]) -> Transition:
        observation, reward, *cost, terminated, truncated, info = self.environment.step(
            actions[0] + self.first_actions[0]
        )
        info = {**info, COST: cost[0]} if cost else info
        return Transition([observation], [reward], terminated, terminated, truncated, [info])

    def features(self, observations: Sequence[Any]) -> Array:
        """Each agent's observation flattened and padded to the widest, side by side."""
        features = np.zeros((len(observations), self.width), np.float32)
        for own, space, observation in zip(features, self.observation_spaces, observations, strict=True):
            if observation is not None:
                flat = np.asarray(spaces.flatten(space, observation))
                own[: len(flat)] = flat
        return features.ravel()


class _Parallel(Adapter):
    """For a PettingZoo parallel environment."""

    def _spaces(self) -> tuple[list[spaces.Space[Any]], list[Any]]:
        environment = self.environment
        self.names = list(environment.possible_agents)
        observed = [environment.observation_space(name) for name in self.names]
        return observed, [environment.action_space(name) for name in self.names]

    def reset(self, seed: int | None) -> list[Any]:
        observations = self.environment.reset(seed=seed)[0]
        return [observations.get(name) for name in self.names]

    def step(self, actions: Sequence[int]) -> Transition:
        present = self.environment.agents
        chosen = zip(self.names, actions, self.first_actions, strict=True)
        observations, rewards, terminated, truncated, infos = self.environment.step(
            {name: action + first for name, action, first in chosen if name in present}
        )
        over = not self.environment.agents
        return Transition(
            [observations.get(name) for name in self.names],
            [rewards.get(name, 0.0) for name in self.names],
            any(terminated.values()),
            over,
            over and any(truncated.values()),
            list(infos.values()),
        )


def adapted(made: object) -> Adapter:
    """Raises `InputError` for what is no environment, or has spaces that a team cannot use."""
    if isinstance(made, gymnasium.Env):
        return Adapter(made)
    if hasattr(made, "agent_iter"):
        from pettingzoo.utils import conversions

        at_once = made.metadata.get("is_parallelizable")  # type: ignore[attr-defined]
        made = (conversions.aec_to_parallel if at_once else conversions.turn_based_aec_to_parallel)(made)
    if hasattr(made, "possible_agents"):
        return _Parallel(made)
    raise InputError(
        f"source.own gave a {type(made).__name__}. It must give a Game, or an environment of Gymnasium or "
        "PettingZoo."
    )
