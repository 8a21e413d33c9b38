"""Chains of views that a model or a baseline chooses itself, from each logged start in a held-out room."""

from functools import partial

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.horizon.choosers import Chooser, picks_at_random
from foldseal.studies.horizon.offers import NONE, Offers
from foldseal.studies.horizon.rooms.world import World
from foldseal.studies.horizon.settings import Task

_LIVE = 2
"""Keeps these streams apart from those that made the room and its log."""


def rollout(chooser: Chooser, held: Dataset, settings: Task) -> dict[str, Columns]:
    """The table `chains`: for each item and step, the pose and the share of the first error that is gone.

    The rows of an item that starts no chain are null.
    """
    steps = held["steps"]
    horizon = settings["horizon"]
    starts = steps["starts"] != NONE
    privileged = len(held.shared["feature_privileged"]) > 0
    pose, improvement = np.full((2, len(steps), horizon + 1), np.nan)
    for unit, seed in zip(held["rooms"].unit, held["rooms"]["seed"].tolist(), strict=True):
        world = World(seed)
        rng = np.random.default_rng([*seed, _LIVE])
        items = np.flatnonzero(starts & (steps.unit == unit))
        paths = follow(chooser, world, steps["starts"][items], horizon, privileged, rng)
        for item, path in zip(items, paths, strict=True):
            errors = np.array([world.error(path[: step + 1]) for step in range(horizon + 1)])
            pose[item] = np.pad(path, (0, horizon + 1 - len(path)), "edge")
            improvement[item] = 1 - errors / errors[0]
    items, step = np.indices(pose.shape).reshape(2, -1)
    measured = {"pose": pose, "improvement": improvement}
    chains = {name: np.ma.masked_invalid(values.ravel()) for name, values in measured.items()}
    return {"chains": {"item": items, "step": step, "start": starts[items], **chains}}


def follow(
    chooser: Chooser, world: World, starts: Array, horizon: int, privileged: bool, rng: np.random.Generator
) -> list[list[int]]:
    """The poses of each chain, which end early where no move is legal. The chains advance together."""
    paths = [[start] for start in starts.tolist()]
    for steps_left in range(horizon, 0, -1):
        if not (going := [path for path in paths if world.candidates(path)[1].any()]):
            break
        offers = Offers.joined([world.offers(path, privileged) for path in going])
        ratings = chooser.rate(offers, steps_left, partial(_returns, world, going))
        for path, own in zip(going, np.split(ratings, offers.first[1:]), strict=True):
            poses, legal = world.candidates(path)
            best = poses[legal][own[legal] == own[legal].max()]
            path.append(rng.choice(best) if picks_at_random(chooser) else best[0])
    return paths


def _returns(world: World, paths: list[list[int]], steps: int) -> Array:
    return np.concatenate([world.returns(path, steps) for path in paths])
