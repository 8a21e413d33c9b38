"""Columns of text, in which an empty string is a missing value."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from foldseal.data.dataset import Array
from foldseal.format.spelling import id_spelling
from foldseal.integer_codes import factorize

_WHOLE = re.compile(r"(-?\d+)\.00?")


def is_known(values: Array) -> Array:
    """Where the values are not missing: text that is not empty, or numbers that are not NaN."""
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))


def vocabulary(words: Array) -> list[str]:
    """From the commonest category down."""
    counts = Counter(words.tolist())
    return sorted(counts, key=lambda word: (-counts[word], word))


def respelt(words: Array, respell: Callable[[str], str]) -> Array:
    """Apply `respell` to each word, calling it once for each distinct one."""
    levels, level = factorize(words)
    return np.array(list(map(respell, levels)), dtype=object)[level]


def without_zero_decimals(word: str) -> str:
    """A whole number without the zero decimals that a spreadsheet gave it. Any other word stays as it is."""
    return whole[1] if (whole := _WHOLE.fullmatch(word)) else word


def unified(ids: Array) -> Array:
    """With the commonest spelling of each id in place of its others."""
    commonest = {id_spelling(name): name for name in reversed(vocabulary(ids))}
    return respelt(ids, lambda name: commonest[id_spelling(name)])


def named(word: object, categories: list[str]) -> list[str]:
    """The category that a study file means by `word`, if there is one. YAML may have read it as a number."""
    alike = [name for name in categories if id_spelling(name) == id_spelling(str(word))]
    return [name for name in alike if name == word] or alike[:1]
