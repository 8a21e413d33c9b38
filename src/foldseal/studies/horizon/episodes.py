"""Minari data sets. Each episode is a unit, and each discrete action a candidate."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.errors import InputError, IntegrityError, suggest
from foldseal.files import read_json
from foldseal.integer_codes import Array
from foldseal.studies.horizon.arrays import numbers, opened
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.log import ROUNDING, UNLIMITED, Blocks, assemble
from foldseal.studies.horizon.offers import NONE
from foldseal.studies.horizon.spaces import FINITE, NUMERIC, Entry, entries

_MOST_FEATURES = _MOST_ACTIONS = 4096
_MASK = "infos/action_mask"


@dataclass(frozen=True)
class _Metadata:
    root: Path
    name: str
    observation: Sequence[Entry]
    action: Entry
    left_out: frozenset[str]
    propensity: str | None
    """Its place in an episode's group."""

    @cached_property
    def observed(self) -> list[Entry]:
        """The entries that are not left out whole."""
        return [entry for entry in self.observation if self.left_out.isdisjoint(entry.paths)]

    @cached_property
    def actions(self) -> Array:
        """(candidates, values): every action, with the last value running fastest."""
        return np.array(list(itertools.product(*self.action.ranges)))


def read(source: Source) -> Dataset:
    """The log of one or more Minari data sets.

    A state's features are the flattened observation, and a candidate's its flattened action.

    Raises:
        InputError: if a file is not Minari's, the actions are not finite, or the data sets' spaces differ.
    """
    source.require_by("episode")
    left_out = frozenset(source.settings.get("leave_out", ()))
    described = [_metadata(root, left_out, source.settings.get("propensity")) for root in source.paths]
    _require_known(left_out, described)
    contract = _contract(described[0])
    episodes: dict[str, Blocks] = {}
    for metadata in described:
        root = metadata.root
        if difference := contract.difference(_contract(metadata)):
            raise InputError(
                f"The data sets must share their spaces. Against {source.paths[0].name}, {root.name} "
                f"{difference}."
            )
        place = f"{root.name}/data/main_data.hdf5"
        with opened(root / "data/main_data.hdf5", place) as file:
            for episode in sorted(file, key=lambda name: (len(name), name)):
                if (unit := f"{metadata.name}/{episode}") in episodes:
                    raise InputError(f'Two of the data sets have the id "{metadata.name}". List each once.')
                episodes[unit] = _Episode(file, episode, place, metadata).blocks()
    if not episodes:
        raise InputError("The data set has no episodes.")
    identity = (("states", "features"), ("steps", "chosen"), ("steps", "reward"))
    return replace(assemble(episodes, contract), identity=identity)


def _metadata(root: Path, left_out: frozenset[str], propensity: str | None) -> _Metadata:
    try:
        metadata = read_json(root / "data/metadata.json")
        observed = json.loads(metadata["observation_space"])
        actions = json.loads(metadata["action_space"])
        name = metadata["dataset_id"]
        layout = metadata.get("data_format", "hdf5")
        observation = list(entries(observed, "observation"))
        action = Entry.of(actions, "action")
    except (IntegrityError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{root.name}/data/metadata.json is missing, or is not Minari's: {error}") from error
    if layout != "hdf5":
        raise InputError(f'{root.name} has the data format "{layout}". Save it with data_format="hdf5".')
    if action.kind not in FINITE:
        raise InputError(
            f"{root.name} has {action.kind} actions. Only Discrete, MultiDiscrete and MultiBinary ones are a "
            "set of candidates."
        )
    if action.size > _MOST_ACTIONS or math.prod(map(len, action.ranges)) > _MOST_ACTIONS:
        raise InputError(
            f"{root.name} has over {_MOST_ACTIONS:,} possible actions, and each would be a candidate of "
            "every step. Write a store with the candidates that matter."
        )
    return _Metadata(root, name, observation, action, left_out, propensity)


def _require_known(left_out: frozenset[str], described: Sequence[_Metadata]) -> None:
    """A misspelt name would leave in what was not to be seen."""
    observed = [entry for metadata in described for entry in metadata.observation]
    paths = sorted({path for entry in observed for path in entry.paths} | {_MASK})
    small = [entry for entry in observed if entry.kind in NUMERIC and entry.size <= 2 * _MOST_FEATURES]
    values = [entry.value_name(index) for entry in small for index in range(entry.size)]
    if unknown := sorted(left_out.difference(paths, values)):
        raise InputError(
            f'source.leave_out lists "{unknown[0]}", which is no entry of the observation. '
            f"{suggest(unknown[0], dict.fromkeys(values + paths if '[' in unknown[0] else paths))}"
        )


def _contract(metadata: _Metadata) -> Contract:
    names: list[str] = []
    for entry in metadata.observed:
        remedy = f'list "{entry.name}" under source.leave_out'
        if entry.kind not in NUMERIC:
            raise InputError(
                f"In {metadata.root.name}, {entry.name} is a {entry.kind} space, which gives no numbers. To "
                f"do without it, {remedy}."
            )
        if entry.size > 2 * _MOST_FEATURES or len(names) + entry.width(metadata.left_out) > _MOST_FEATURES:
            raise InputError(
                f"In {metadata.root.name}, {entry.name} takes the observation over {_MOST_FEATURES:,} "
                f"values. Encode it first and write a store, or {remedy}."
            )
        names += entry.feature_names(metadata.left_out)
    if not names:
        raise InputError(f"source.leave_out leaves nothing of {metadata.root.name}'s observation. List less.")
    return Contract([*names, *metadata.action.feature_names()], state_names=names)


@dataclass(frozen=True)
class _Episode:
    file: h5py.File
    name: str
    place: str
    """The file, as the user knows it."""
    metadata: _Metadata

    def blocks(self) -> Blocks:
        action = self.metadata.action
        actions = self.metadata.actions
        if not (length := len(numbers(self.file, f"{self.name}/rewards", self.place))):
            raise InputError(f"{self.place}: {self.name} has no steps.")
        seen = np.hstack(
            [
                entry.features(self._values(entry, length + 1), self.metadata.left_out).astype(np.float32)
                for entry in self.metadata.observed
            ]
        )
        taken = self._values(action, length).astype(np.int64) - actions[0]
        chosen = np.ravel_multi_index(tuple(taken.T), list(map(len, action.ranges)))
        legal = self._legal(length + 1)
        offered = np.tile(action.features(actions).astype(np.uint8), (length + 1, 1))
        return {
            "candidates": {
                "features": offered,
                "legal": legal.ravel(),
                "reward": np.full(legal.size, np.nan),
            },
            "states": {"count": np.full(length + 1, len(actions)), "features": seen},
            # A truncation ends the log and not the task, so the last observation is a successor too.
            "steps": {
                "propensity": self._propensities(length),
                "state": np.arange(length),
                "steps_left": np.full(length, UNLIMITED),
                "chosen": np.where(legal[np.arange(length), chosen], chosen, NONE),
                "reward": self._rows("rewards", length, 1).ravel().astype(np.float64),
                "successor": np.arange(1, length + 1),
                "terminal": self._rows("terminations", length, 1).ravel() != 0,
            },
        }

    def _propensities(self, length: int) -> Array:
        """Minari's collector has the info of the reset first, and then the one of each step."""
        if (key := self.metadata.propensity) is None:
            return np.full(length, np.nan)
        values = numbers(self.file, f"{self.name}/{key}", self.place).astype(np.float64).ravel()
        taken = values[-length:]
        if len(values) - length not in (0, 1) or not np.all((taken > 0) & (taken <= 1 + ROUNDING)):
            raise InputError(
                f"{self.place}: {self.name}/{key} must have the probability of each of the {length} actions "
                "taken: above 0, and at most 1."
            )
        return taken

    def _rows(self, key: str, length: int, size: int) -> Array:
        values = numbers(self.file, f"{self.name}/{key}", self.place)
        if len(values) != length or values.size != length * size:
            raise InputError(
                f"{self.place}: {self.name}/{key} has the shape {values.shape}, but must have {length} "
                f"entries of {size} value(s)."
            )
        values = values.reshape(length, size)
        with np.errstate(over="ignore"):
            wrong = np.argwhere(~np.isfinite(values.astype(np.float32)))
        if len(wrong):
            raise InputError(
                f"{self.place}: {self.name}/{key} holds {values[tuple(wrong[0])]} at step {wrong[0, 0]}. "
                "Every value must be finite as a float32."
            )
        return values

    def _values(self, entry: Entry, length: int) -> Array:
        stored = self.file.get(f"{self.name}/{entry.key}")
        image = entry.of_bytes and len(entry.shape) > 1 and min(entry.shape[:2]) >= 32  # by Minari's rule
        if image and isinstance(stored, h5py.Dataset) and stored.ndim <= 2:
            raise InputError(
                f"{self.place}: {self.name}/{entry.key} is stored as JPEG. Save it with jpeg_encoding=False, "
                f'or list "{entry.name}" under source.leave_out.'
            )
        if not entry.holds(values := self._rows(entry.key, length, entry.size)):
            raise InputError(f"{self.place}: {self.name}/{entry.key} does not fit its {entry.kind} space.")
        return values

    def _legal(self, length: int) -> Array:
        """(length, candidates). An action is legal if the mask allows each of its values."""
        action = self.metadata.action
        actions = self.metadata.actions
        if (mask := self.file.get(f"{self.name}/{_MASK}")) is None or _MASK in self.metadata.left_out:
            return np.ones((length, len(actions)), dtype=bool)
        counts = list(map(len, action.ranges))
        either = len(counts) > 1 and sum(counts) == len(actions)  # a flag for each level, or for each action
        if action.kind == "MultiDiscrete" and isinstance(mask, h5py.Group):  # a tuple, as Gymnasium has it
            masks = [self._rows(f"{_MASK}/_index_{at}", length, count) for at, count in enumerate(counts)]
        elif action.kind == "Discrete" or (action.kind == "MultiDiscrete" and not either):
            masks = np.hsplit(self._rows(_MASK, length, sum(counts)), np.cumsum(counts)[:-1])
        else:
            raise InputError(
                f"{self.place}: {self.name}/{_MASK} could mean several things for these {action.kind} "
                f'actions. Write a store, or list "{_MASK}" under source.leave_out to make all of them legal.'
            )
        levels = (actions - actions[0]).T
        return np.asarray(np.all([own[:, at] != 0 for own, at in zip(masks, levels, strict=True)], axis=0))
