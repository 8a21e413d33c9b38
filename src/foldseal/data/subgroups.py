"""Each item's subgroup, for `compare.subgroups`."""

import numpy as np

from foldseal.data.dataset import Array
from foldseal.errors import InputError
from foldseal.integer_codes import factorize

MOST_SUBGROUPS = 100
MISSING = "(missing)"


def subgroups(label: str, values: Array) -> Array:
    """A label's `values` as text. The items that lack one are a subgroup of their own.

    Raises:
        InputError: There are too many.
    """
    levels, level = factorize(values)
    if len(levels) > MOST_SUBGROUPS:
        raise InputError(
            f'compare.subgroups names "{label}", which has {len(levels):,} values. It may have '
            f"{MOST_SUBGROUPS}. For a measurement such as age, add a column of ranges and name that."
        )
    return np.array(list(map(_text, levels.tolist())), dtype=object)[level]


def _text(value: object) -> str:
    if isinstance(value, float):
        return MISSING if np.isnan(value) else f"{value:.15g}"
    return str(value) or MISSING
