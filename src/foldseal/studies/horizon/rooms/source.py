"""The log of a next-best-view study: in each room, chains of views that were chosen at random."""

import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.files import Json
from foldseal.format.tables import stack
from foldseal.studies.horizon.log import NONE, Blocks, assemble
from foldseal.studies.horizon.rooms.world import World, contract


def read(source: Source) -> Dataset:
    """Beside the log, `rooms` has each room's seed, and `steps` the pose from which a chain `starts`."""
    settings = source.settings
    source.require_by("scene")
    rooms = {
        f"room-{index:02}": record([settings["seed"], index], settings) for index in range(settings["scenes"])
    }
    return assemble(rooms, contract(settings["privileged"]))


def record(seed: list[int], settings: Json) -> Blocks:
    while not len((world := World(seed)).starts):  # the furniture has walled the target in
        seed = [seed[0] + 2**32, *seed[1:]]
    rng = np.random.default_rng([*seed, 1])
    candidates, steps = [], list[Json]()
    for start in np.resize(rng.permutation(world.starts), settings["chains"]):
        path = [start]
        for steps_left in range(settings["steps"], 0, -1):
            (poses, legal), reward = world.candidates(path), world.returns(path, 1)
            features = world.offers(path, settings["privileged"]).features
            candidates.append({"features": features, "legal": legal, "reward": reward})
            chosen = rng.choice(np.flatnonzero(legal))
            path.append(poses[chosen])
            stuck = not world.candidates(path)[1].any()
            step = {"state": len(steps), "steps_left": steps_left, "chosen": chosen, "reward": reward[chosen]}
            step |= {"successor": NONE if stuck or steps_left == 1 else len(steps) + 1, "terminal": stuck}
            steps.append(step | {"starts": start if len(path) == 2 else NONE})
            if stuck:
                break
    return {
        "rooms": {"seed": np.array([seed])},
        "candidates": stack(candidates),
        "states": {"count": np.array([len(each["legal"]) for each in candidates])},
        "steps": {name: np.array([step[name] for step in steps]) for name in steps[0]},
    }
