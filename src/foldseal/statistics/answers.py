"""Figures of whole fits, such as an effect, as one fit gives them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from foldseal.errors import FoldsealError
from foldseal.format.table_reader import NUMBERS, TEXT, Tables
from foldseal.integer_codes import Array


class Answer(NamedTuple):
    question: str
    value: float | None
    """None where this model has no such thing."""
    remark: str = ""
    """A word of warning, such as `extrapolation`."""
    along: str = ""
    at: float = 0.0
    """For a point on a curve: what varies along it, and that value."""
    std_error: float | None = None
    """Over samples like the fit's own, if the kind can tell that without refits."""
    units: float | None = None
    """How many independent units of equal weight it rests on, in effect. An interval needs this."""
    least: float | None = None
    most: float | None = None
    """What it can be, such as 0 and 1 for a probability. Its interval stays between them."""


_TEXTS = ("question", "remark", "along")
_OF_FORMAT_3 = Answer._fields[:5]


class AnswerTable(NamedTuple):
    """The answers of one fit, as columns. NaN stands for None."""

    question: Array
    value: Array
    remark: Array
    along: Array
    at: Array
    std_error: Array
    units: Array
    least: Array
    most: Array

    @classmethod
    def of(cls, tables: Tables, name: str) -> "AnswerTable":
        table = tables.arrow(name)
        stored = cls._fields if "units" in table.column_names else _OF_FORMAT_3
        columns = tables.columns(name, ((column, TEXT if column in _TEXTS else NUMBERS) for column in stored))
        return cls(**dict.fromkeys(cls._fields, np.full(table.num_rows, np.nan)) | columns)

    @classmethod
    def holding(cls, answers: Iterable[Answer]) -> "AnswerTable":
        """Raise `FoldsealError` if a number is not finite."""
        answers = list(answers)
        for answer in answers:
            if wrong := [
                own for own in answer if isinstance(own, float | np.floating) and not math.isfinite(own)
            ]:
                raise FoldsealError(f'The answer to "{answer.question}" is {wrong[0]}.')
        return cls(
            *(
                np.array(
                    [getattr(answer, column) for answer in answers], object if column in _TEXTS else float
                )
                for column in cls._fields
            )
        )

    def asks_the_same_as(self, other: "AnswerTable") -> bool:
        ours, theirs = ((table.question, table.along, table.at) for table in (self, other))
        return all(map(np.array_equal, ours, theirs))


def tabulate(answers: Iterable[Answer]) -> dict[str, object]:
    """The columns to write for one fit's `answers`, with a null for each None."""
    return {
        name: column.tolist()
        if name in _TEXTS
        else np.ma.MaskedArray(np.nan_to_num(column), np.isnan(column))
        for name, column in AnswerTable.holding(answers)._asdict().items()
    }
