"""Figures of whole fits, such as an effect. They have a spread across folds, and no interval."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.errors import FoldsealError
from foldseal.files import Json

Rows = Mapping[str, NDArray[Any]]


class Answer(NamedTuple):
    question: str
    value: float | None
    """None where this model has no such thing."""
    remark: str = ""
    """A word of warning, such as `extrapolation`."""
    along: str = ""
    at: float = 0.0
    """For a point on a curve: what varies along it, and that value."""


def tabulate(answers: Iterable[Answer]) -> dict[str, object]:
    columns: Json = dict(zip(Answer._fields, map(list, zip(*answers, strict=True)), strict=True))
    values = np.array([0 if value is None else value for value in columns["value"]], dtype=np.float64)
    for row in np.flatnonzero(~np.isfinite(values)):
        raise FoldsealError(f'The answer to "{columns["question"][row]}" is {values[row]}.')
    unanswered = [value is None for value in columns["value"]]
    return columns | {
        "value": np.ma.MaskedArray(values, unanswered),
        "at": np.array(columns["at"], np.float64),
    }


def pool(folds: Sequence[Sequence[Rows]], final: Sequence[Rows] = ()) -> Json:
    """By question, the mean and range of the folds' answers. Each fold, and `final`, has its seeds' tables.

    A curve has what it runs `along`, and such a figure for each of its `points`.
    """
    fits = [*(fit for fold in folds for fit in fold), *final]
    if not all(
        np.array_equal(fit[name], fits[0][name]) for fit in fits for name in ("question", "along", "at")
    ):
        raise ValueError("the fits answer different questions")
    by_fold = np.array([np.mean([fit["value"] for fit in fold], axis=0) for fold in folds])
    pooled: Json = {}
    for row, (question, along) in enumerate(zip(fits[0]["question"], fits[0]["along"], strict=True)):
        values = by_fold[:, row]
        figure: Json = {"value": values.mean(), "lowest": values.min(), "highest": values.max()}
        if final:
            figure["final"] = np.mean([fit["value"][row] for fit in final])
        figure = {name: None if np.isnan(value) else float(value) for name, value in figure.items()}
        figure |= {"folds": len(folds), "remarks": sorted({fit["remark"][row] for fit in fits} - {""})}
        if along:
            curve = pooled.setdefault(question, {"along": along, "points": []})
            curve["points"].append({"at": float(fits[0]["at"][row])} | figure)
        else:
            pooled[question] = figure
    return pooled
