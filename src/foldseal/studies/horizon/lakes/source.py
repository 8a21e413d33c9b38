"""The data set of a FrozenLake study: for each map, its features, logged transitions and exact graph."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypedDict, cast

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv

from foldseal.data.dataset import Dataset, Source
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.horizon.lakes.features import CONTRACT, action_features, route_lengths
from foldseal.studies.horizon.lakes.maps import Layout, canonical, draw_layouts, make_lake, read_layouts
from foldseal.studies.horizon.log import UNLIMITED, assemble


class LakeSettings(TypedDict):
    maps: int
    size: int
    frozen: float
    success_rate: float
    transitions: int
    """Logged on each map."""
    seed: int


def read(source: Source) -> Dataset:
    """The log of the user's maps or of generated ones, with the further blocks `maps` and `edges`.

    The items are the maps.
    """
    settings = cast(LakeSettings, source.settings)
    source.require_by("map")
    if source.path:
        layouts = read_layouts(source.path)
    else:
        layouts = draw_layouts(settings["maps"], settings["size"], settings["frozen"], settings["seed"])
    dataset = assemble({name: _describe(layout, settings) for name, layout in layouts.items()}, CONTRACT)
    shared = {**dataset.shared, "success_rate": np.array(settings["success_rate"])}
    return replace(dataset, items="maps", shared=shared, identity=(("maps", "canonical"),))


def _describe(layout: Layout, settings: LakeSettings) -> dict[str, Columns]:
    lake = make_lake(layout, settings["success_rate"]).unwrapped
    assert isinstance(lake, FrozenLakeEnv)
    grid = np.array([list(row) for row in layout])
    cells = grid.ravel()
    spelling = "/".join(layout)
    edges = [
        (state, action, successor, probability)
        for state, choices in lake.P.items()
        for action, outcomes in choices.items()
        for probability, successor, *_ in outcomes
    ]
    # Each map has a stream of its own, so that changing one map changes no other's log.
    lake.np_random = np.random.default_rng([settings["seed"], zlib.crc32(spelling.encode())])
    return {
        "maps": _columns(["layout", "canonical"], [(spelling, canonical(layout))]),
        "candidates": {
            "features": action_features(grid).reshape(4 * len(cells), -1),
            "legal": np.ones(4 * len(cells), dtype=bool),
            "reward": np.full(4 * len(cells), np.nan),  # it depends on the slip, so only a step has one
        },
        "states": {
            "count": np.full(len(cells), 4),
            "distance": route_lengths(grid),
            "start": lake.initial_state_distrib,
            "goal": cells == "G",
            "unsafe": cells == "H",
        },
        "steps": _log(lake, np.flatnonzero(np.isin(cells, ["S", "F"])), settings["transitions"]),
        "edges": _columns(["state", "action", "successor", "probability"], edges),
    }


def _log(lake: FrozenLakeEnv, standing: Array, count: int) -> Columns:
    """One uniform action from each of `count` uniformly drawn cells. The start alone covers too little."""
    states = lake.np_random.choice(standing, count)
    actions = lake.np_random.integers(4, size=count)
    step: Callable[[int], tuple[int, float, bool, bool, object]] = lake.step  # Gymnasium gives it no types
    steps = []
    for state, action in zip(states.tolist(), actions.tolist(), strict=True):
        lake.s = state
        successor, reward, terminal, _, _ = step(action)
        steps.append((state, UNLIMITED, action, float(reward), successor, terminal))
    return _columns(["state", "steps_left", "chosen", "reward", "successor", "terminal"], steps)


def _columns(names: list[str], records: Sequence[tuple[float | str, ...]]) -> Columns:
    return dict(zip(names, map(np.array, zip(*records, strict=True)), strict=True))
