"""How a table's columns lie in a data set: numbers as floats, and categories as text."""

from collections import Counter

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.data.dataset import Array, Block
from foldseal.data.names import spelling


def column(rows: Block, name: str) -> Array:
    """A column is stored in its plainest spelling, unless another would share that."""
    return rows[name if name in rows.arrays else spelling(name)]


def is_known(values: Array) -> Array:
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))


def vocabulary(words: Array) -> list[str]:
    """Each category in its commonest spelling, from the commonest category down."""
    spellings: dict[str, Counter[str]] = {}
    for word, count in sorted(Counter(words.tolist()).items()):
        spellings.setdefault(spelling(word), Counter())[word] = count
    return [each.most_common(1)[0][0] for each in sorted(spellings.values(), key=lambda each: -each.total())]


def look_up(words: Array, known: list[str]) -> Codes:
    """The place of each word in `known`, in any spelling, or else −1."""
    place = {spelling(word): index for index, word in enumerate(known)}
    levels, level = factorize(words)
    return np.array([place.get(spelling(word), -1) for word in levels], dtype=np.int64)[level]
