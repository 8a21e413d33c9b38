"""FrozenLake maps: drawn by Gymnasium's generator, or read from the user's file."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from foldseal.errors import InputError, IntegrityError
from foldseal.files import read_json

Layout = tuple[str, ...]
"""Rows of S (start), F (frozen), H (hole) and G (goal)."""

_DRAWS_FOR_EACH_MAP = 200


def make_lake(layout: Layout, success_rate: float, horizon: int | None = None) -> gymnasium.Env[int, int]:
    # As cells: given rows of one letter each, Gymnasium takes them for a single row.
    cells = np.array([list(row) for row in layout], dtype="S1")
    return gymnasium.make("FrozenLake-v1", desc=cells, success_rate=success_rate, max_episode_steps=horizon)


def canonical(layout: Layout) -> str:
    """One spelling for a map, its rotations and its mirror images: they are the same problem."""
    grid = np.array([list(row) for row in layout])
    images = [np.rot90(side, turns) for side in (grid, grid.T) for turns in range(4)]
    return min("/".join(map("".join, image)) for image in images)


def draw_layouts(count: int, size: int, frozen: float, seed: int) -> dict[str, Layout]:
    """The first `count` distinct maps that the generator gives."""
    rng = np.random.default_rng(seed)
    distinct: dict[str, Layout] = {}
    for _ in range(_DRAWS_FOR_EACH_MAP * count):
        layout = tuple(generate_random_map(size, frozen, int(rng.integers(2**32))))
        distinct.setdefault(canonical(layout), layout)
        if len(distinct) == count:
            return {f"map-{index:02}": layout for index, layout in enumerate(distinct.values())}
    raise InputError(
        f"source.maps is {count}, but the generator gave only {len(distinct)} distinct maps. "
        "Ask for fewer, or raise source.size."
    )


def read_layouts(path: Path) -> dict[str, Layout]:
    """From JSON such as {"pond": ["SF", "HG"]}."""
    try:
        document = read_json(path)
    except IntegrityError as error:
        raise InputError(str(error)) from error
    if not isinstance(document, dict) or not document:
        raise InputError(f'{path.name} must give each map an id and its rows: {{"pond": ["SF", "HG"]}}.')
    for name, rows in document.items():
        place = f'{path.name}, map "{name}"'
        if not isinstance(rows, list) or not all(isinstance(row, str) for row in rows):
            raise InputError(f"{place}: the rows must be a list of strings.")
        cells = "".join(rows)
        if len(set(map(len, rows))) != 1 or set(cells) - set("SFHG"):
            raise InputError(f"{place}: the rows must be equally long, with only the letters S, F, H and G.")
        if cells.count("S") != 1 or cells.count("G") != 1:
            raise InputError(f"{place}: there must be exactly one S and one G.")
    return {name: tuple(rows) for name, rows in sorted(document.items())}
