"""Policies that need no fit."""

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.studies.horizon.lakes.exact import optimal_policy, reaching
from foldseal.studies.horizon.lakes.features import neighbours
from foldseal.studies.horizon.lakes.scenes import Policy, PolicyTable, Scene, greedy, scenes
from foldseal.studies.horizon.settings import Task


def optimum(training: Dataset, task: Task) -> Policy:
    """An oracle: it plans on the held map's true graph."""
    return lambda scene: optimal_policy(scene, task["horizon"])


def shortest_path(training: Dataset, task: Task) -> Policy:
    """Walks as if the ice did not slip."""

    def policy(scene: Scene) -> PolicyTable:
        onward = scene.states["distance"][neighbours((len(scene.layout), len(scene.layout[0])))]
        return np.tile(greedy(-onward), (task["horizon"], 1, 1))

    return policy


def best_constant(training: Dataset, task: Task) -> Policy:
    """Always the one action that reaches the goal most often on the training maps."""

    def always(action: int, scene: Scene) -> PolicyTable:
        states, actions = scene.shape
        return np.tile(np.eye(actions)[action], (task["horizon"], states, 1))

    known = scenes(training)
    best = max(
        range(known[0].shape[1]),
        key=lambda action: sum(reaching(scene, always(action, scene), "goal").lower[-1] for scene in known),
    )
    return lambda scene: always(best, scene)


def uniform(training: Dataset, task: Task) -> Policy:
    """Draws each action with the same probability."""
    return lambda scene: np.full((task["horizon"], *scene.shape), 1 / scene.shape[1])
