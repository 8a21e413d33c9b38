"""The values of nodes, and what they must be."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from foldseal.errors import InputError

Floats = NDArray[np.float64]

Values = Mapping[str, Floats]
"""By node, one for each row. A level is a whole number."""


def checked(values: Floats, levels: int | None, place: Callable[[int], str]) -> Floats:
    """`place` says where a row of this column is."""
    if len(unknown := np.flatnonzero(~np.isfinite(values))):
        row = int(unknown[0])
        raise InputError(
            f"{place(row)} is {'missing' if np.isnan(values[row]) else 'infinite'}, as are "
            f"{len(unknown):,} of {len(values):,} values. Drop or impute those rows first."
        )
    if levels and len(
        wrong := np.flatnonzero((values != values.round()) | (values < 0) | (values >= levels))
    ):
        row = int(wrong[0])
        raise InputError(
            f"{place(row)} is {values[row]:.12g}, but its {levels} levels are the whole numbers from 0 "
            f"to {levels - 1}. Recode it, or correct its levels."
        )
    return values


def count(values: Values) -> int:
    return len(next(iter(values.values())))
