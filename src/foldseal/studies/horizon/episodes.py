"""Minari data sets. Each episode is a unit, and each discrete action a candidate."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from foldseal.data.dataset import Array, Dataset, Source
from foldseal.errors import InputError, IntegrityError
from foldseal.files import Json, read_json
from foldseal.studies.horizon.arrays import numbers, opened
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.log import NONE, UNLIMITED, Blocks, assemble

_MOST_FEATURES = 4096


def read(source: Source) -> Dataset:
    """A candidate's features are the flattened observation, and its action as one column in each."""
    source.require_by("episode")
    contract, episodes = None, dict[str, Blocks]()
    for root in source.paths:
        name, observed, actions = _metadata(root)
        names = [*_names(observed, "observation"), *_names(actions, "action")]
        if difference := (contract := contract or Contract(names)).difference(Contract(names)):
            raise InputError(
                f"The data sets must share their spaces. Against {source.paths[0].name}, {root.name} "
                f"{difference}."
            )
        place = f"{root.name}/data/main_data.hdf5"
        with opened(root / "data/main_data.hdf5", place) as file:
            for episode in sorted(file, key=lambda each: (len(each), each)):
                if (unit := f"{name}/{episode}") in episodes:
                    raise InputError(f'Two of the data sets have the id "{name}". List each once.')
                episodes[unit] = _episode(file, episode, observed, actions, place)
    if not episodes or contract is None:
        raise InputError("The data set has no episodes.")
    identity = (("candidates", "features"), ("steps", "chosen"), ("steps", "reward"))
    return replace(assemble(episodes, contract), identity=identity)


def _metadata(root: Path) -> tuple[str, Json, Json]:
    try:
        metadata = read_json(root / "data/metadata.json")
        observed, actions = (json.loads(metadata[f"{each}_space"]) for each in ("observation", "action"))
        name, layout = metadata["dataset_id"], metadata.get("data_format", "hdf5")
    except (IntegrityError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{root.name}/data/metadata.json is missing, or is not Minari's: {error}") from error
    if layout != "hdf5":
        raise InputError(f'{root.name} has the data format "{layout}". Save it with data_format="hdf5".')
    if actions["type"] != "Discrete":
        raise InputError(
            f"{root.name} has {actions['type']} actions. Only Discrete ones are a set of candidates."
        )
    return name, observed, actions


def _leaves(space: Json, key: str) -> Iterator[tuple[str, Json]]:
    """By their paths in an episode's group."""
    if space["type"] == "Dict":
        for name in sorted(space["subspaces"]):
            yield from _leaves(space["subspaces"][name], f"{key}/{name}")
    elif space["type"] == "Tuple":
        for index, part in enumerate(space["subspaces"]):
            yield from _leaves(part, f"{key}/_index_{index}")
    elif space["type"] in ("Box", "Discrete"):
        yield key, space
    else:
        raise InputError(
            f"The space of {key} is {space['type']}. Use Box or Discrete, or a Dict or Tuple of them."
        )


def _names(space: Json, key: str) -> list[str]:
    names: list[str] = []
    for path, leaf in _leaves(space, key):
        size = leaf["n"] if leaf["type"] == "Discrete" else int(np.prod(leaf["shape"]))
        if len(names) + size > _MOST_FEATURES:
            raise InputError(
                f"The {key} has over {_MOST_FEATURES:,} values. Encode it first, and write a store."
            )
        if leaf["type"] == "Discrete":
            names += [f"{path}={leaf['start'] + index}" for index in range(size)]
        else:
            names += [f"{path}[{index}]" for index in range(size)]
    return names


def _episode(file: h5py.File, episode: str, observed: Json, actions: Json, place: str) -> Blocks:
    def array(key: str, length: int | None = None) -> Array:
        values = numbers(file, f"{episode}/{key}", place)
        if len(values) != (length or len(values)) or not np.isfinite(values).all():
            raise InputError(f"{place}: {episode}/{key} must have {length or len(values)} finite entries.")
        return values

    def flattened(key: str, leaf: Json, length: int) -> Array:
        values = array(key, length).reshape(length, -1)
        if leaf["type"] == "Discrete":
            values = values == leaf["start"] + np.arange(leaf["n"])
        fits = (
            values.any(axis=1).all()
            if leaf["type"] == "Discrete"
            else values.shape[1] == np.prod(leaf["shape"])
        )
        if not fits:
            raise InputError(f"{place}: {episode}/{key} does not fit its space.")
        return values

    reward, width = array("rewards"), actions["n"]
    if not (length := len(reward)):
        raise InputError(f"{place}: {episode} has no steps.")
    seen = np.hstack([flattened(key, leaf, length + 1) for key, leaf in _leaves(observed, "observations")])
    chosen = flattened("actions", actions, length).argmax(axis=1)
    legal = np.ones((length + 1, width), dtype=bool)
    if f"{episode}/infos/action_mask" in file:
        legal = flattened("infos/action_mask", {"type": "Box", "shape": [width]}, length + 1) != 0
    features = np.hstack([seen.repeat(width, axis=0), np.tile(np.eye(width), (length + 1, 1))])
    return {
        "candidates": {
            "features": features.astype(np.float32),
            "legal": legal.ravel(),
            "reward": np.full(legal.size, np.nan),
        },
        "states": {"count": np.full(length + 1, width)},
        # A truncation ends the log and not the task, so the last observation is a successor like any other.
        "steps": {
            "state": np.arange(length),
            "steps_left": np.full(length, UNLIMITED),
            "chosen": np.where(legal[np.arange(length), chosen], chosen, NONE),
            "reward": reward.astype(np.float64),
            "successor": np.arange(1, length + 1),
            "terminal": array("terminations", length) != 0,
        },
    }
