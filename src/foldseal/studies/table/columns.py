"""How a table's columns lie in a data set: numbers as floats, and categories as text."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.data.dataset import Array, Block
from foldseal.data.names import id_spelling, spelling


def column(rows: Block, name: str) -> Array:
    """A column is stored in its plainest spelling, unless another would share that."""
    return rows[name if name in rows.arrays else spelling(name)]


def is_known(values: Array) -> Array:
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))


def vocabulary(words: Array) -> list[str]:
    """From the commonest category down."""
    counts = Counter(words.tolist())
    return sorted(counts, key=lambda word: (-counts[word], word))


def look_up(words: Array, known: list[str]) -> Codes:
    """The place of each word in `known`, or else −1."""
    place = {word: index for index, word in enumerate(known)}
    levels, level = factorize(words)
    return np.array([place.get(word, -1) for word in levels], dtype=np.int64)[level]


def respelt(words: Array, respell: Callable[[str], str]) -> Array:
    levels, level = factorize(words)
    return np.array(list(map(respell, levels)), dtype=object)[level]


def unified(ids: Array) -> Array:
    """With the commonest spelling of each id in place of its others."""
    commonest = {id_spelling(each): each for each in reversed(vocabulary(ids))}
    return respelt(ids, lambda each: commonest[id_spelling(each)])
