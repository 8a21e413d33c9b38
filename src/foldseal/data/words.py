"""Columns of text, in which an empty string is a missing value."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from foldseal.coding import factorize
from foldseal.data.dataset import Array
from foldseal.data.names import id_spelling


def is_known(values: Array) -> Array:
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))


def vocabulary(words: Array) -> list[str]:
    """From the commonest category down."""
    counts = Counter(words.tolist())
    return sorted(counts, key=lambda word: (-counts[word], word))


def respelt(words: Array, respell: Callable[[str], str]) -> Array:
    levels, level = factorize(words)
    return np.array(list(map(respell, levels)), dtype=object)[level]


def unified(ids: Array) -> Array:
    """With the commonest spelling of each id in place of its others."""
    commonest = {id_spelling(each): each for each in reversed(vocabulary(ids))}
    return respelt(ids, lambda each: commonest[id_spelling(each)])
