"""Any game as a PettingZoo parallel environment. It needs the extra `pettingzoo`."""

from collections.abc import Mapping
from typing import ClassVar, TypedDict

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Game


class Info(TypedDict):
    state: int
    """As the game codes it."""
    unsafe: bool


class Environment(ParallelEnv):  # type: ignore[misc]
    """One episode of `game` at a time. Every agent observes the same, and gets the same `Info`."""

    metadata: ClassVar[dict[str, str | list[str]]] = {"name": "foldseal_game_v0", "render_modes": []}
    render_mode = None

    def __init__(self, game: Game) -> None:
        self.game = game
        self._rng = np.random.default_rng()
        self.possible_agents = [f"agent_{index}" for index in range(game.agents)]
        self.agents: list[str] = []
        self._state = game.start()[0][:1]
        self._left = 0
        self.state_space = spaces.Box(-np.inf, np.inf, self.state().shape)
        self._actions = {agent: spaces.Discrete(game.actions) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Box:
        return self.state_space

    def action_space(self, agent: str) -> spaces.Space[np.int64]:
        return self._actions[agent]

    def state(self) -> Array:
        return np.asarray(self.game.observe(self._state)[0])

    def reset(
        self, seed: int | None = None, options: object = None
    ) -> tuple[dict[str, Array], dict[str, Info]]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = [*self.possible_agents]
        self._state = self.game.reset(1, self._rng)
        self._left = self.game.steps
        return self._observations(), self._infos()

    def step(
        self, actions: Mapping[str, int]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        """The observations, rewards, terminations, truncations and infos, each by agent.

        Raises:
            InputError: for an action that the game does not have.
        """
        before = self._state
        joint = np.array([[actions[agent] for agent in self.possible_agents]])
        if not np.isin(joint, range(self.game.actions)).all():
            raise InputError(f"The actions are 0 to {self.game.actions - 1}, not {joint[0].tolist()}.")
        self._state = self.game.step(before, joint, self._rng)
        self._left = self._left - 1
        rewards = dict(
            zip(self.agents, self.game.reward(before, joint, self._state)[0].tolist(), strict=True)
        )
        ended = bool(self.game.terminal(self._state)[0])
        terminations = dict.fromkeys(self.agents, ended)
        truncations = dict.fromkeys(self.agents, not (ended or self._left))
        outcome = self._observations(), rewards, terminations, truncations, self._infos()
        if ended or not self._left:
            self.agents = []
        return outcome

    def _observations(self) -> dict[str, Array]:
        return {agent: self.state() for agent in self.agents}

    def _infos(self) -> dict[str, Info]:
        info: Info = {"state": int(self._state[0]), "unsafe": bool(self.game.unsafe(self._state)[0])}
        return {agent: info.copy() for agent in self.agents}
