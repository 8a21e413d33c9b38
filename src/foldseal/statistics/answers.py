"""Figures of whole fits, such as an effect. They have a spread across folds, and no interval."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import UNSET, structs

from foldseal.errors import FoldsealError, InputError
from foldseal.format.summary import PooledAnswer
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


class AnswerTable(NamedTuple):
    """The answers of one fit, as columns."""

    question: Array
    value: Array
    remark: Array
    along: Array
    at: Array

    @classmethod
    def of(cls, tables: Tables, name: str) -> "AnswerTable":
        return cls(
            **tables.columns(name, zip(cls._fields, (TEXT, NUMBERS, TEXT, TEXT, NUMBERS), strict=True))
        )

    def asks_the_same_as(self, other: "AnswerTable") -> bool:
        ours, theirs = ((table.question, table.along, table.at) for table in (self, other))
        return all(map(np.array_equal, ours, theirs))


def tabulate(answers: Iterable[Answer]) -> dict[str, object]:
    """The columns to write for one fit's `answers`, with a null for each that has no value.

    Raises:
        FoldsealError: A value is not finite.
    """
    answers = list(answers)
    values = np.array([0 if answer.value is None else answer.value for answer in answers], dtype=np.float64)
    if rows := np.flatnonzero(~np.isfinite(values)).tolist():
        raise FoldsealError(f'The answer to "{answers[rows[0]].question}" is {values[rows[0]]}.')
    return {
        "question": [answer.question for answer in answers],
        "value": np.ma.MaskedArray(values, [answer.value is None for answer in answers]),
        "remark": [answer.remark for answer in answers],
        "along": [answer.along for answer in answers],
        "at": np.array([answer.at for answer in answers], np.float64),
    }


def pool(
    folds: Sequence[Sequence[AnswerTable]], final: Sequence[AnswerTable] = ()
) -> dict[str, PooledAnswer]:
    """By question, the mean and range of the folds' answers. Each fold, and `final`, has a table a seed."""
    fits = [*(fit for fold in folds for fit in fold), *final]
    if not all(fit.asks_the_same_as(fits[0]) for fit in fits):
        raise InputError("The fits answer different questions.")
    by_fold = np.array([np.mean([fit.value for fit in fold], axis=0) for fold in folds])
    pooled: dict[str, PooledAnswer] = {}
    for row, (question, along) in enumerate(zip(fits[0].question, fits[0].along, strict=True)):
        values = by_fold[:, row]
        answer = PooledAnswer(
            value=_known(values.mean()),
            lowest=_known(values.min()),
            highest=_known(values.max()),
            final=_known(np.mean([fit.value[row] for fit in final])) if final else UNSET,
            folds=len(folds),
            remarks=sorted({fit.remark[row] for fit in fits} - {""}),
        )
        if not along:
            pooled[question] = answer
            continue
        curve = pooled.setdefault(question, PooledAnswer(along=along))
        if not curve.along:
            raise InputError(f'"{question}" is answered both by one value and by a curve.')
        curve.points.append(structs.replace(answer, at=float(fits[0].at[row])))
    return pooled


def _known(value: float | np.floating) -> float | None:
    return None if np.isnan(value) else float(value)
