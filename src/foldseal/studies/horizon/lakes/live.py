"""Live episodes in Gymnasium: a second measurement, which never reads the stored graph."""

import zlib

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.studies.horizon.consistency import Valuer
from foldseal.studies.horizon.lakes.maps import make_lake
from foldseal.studies.horizon.lakes.scenes import Policy, PolicyTable, Scene, policy_table, scenes
from foldseal.studies.horizon.settings import Task

_LIVE = 1
"""Keeps these streams apart from those that logged the transitions."""


class LiveSettings(Task):
    episodes: int
    """On each map."""
    seed: int


def rollout(subject: Policy | Valuer, held: Dataset, settings: LiveSettings) -> dict[str, Columns]:
    """The table `episodes`: whether each one, on each held map, ended on the goal or in a hole."""
    success_rate = float(held.shared["success_rate"])
    ends = np.array(
        [_play(policy_table(subject, scene), scene, success_rate, settings) for scene in scenes(held)]
    )
    item, episode = np.indices(ends.shape).reshape(2, -1)
    goal, unsafe = ends.ravel() == "G", ends.ravel() == "H"
    return {"episodes": {"item": item, "episode": episode, "goal": goal, "unsafe": unsafe}}


def _play(policy: PolicyTable, scene: Scene, success_rate: float, settings: LiveSettings) -> list[str]:
    """The letter of the cell on which each episode ends."""
    horizon = settings["horizon"]
    cells = "".join(scene.layout)
    lake = make_lake(scene.layout, success_rate, horizon)
    lake.np_random = rng = np.random.default_rng([settings["seed"], zlib.crc32(cells.encode()), _LIVE])
    thresholds = policy.cumsum(axis=-1)[..., :-1]
    ends = []
    for _ in range(settings["episodes"]):
        state, _ = lake.reset()
        for steps_left in range(horizon, 0, -1):
            action = int(thresholds[steps_left - 1, state].searchsorted(rng.random(), side="right"))
            state, _, terminated, _, _ = lake.step(action)
            if terminated:
                break
        ends.append(cells[state])
    return ends
