"""What every data set must satisfy, whatever kind read it."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.data.splits import check_split
from foldseal.errors import InputError
from foldseal.files import Json

_WAY_OUT = "If they are truly distinct, set split.duplicates: allow."


def admit(dataset: Dataset, split: Json) -> Json:
    """Refuse `dataset` with the cause, or describe it."""
    _check_structure(dataset)
    check_split(dataset.units, split)
    respelt = _repeats(dataset.units, map(spelling, dataset.units))
    copied = _repeats(dataset.units, _contents(dataset))
    if split["duplicates"] == "refuse":
        for first, second in respelt:
            raise InputError(
                f'The units "{first}" and "{second}" differ only in case or spacing, and could land in '
                f"different folds. Spell them alike. {_WAY_OUT}"
            )
        for first, second in copied:
            raise InputError(
                f'The units "{first}" and "{second}" have identical content, so one could be trained on '
                f"while the other is held out. Remove one, or give both one id. {_WAY_OUT}"
            )
    return {
        "units": len(dataset.units),
        "items": len(dataset[dataset.items]),
        "shared": sorted(dataset.shared),
        "duplicates": sorted({*respelt, *copied}),
    }


def _check_structure(dataset: Dataset) -> None:
    if not all(isinstance(unit, str) for unit in dataset.units):
        raise InputError("The ids in Dataset.units must be strings.")
    for unit, count in Counter(dataset.units).items():
        if "\0" in unit:
            raise InputError(f"The id {unit!r} holds a NUL character. Remove it.")
        if count > 1:
            raise InputError(f'The source has {count} units with the id "{unit}". Give each its own.')
    if dataset.items not in dataset.blocks or dataset[dataset.items].blank is not None:
        raise InputError(f'Dataset.items is "{dataset.items}", which is not one of its blocks of rows.')
    for name, block in dataset.blocks.items():
        if block.unit.dtype.kind not in "iu" or np.any((block.unit < 0) | (block.unit >= len(dataset.units))):
            raise InputError(f'In block "{name}", `unit` must hold indices into Dataset.units.')
    items = np.bincount(dataset[dataset.items].unit, minlength=len(dataset.units))
    for index in np.flatnonzero(items == 0):
        raise InputError(f'The unit "{dataset.units[index]}" has nothing to score. Remove it.')


def _repeats(units: Sequence[str], marks: Iterable[Hashable]) -> list[tuple[str, str]]:
    """Each unit whose mark an earlier one bears, after that earlier one."""
    first: dict[Hashable, str] = {}
    pairs = [(first.setdefault(mark, unit), unit) for unit, mark in zip(units, marks, strict=True)]
    return [(earlier, unit) for earlier, unit in pairs if earlier != unit]


def spelling(unit: str) -> str:
    """Without what a reader would not see: case, spacing, and control or zero-width characters."""
    spaced = " ".join(unicodedata.normalize("NFKC", unit).casefold().split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def _contents(dataset: Dataset) -> list[bytes]:
    """A digest of each unit's identifying values, whatever the order of its rows."""
    hashes = [hashlib.sha256() for _ in dataset.units]
    for name, block in sorted(dataset.blocks.items()):
        arrays = [
            array
            for label, array in block.arrays.items()
            if dataset.identity is None or (name, label) in dataset.identity
        ]
        if not arrays or not block.unit.size:
            continue
        rows = np.hstack([_as_bytes(array, block.unit.size) for array in arrays])
        records = rows.view(f"V{rows.shape[1]}").ravel()[np.argsort(block.unit, axis=None)]
        ends = np.cumsum(np.bincount(block.unit.ravel(), minlength=len(hashes)))
        for running, own in zip(hashes, np.split(records, ends[:-1]), strict=True):
            running.update(hashlib.sha256(np.sort(own).tobytes()).digest())
    return [running.digest() for running in hashes]


def _as_bytes(array: Array, rows: int) -> Array:
    if array.dtype.kind in "OUT":
        array = np.unique(array, return_inverse=True)[1]
    elif array.dtype.kind == "f":
        array = array + 0.0  # makes -0.0 equal 0.0
    return np.ascontiguousarray(array).reshape(rows, -1).view(np.uint8)
