"""Exact goal and unsafe probabilities of a policy, on each map's own graph."""

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.reachability import Graph, Risk, reach
from foldseal.studies.horizon.consistency import Valuer
from foldseal.studies.horizon.lakes.scenes import Policy, PolicyTable, Scene, greedy, policy_table, scenes
from foldseal.studies.horizon.settings import Task


def evaluate(subject: Policy | Valuer, held: Dataset, settings: Task) -> dict[str, Columns]:
    """The tables `scores`, for each held map, and `risk`, for each map and step.

    `goal` is the lower bound and `unsafe` the upper, so neither flatters the policy.
    """
    horizon = settings["horizon"]
    goal, best, risk = [], [], []
    for scene in scenes(held):
        table = policy_table(subject, scene)
        goal.append(reaching(scene, table, "goal").lower[-1])
        best.append(reaching(scene, optimal_policy(scene, horizon), "goal").lower[-1])
        risk.append(reaching(scene, table, "unsafe"))
    item = np.arange(len(goal))
    lower, upper = np.array([curve.lower for curve in risk]), np.array([curve.upper for curve in risk])
    regret = np.subtract(best, goal).round(10) + 0.0  # two optimal policies differ by roundoff
    return {
        "scores": {"item": item, "goal": np.array(goal), "unsafe": upper[:, -1], "regret": regret},
        "risk": {
            "item": item.repeat(horizon + 1),
            "step": np.tile(np.arange(horizon + 1), len(item)),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
        },
    }


def reaching(scene: Scene, policy: PolicyTable, label: str) -> Risk:
    """The probability, step by step, of having reached a cell with the `label` "goal" or "unsafe"."""
    return reach(_graph(scene), scene.states[label], scene.states["start"], policy)


def optimal_policy(scene: Scene, horizon: int) -> PolicyTable:
    """The policy most likely to reach the goal in time, by dynamic programming on the true graph."""
    graph = _graph(scene)
    values = scene.states["goal"].astype(np.float64)
    stages = []
    for _ in range(horizon):
        stages.append(graph.expect(values).reshape(scene.shape))
        values = stages[-1].max(axis=1)  # the goal and the holes are absorbing
    return greedy(np.array(stages))


def _graph(scene: Scene) -> Graph:
    states, actions = scene.shape
    return Graph.from_edges(states, actions, **scene.edges)
