"""The rows that a fit learns from, those that it is judged by, and the classes of its view."""

from dataclasses import dataclass

import numpy as np

from foldseal.data.dataset import Array, Block, Dataset
from foldseal.data.words import is_known, vocabulary
from foldseal.errors import InputError, listing
from foldseal.studies.table.columns import column, look_up
from foldseal.studies.table.settings import Task


@dataclass(frozen=True)
class Lessons:
    """Every row here has a target."""

    training: Block
    validation: Block | None
    classes: list[str] | None
    """Those of the whole view, validation units included."""


def lessons_of(training: Dataset, validation: Dataset | None, task: Task) -> Lessons:
    """If only one side has any target, that side is trained on, and nothing is left to validate."""
    name = task["target"]
    views = [training, *([validation] if validation else [])]
    sides = [_where(view["rows"], is_known(column(view["rows"], name))) for view in views]
    if not (sides := [rows for rows in sides if len(rows)]):
        units = sorted(unit for view in views for unit in view.units)
        raise InputError(f'None of the units {listing(units)} has a value of "{name}".')
    rows = sides[0]
    aside = sides[1] if len(sides) > 1 else None
    if task["problem"] == "regression":
        return Lessons(rows, aside, None)

    classes = _classes(np.concatenate([column(side, name) for side in sides]), name)
    if aside:  # the loss of a class that no training row has can only rise, and would stop the fit at once
        aside = _where(aside, look_up(column(aside, name), vocabulary(column(rows, name))) >= 0)
    return Lessons(rows, aside or None, classes)


def _where(rows: Block, kept: Array) -> Block:
    return rows if kept.all() else rows.select(kept)


def _classes(target: Array, name: str) -> list[str]:
    classes = sorted(vocabulary(target))
    if len(classes) < 2 or len(classes) > min(1000, max(len(target) / 2, 20)):
        raise InputError(
            f'"{name}" has {len(classes):,} class(es) in {len(target):,} training rows: '
            f"{listing(classes)}. A classification needs from 2 to 1,000, with several rows each."
        )
    return classes
