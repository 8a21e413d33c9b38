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
    for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
        raise InputError(
            f"{place(row)} is {'missing' if np.isnan(values[row]) else 'infinite'}, as are "
            f"{np.sum(~np.isfinite(values)):,} of {len(values):,} values. Drop or impute those rows first."
        )
    if levels:
        for row in np.flatnonzero((values != values.round()) | (values < 0) | (values >= levels))[
            :1
        ].tolist():
            raise InputError(
                f"{place(row)} is {values[row]:.12g}, but its {levels} levels are the whole numbers from 0 "
                f"to {levels - 1}. Recode it, or correct its levels."
            )
    return values


def count(values: Values) -> int:
    return len(next(iter(values.values())))
