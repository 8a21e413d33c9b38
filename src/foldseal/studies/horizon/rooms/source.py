"""The log of a next-best-view study: in each room, chains of views that were chosen at random."""

from typing import NamedTuple, TypedDict, cast

import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.format.tables import stack
from foldseal.studies.horizon.log import NONE, Blocks, assemble
from foldseal.studies.horizon.rooms.world import World, contract


class RoomSettings(TypedDict):
    scenes: int
    chains: int
    """In each room."""
    steps: int
    """In each chain."""
    privileged: bool
    seed: int


class _Step(NamedTuple):
    """A row of the block `steps`."""

    state: int
    steps_left: int
    chosen: int
    reward: float
    successor: int
    terminal: bool
    starts: int


def read(source: Source) -> Dataset:
    """The log of generated rooms.

    Beside the usual blocks, `rooms` has each room's seed, and `steps` the pose from which a chain `starts`.
    """
    settings = cast(RoomSettings, source.settings)
    source.require_by("scene")
    rooms = {
        f"room-{index:02}": record([settings["seed"], index], settings) for index in range(settings["scenes"])
    }
    return assemble(rooms, contract(settings["privileged"]))


def record(seed: list[int], settings: RoomSettings) -> Blocks:
    """One room's blocks. A room with no pose to start from gives way to another, whose seed is recorded."""
    while not len((world := World(seed)).starts):  # the furniture has walled the target in
        seed = [seed[0] + 2**32, *seed[1:]]
    rng = np.random.default_rng([*seed, 1])
    candidates = []
    steps: list[_Step] = []
    for start in np.resize(rng.permutation(world.starts), settings["chains"]):
        path = [start]
        for steps_left in range(settings["steps"], 0, -1):
            poses, legal = world.candidates(path)
            reward = world.returns(path, 1)
            features = world.offers(path, settings["privileged"]).features
            candidates.append({"features": features, "legal": legal, "reward": reward})
            chosen = rng.choice(np.flatnonzero(legal))
            path.append(poses[chosen])
            stuck = not world.candidates(path)[1].any()
            step = _Step(
                state=len(steps),
                steps_left=steps_left,
                chosen=chosen,
                reward=reward[chosen],
                successor=NONE if stuck or steps_left == 1 else len(steps) + 1,
                terminal=stuck,
                starts=start if len(path) == 2 else NONE,
            )
            steps.append(step)
            if stuck:
                break
    return {
        "rooms": {"seed": np.array([seed])},
        "candidates": stack(candidates),
        "states": {"count": np.array([len(offered["legal"]) for offered in candidates])},
        "steps": dict(zip(_Step._fields, map(np.array, zip(*steps, strict=True)), strict=True)),
    }
