"""Values as integers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Numbers, booleans, or text as Python strings with dtype `object`."""

Codes = NDArray[np.int64]


def first_true(mask: Array) -> int | None:
    """The index of the first true entry of a vector, if it has any."""
    return int(mask.argmax()) if mask.any() else None


def factorize(values: Array) -> tuple[Array, Codes]:
    """The sorted distinct values, and each value's place among them.

    It is faster than `np.unique` on text, and on integers that are codes already. Those are returned
    without a copy, and read-only.
    """
    if values.dtype == np.int64 and values.size and 0 <= values.min() <= values.max() <= 16 * values.size:
        present = np.zeros(values.max() + 1, dtype=bool)
        present[values] = True
        if present.all():
            shared = values.view()
            shared.flags.writeable = False
            return np.arange(len(present)), shared
        return np.flatnonzero(present), (np.cumsum(present) - 1)[values]
    if values.dtype != object:
        return np.unique(values, return_inverse=True)
    flat = values.ravel().tolist()
    levels = sorted(dict.fromkeys(flat))  # a set would scatter the runs that make a sort quick
    place = dict(zip(levels, range(len(levels)), strict=True))
    return np.array(levels, dtype=object), np.fromiter(map(place.get, flat), np.int64, len(flat))


def codes(columns: Sequence[Array], length: int) -> Codes:
    """Number the distinct combinations of `columns` in sorted order."""
    numbered = np.zeros(length, dtype=np.int64)
    for index, column in enumerate(columns):
        levels, level = factorize(column)
        numbered = factorize(numbered * len(levels) + level)[1] if index else level
    return numbered


def representatives(code: Codes) -> Codes:
    """For each of the codes, which run from 0 without gaps, one position that has it."""
    position = np.empty(code.max(initial=-1) + 1, dtype=np.int64)
    position[code] = np.arange(len(code))
    return position


def members(code: Codes) -> list[Codes]:
    """For each of the codes, which run from 0 without gaps, all the positions that have it."""
    return np.split(np.argsort(code, kind="stable"), np.cumsum(np.bincount(code))[:-1]) if len(code) else []
