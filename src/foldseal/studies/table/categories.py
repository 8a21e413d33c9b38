"""A column as categories. What may or may not be one is refused until the study says."""

from itertools import pairwise

import numpy as np

from foldseal.data.dataset import Array
from foldseal.data.sheet import Sheet
from foldseal.data.words import respelt, unified, vocabulary, without_zero_decimals
from foldseal.errors import InputError
from foldseal.format.spelling import id_spelling, spelling


def categories(sheet: Sheet, name: str, spellings: str | None, *, are_classes: bool) -> Array:
    """`Loam` and `loam` are one soil, but `AA` and `aa` may be two genotypes. Of codes, the user must say."""
    written = sheet.ids(name, blanks=True)
    words = sheet.words(name, as_written=True)
    _refuse_doubtful_marks(sheet, name, written, words, are_classes)
    if spellings == "keep":
        return words
    if spellings is None:
        _refuse_doubtful_spellings(sheet, name, words)
    return unified(respelt(words, without_zero_decimals))


def _refuse_doubtful_spellings(sheet: Sheet, name: str, words: Array) -> None:
    known = vocabulary(words)
    has_decimal_codes = any("." in id_spelling(word) and word.replace(".", "").isdigit() for word in known)
    first: dict[str, str] = {}
    for word in known:
        other = first.setdefault(id_spelling(word), word)
        in_digits = spelling(word) != spelling(other)
        if other != word and (has_decimal_codes if in_digits else _is_code(word) or _is_code(other)):
            raise InputError(
                f'{sheet.place(int(np.argmax(words == word)), name)} holds "{word}", and other rows '
                f'"{other}". Set source.spellings to merge if those are one category, or to keep if they '
                "are two."
            )


def _is_code(word: str) -> bool:
    """Whether its case may mean something: it is very short, or has a capital after a small letter."""
    capital_inside = any(one.islower() and other.isupper() for one, other in pairwise(word))
    return capital_inside or (0 < sum(map(str.isalpha, word)) <= 2 and spelling(word) != "no")


def _refuse_doubtful_marks(sheet: Sheet, name: str, written: Array, words: Array, are_classes: bool) -> None:
    """Only where it matters. To a feature, missing is a category like any other."""
    known = [word for word in vocabulary(words) if word]
    marks = vocabulary(written[words == ""])
    settled = set(map(spelling, (*sheet.missing, *sheet.not_missing)))
    doubtful = [
        mark
        for mark in (marks if are_classes or len(marks) > 1 else ())
        if spelling(mark) == "na" and any(_are_alike(mark, word) for word in known)
    ]
    if are_classes and "+" not in known and any(map(_has_text, known)):
        doubtful += (word for word in known if not _has_text(word))
    if unsettled := [mark for mark in doubtful if spelling(mark) not in settled]:
        mark = unsettled[0]
        raise InputError(
            f'{sheet.place(int(np.argmax(written == mark)), name)} holds "{mark}", which may be a '
            f"{'class' if are_classes else 'category'} or may mark a missing value. List it under "
            "source.not_missing to keep it, or under source.missing."
        )


def _are_alike(mark: str, word: str) -> bool:
    """As NA is like EU, and Na like Mg."""
    is_short = len(word) == 2 and word.isalpha() and spelling(word) != "no"
    return is_short and [letter.isupper() for letter in word] == [letter.isupper() for letter in mark]


def _has_text(word: str) -> bool:
    return any(map(str.isalnum, word))
