"""Small games with known answers, and fits without a study."""

import gymnasium
import numpy as np
import torch

from foldseal.studies.safety.games.own import from_gymnasium
from foldseal.studies.safety.games.table import TableGame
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
        return int(self.np_random.random() < self.late), {}


def shortcuts():
    return TableGame(from_gymnasium(Shortcuts(), [CRASH], 10)[0], steps=2)


def agents(game, **options):
    torch.manual_seed(0)
    return Agents(game, resolve(closed(SAFETY.options), {"hidden": [16]} | options) | {"device": "cpu"})


def snapshot(learner):
    weights = {name: np.array(np.asarray(tensor)) for name, tensor in learner.state()["model"].items()}
    return Snapshot(weights, learner.about, {})


def trained(game, epochs, learning_rate=3e-3, **options):
    learner = agents(game, epochs=epochs, learning_rate=learning_rate, **options)
    fit(learner, Phase(epochs, [Cosine(learning_rate, epochs)]))
    return load(snapshot(learner))
