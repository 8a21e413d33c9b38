"""Live episodes in Gymnasium: a second measurement, which never reads the stored graph."""

import zlib

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.files import Json
from foldseal.studies.horizon.consistency import Valuer
from foldseal.studies.horizon.lakes.maps import make_lake
from foldseal.studies.horizon.lakes.scenes import Policy, PolicyTable, Scene, policy_table, scenes

_LIVE = 1
"""Keeps these streams apart from those that logged the transitions."""


def rollout(subject: Policy | Valuer, held: Dataset, settings: Json) -> dict[str, dict[str, Array]]:
    success_rate = float(held.shared["success_rate"])
    ends = np.array(
        [_play(policy_table(subject, scene), scene, success_rate, settings) for scene in scenes(held)]
    )
    item, episode = np.indices(ends.shape).reshape(2, -1)
    goal, unsafe = ends.ravel() == "G", ends.ravel() == "H"
    return {"episodes": {"item": item, "episode": episode, "goal": goal, "unsafe": unsafe}}


def _play(policy: PolicyTable, scene: Scene, success_rate: float, settings: Json) -> list[str]:
    """The letter of the cell on which each episode ends."""
    horizon, cells = settings["horizon"], "".join(scene.layout)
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
