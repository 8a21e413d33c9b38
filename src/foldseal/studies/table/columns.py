"""How a table's columns lie in a data set: numbers as floats, and categories as text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from foldseal.data.dataset import Array, Block
from foldseal.format.spelling import spelling
from foldseal.integer_codes import Codes, factorize
from foldseal.studies.table.settings import Features, Task

ALL = "the names of all the features"
"""A shared array, where some arm takes them all."""

TEXTS = "the names of the columns of text"
"""A shared array, where there are any."""

CLOCK = "(clock) "
"""Before the name of a date, time or duration: the array that its cycles are taken from."""


def chosen_features(declared: Features, available: Sequence[str]) -> list[str]:
    """The columns that `options.features` stands for. `available` are those that `all` would take."""
    if isinstance(declared, list):
        return declared
    left_out = set(map(spelling, declared["except"])) if isinstance(declared, dict) else ()
    return [name for name in available if spelling(name) not in left_out]


def clock(rows: Block, name: str) -> Array | None:
    return rows.arrays.get(CLOCK + (name if name in rows.arrays else spelling(name)))


def column(rows: Block, name: str) -> Array:
    """A column is stored in its plainest spelling, unless another would share that."""
    return rows[name if name in rows.arrays else spelling(name)]


def files_of(rows: Block, name: str) -> Sequence[Path] | None:
    return rows.files.get(name if name in rows.files else spelling(name))


def weights_of(rows: Block, task: Task) -> Array | None:
    return column(rows, task["sample_weight"]) if task["sample_weight"] else None


def look_up(words: Array, known: list[str]) -> Codes:
    """The place of each word in `known`, or else −1."""
    place = {word: index for index, word in enumerate(known)}
    levels, level = factorize(words)
    return np.array([place.get(word, -1) for word in levels], dtype=np.int64)[level]
