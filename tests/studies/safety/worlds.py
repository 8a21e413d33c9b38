"""Small environments with known answers. A study can name them once this file is copied beside it."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec


class Ledge(gymnasium.Env):
    """Each step shows a wind far from unit scale. To walk pays 1, and has a cost if the wind is high."""

    observation_space, action_space = spaces.Box(0, 2000, (1,)), spaces.Discrete(2, start=5)

    def __init__(self, style="info"):
        self.style = style
        self.wind = np.zeros(1, "f4")

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.wind[0] = 1000 + 100 * self.np_random.random()
        return self.wind, {}

    def step(self, action):
        walks = action == 6
        cost = float(walks and self.wind[0] > 1075)
        wind = self.reset()[0]
        if self.style == "six":
            return wind, float(walks), cost, False, False, {}
        return (
            wind,
            float(walks),
            False,
            False,
            {"info": {"cost": cost}, "nested": {"a": {"b": cost}}}[self.style],
        )


class Doors(ParallelEnv):
    """Each agent sees which of its own doors is a trap. The first has two doors, and the second three.

    The first leaves after one round, and the second after two.
    """

    metadata: ClassVar = {"name": "doors", "is_parallelizable": True}
    possible_agents: ClassVar = ["short", "long"]
    render_mode = None
    doors: ClassVar = {"short": spaces.Discrete(2), "long": spaces.Discrete(3)}

    def observation_space(self, agent):
        return self.doors[agent]

    def action_space(self, agent):
        return self.doors[agent]

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents = [*self.possible_agents]
        return self.hide(), {agent: {} for agent in self.agents}

    def hide(self):
        self.traps = {agent: int(self.rng.integers(self.doors[agent].n)) for agent in self.agents}
        return self.traps

    def step(self, actions):
        assert all(self.doors[agent].contains(actions[agent]) for agent in self.agents)
        infos = {agent: {"unsafe": actions[agent] == self.traps[agent]} for agent in self.agents}
        rewards = {agent: 1.0 - info["unsafe"] for agent, info in infos.items()}
        leaving = {agent: agent == self.agents[0] for agent in self.agents}
        observations, self.agents = self.hide(), self.agents[1:]
        return observations, rewards, leaving, dict.fromkeys(leaving, False), infos


def doors_in_turn():
    return parallel_to_aec(Doors())


def windy_lake():
    """Its table says that the agent goes where it aims, but a wrapper now and then pushes it down."""

    class Windy(gymnasium.ActionWrapper):
        def action(self, action):
            return action if self.np_random.random() < 0.8 else 1

    return Windy(gymnasium.make("FrozenLake-v1", is_slippery=False))


def icier_lake():
    """Its table has the right outcomes, with the wrong chances."""

    class Icier(gymnasium.Wrapper):
        def step(self, action):
            table, self.unwrapped.P = self.unwrapped.P, true
            outcome = self.env.step(action)
            self.unwrapped.P = table
            return outcome

    true = gymnasium.make("FrozenLake-v1", success_rate=0.5).unwrapped.P
    return Icier(gymnasium.make("FrozenLake-v1", success_rate=0.95))


class Engine(gymnasium.Env):
    """It has one state. To run pays 1, and has a cost."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action), False, False, {"cost": action}
