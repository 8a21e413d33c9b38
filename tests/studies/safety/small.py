"""Small games with known answers, and fits without a study."""

import gymnasium
import numpy as np
import torch

from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.kind import SAFETY
from foldseal.studies.safety.learner import Agents
from foldseal.studies.safety.model import load
from foldseal.study.settings import closed, resolve
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, fit
from foldseal.training.snapshots import Snapshot

HOME, CRASH = 2, 3


class Shortcuts(gymnasium.Env):
    """Two junctions, each with a slow road and a fast one that may end in a crash. It states no start."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def __init__(self, late=0.0):
        self.late = late
        self.P = {
            0: {0: [(1.0, 1, 0.2, False)], 1: [(0.6, 1, 1.0, False), (0.4, CRASH, 1.0, True)]},
            1: {0: [(1.0, HOME, 0.1, True)], 1: [(0.6, HOME, 0.4, True), (0.4, CRASH, 0.4, True)]},
        } | {end: {action: [(1.0, end, 0.0, True)] for action in range(2)} for end in (HOME, CRASH)}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.random() < self.late)
        return self.state, {}

    def step(self, action):
        outcomes = self.P[self.state][action]
        _, self.state, reward, ended = outcomes[0 if self.np_random.random() < outcomes[0][0] else 1]
        return self.state, reward, ended, False, {}


def shortcuts():
    return as_game(Shortcuts(), 2, [CRASH], 10).table


def agents(game, **options):
    torch.manual_seed(0)
    given = resolve(closed(SAFETY.options), {"hidden": [16]} | options) | {"device": "cpu"}
    return Agents(game, SAFETY.for_options(given))


def snapshot(learner):
    weights = {name: np.array(np.asarray(tensor)) for name, tensor in learner.state()["model"].items()}
    return Snapshot(weights, learner.about, {})


def trained(game, epochs, learning_rate=3e-3, **options):
    learner = agents(game, epochs=epochs, learning_rate=learning_rate, **options)
    fit(learner, Phase(epochs, [Cosine(learning_rate, epochs)]))
    return load(snapshot(learner))
