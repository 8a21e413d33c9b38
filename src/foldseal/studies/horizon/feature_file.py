"""A store's `features.h5`: the features, which are read whole, and the arrays, which stay on disk."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from foldseal.errors import InputError, suggest
from foldseal.integer_codes import Array
from foldseal.studies.horizon.arrays import numbers, opened, stored_numbers
from foldseal.studies.horizon.contract import Contract

_GROUPS = {"states": "state_arrays", "candidates": "candidate_arrays"}


@dataclass(frozen=True)
class FeatureFile:
    name: str
    """As the user knows it."""
    contract: Contract
    features: dict[str, Array]
    """In float32, for the `candidates` and perhaps the `states`."""
    arrays: dict[str, dict[str, h5py.Dataset]]
    """Likewise, and then by name."""

    @classmethod
    def read(cls, root: Path, called: str) -> "FeatureFile":
        """Messages name the root as `called`."""
        if (root / "data/metadata.json").exists() and not (root / "features.h5").exists():
            raise InputError(f"{called} looks like a Minari data set. Set source.format to minari.")
        name = f"{called}/features.h5"
        with opened(root / "features.h5", name) as file:
            keys = {"states": "state_features"} if "state_features" in file else {}
            keys |= {"candidates": "features"}
            features = {block: _features(file, key, name) for block, key in keys.items()}
            state_names = _texts(file["state_features"], "names") if "states" in keys else []
            names = [*state_names, *_texts(file["features"], "names")]
            version = "".join(_texts(file["features"], "version"))
            privileged = [marked for key in keys.values() for marked in _texts(file[key], "privileged")]
            arrays = {block: _arrays(file, group, name) for block, group in _GROUPS.items()}
        every = [*names, *arrays["states"], *arrays["candidates"]]
        if repeated := [feature for feature, count in Counter(every).items() if count > 1]:
            raise InputError(f'{name} has two features named "{repeated[0]}". Give each its own name.')
        if unknown := [feature for feature in privileged if feature not in every]:
            raise InputError(
                f'{name} marks the unknown feature "{unknown[0]}" privileged. {suggest(unknown[0], every)}'
            )
        if len(names) == len(state_names) and not arrays["candidates"]:
            raise InputError(f"{name} has neither a feature nor an array by which to tell candidates apart.")
        shapes = ({label: list(array.shape[1:]) for label, array in own.items()} for own in arrays.values())
        return cls(name, Contract(names, version, privileged, state_names, *shapes), features, arrays)

    def require_rows(self, block: str, count: int, table: str) -> None:
        """All that it has of that block must have a row for each of the `table`'s."""
        parts = {f"{_GROUPS[block]}/{label}": array for label, array in self.arrays[block].items()}
        if block in self.features:
            parts["state_features" if block == "states" else "features"] = self.features[block]
        for key, array in parts.items():
            if len(array) != count:
                raise InputError(
                    f'{table} has {count:,} rows, but "{key}" in features.h5 has {len(array):,}. They must '
                    "match row by row."
                )

    def ordered_as(self, contract: Contract, block: str) -> Array:
        """The features of that block, with the columns in the order of an equal contract."""
        ours, theirs = (
            own.state_names if block == "states" else own.candidate_names for own in (self.contract, contract)
        )
        return self.features[block][:, [ours.index(name) for name in theirs]]

    def dtype(self, block: str, label: str) -> np.dtype:
        """The array's own, but for floats of all sizes, and for whole numbers that torch lacks."""
        stored: np.dtype = self.arrays[block][label].dtype
        if stored.kind == "f":
            return np.dtype(np.float32)
        return np.dtype(np.int64) if stored.kind == "u" and stored.itemsize > 1 else stored.newbyteorder("=")

    def row(self, block: str, label: str, row: int) -> Array:
        with np.errstate(over="ignore"):
            values = np.asarray(self.arrays[block][label][row], self.dtype(block, label))
        if not np.isfinite(values).all():
            raise InputError(
                f'{self.name}, row {row + 1}: the array "{label}" has a value that is not finite. '
                "Use a fill value, and a channel that marks it."
            )
        return values


def _features(file: h5py.File, key: str, name: str) -> Array:
    features = numbers(file, key, name)
    names = _texts(file[key], "names")
    if features.ndim != 2 or features.shape[1] != len(names):
        raise InputError(
            f'{name}: "{key}" has the shape {features.shape}, and its attribute "names" has {len(names)} '
            "entries. It needs a row for each row of its table, and a name for each column."
        )
    with np.errstate(over="ignore"):
        features = features.astype(np.float32, copy=False)
    if not np.isfinite(features).all():
        row, column = np.argwhere(~np.isfinite(features))[0].tolist()
        raise InputError(
            f'{name}, row {row + 1}: "{names[column]}" is {features[row, column]} as a float32. Features '
            "must be finite, for illegal candidates too. Use a fill value, and a feature that marks it."
        )
    return features


def _arrays(file: h5py.File, group: str, name: str) -> dict[str, h5py.Dataset]:
    if group not in file:
        return {}
    if not isinstance(file[group], h5py.Group):
        raise InputError(f'{name}: "{group}" must be a group of named arrays, such as "{group}/image".')
    return {label: stored_numbers(file, f"{group}/{label}", name) for label in sorted(file[group])}


def _texts(array: h5py.Dataset, attribute: str) -> list[str]:
    texts = np.ravel(array.attrs.get(attribute, [])).tolist()
    return [text.decode() if isinstance(text, bytes) else str(text) for text in texts]
