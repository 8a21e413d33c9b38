"""What a table's model would say of single rows or units."""

import numpy as np

from foldseal.data.dataset import Block
from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.integer_codes import codes, representatives
from foldseal.studies.table.columns import column, look_up
from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.lessons import Lessons


def disclosure(lessons: Lessons, encoding: Encoding, target: str) -> str:
    """Nothing, or a clause for `Training.discloses`."""
    for name, words in {**encoding.categories, target: lessons.classes}.items():
        if words and _names_a_unit(lessons.training, name, words):
            return f'a category of "{name}" occurs in only one unit'
    for rows in filter(None, (lessons.training, lessons.validation)):
        for name in (target, *encoding.features):
            values = column(rows, name)
            if values.dtype != object and 0 < np.count_nonzero(~np.isnan(values)) < FEWEST_ITEMS:
                return f'fewer than ten values of "{name}" were trained or validated on'
    return ""


def _names_a_unit(rows: Block, name: str, words: list[str]) -> bool:
    """Such a category may be that unit's name, and its weight is about that unit's target."""
    code = look_up(column(rows, name), words) + 1  # 0 is for those without an input
    in_each_unit = code[representatives(codes([code, rows.unit], len(code)))]
    return bool(np.any(np.bincount(in_each_unit, minlength=len(words) + 1)[1:] <= 1))
