"""The values of nodes, and what they must be."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from foldseal.errors import InputError
from foldseal.integer_codes import Array, factorize
from foldseal.studies.causal.variables import Variable

Floats = NDArray[np.float64]

Values = Mapping[str, Floats]
"""By node, one for each row. A level is a whole number, and a missing outcome is NaN."""

Place = Callable[[int], str]
"""It says where a row of a column is."""

NAMING = "Code levels as whole numbers from 0, or list them, as in levels: [a, b, c]."


def checked(values: Floats, variable: Variable, place: Place, *, is_outcome: bool = False) -> Floats:
    """Raise `InputError` unless the variable can take them. Some of an outcome's may be missing."""
    unknown = np.isinf(values) if is_outcome and not np.isnan(values).all() else ~np.isfinite(values)
    if unknown.any():
        row = int(unknown.argmax())
        raise InputError(
            f"{place(row)} is {'missing' if np.isnan(values[row]) else 'infinite'}, as are "
            f"{unknown.sum():,} of {len(values):,} values. Drop or impute those rows first."
        )
    if (levels := variable.levels) and (wrong := (values % 1 > 0) | (values < 0) | (values >= levels)).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{place(row)} is {values[row]:.12g}, but its {levels} levels are the whole numbers from 0 "
            f"to {levels - 1}. Recode it, or list its levels, as in levels: [1, 2, 3]."
        )
    if (beyond := (values < variable.least) | (values > variable.most)).any():
        row = int(beyond.argmax())
        raise InputError(
            f"{place(row)} is {values[row]}, but its bounds are {variable.least} and {variable.most}."
        )
    return values


def coded(words: Array, variable: Variable, place: Place) -> Floats:
    """The level that each word names, and NaN for an empty one. Raise `InputError` at any other."""
    distinct, which = factorize(words)
    levels = np.array(list(map(variable.level_of, distinct)), dtype=np.float64)[which]
    if (wrong := np.isnan(levels) & (words != "")).any():
        row = int(wrong.argmax())
        raise InputError(f'{place(row)} is "{words[row][:60]}", but its levels are {variable.listed}.')
    return levels


def count(values: Values) -> int:
    return len(next(iter(values.values())))


def rows_of(values: Values, rows: Array | slice) -> dict[str, Floats]:
    return {name: column[rows] for name, column in values.items()}


def missing(values: Values) -> dict[str, int]:
    """For each node that lacks any values, how many."""
    return {name: gaps for name, column in values.items() if (gaps := int(np.isnan(column).sum()))}
