"""How a table's columns lie in a data set: numbers as floats, and categories as text."""

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.data.dataset import Array, Block
from foldseal.data.names import spelling


def column(rows: Block, name: str) -> Array:
    """A column is stored in its plainest spelling, unless another would share that."""
    return rows[name if name in rows.arrays else spelling(name)]


def look_up(words: Array, known: list[str]) -> Codes:
    """The place of each word in `known`, or else −1."""
    place = {word: index for index, word in enumerate(known)}
    levels, level = factorize(words)
    return np.array([place.get(word, -1) for word in levels], dtype=np.int64)[level]
