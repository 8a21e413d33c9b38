"""The fold table, and what it says of each view."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foldseal.errors import InputError, IntegrityError
from foldseal.format.dealing import Folds, deal, leaders_of, part_of
from foldseal.format.job_settings import Holdout
from foldseal.format.table_reader import SCORES, TEXT, require
from foldseal.format.tables import (
    Columns,
    as_columns,
    fold_column,
    fold_columns,
    read_arrow,
    select,
    write_table,
)
from foldseal.format.timeline import FIRST_STEP, LAST_STEP, Timeline
from foldseal.integer_codes import Array

STRATUM, CLUSTER = "stratum", "cluster"
"""Columns of the fold table, where the split went by such facts of each unit."""


class Division(NamedTuple):
    """Of the units that a view is masked from."""

    units: Array
    fold: Array
    """Of each unit. NaN where no fold holds it out."""
    held: list[int]
    """The folds that the view holds out."""
    is_trained: Array
    """Of each unit, whether the view has it."""

    @property
    def folds(self) -> Folds:
        numbers = self.fold.tolist()
        if self.fold.dtype.kind == "f":
            numbers = [None if math.isnan(fold) else int(fold) for fold in numbers]
        return dict(zip(self.units, numbers, strict=True))

    @property
    def held_units(self) -> list[str]:
        """All that the view lacks. Under a forward split, those are more than its folds."""
        return list(self.units[~self.is_trained].tolist())

    @property
    def training_units(self) -> list[str]:
        return list(self.units[self.is_trained].tolist())


def write_folds(path: Path, repeats: Sequence[Folds], facts: Mapping[str, Array]) -> None:
    columns = {
        fold_column(repeat): pa.array(folds.values(), pa.int64()) for repeat, folds in enumerate(repeats)
    }
    write_table(path, {"unit": list(repeats[0]), **columns, **facts})


def read_folds(path: Path) -> Columns:
    """Raise `IntegrityError` unless the file lists each unit once, by its id, with numbers for the rest."""
    table = read_arrow(path)
    require(table, (dict.fromkeys(("fold", *table.column_names), SCORES) | {"unit": TEXT}).items(), path)
    if len(table["unit"].unique()) < table.num_rows:
        raise IntegrityError(path, "lists a unit twice.")
    return as_columns(table, path)


def division_of(table: Columns, view: Holdout) -> Division:
    """What the fold `table` gives for that view.

    Raises:
        InputError: The view is an inner one, and its outer view has too few units.
    """
    if view.part:
        table = select(table, np.array([part_of(unit) == view.part for unit in table["unit"]]))
    repeats = fold_columns(table)
    own_repeat = next((column for column in repeats if np.any(column == view.fold)), repeats[0])
    outer = Division(table["unit"], own_repeat, view.folds, _trained(table, own_repeat, view))
    if view.inner is None:
        return outer
    fold, count = view.inner
    units = outer.training_units
    clusters = table[CLUSTER][outer.is_trained].tolist() if CLUSTER in table else None
    inner = deal(units, leaders_of(units, clusters), range(count), "inner")
    if (filled := len(set(inner))) < count:
        raise InputError(f"cross_fit.folds is {count}, but a training view has units for only {filled}.")
    return Division(np.array(units, dtype=object), np.array(inner), [fold], np.array(inner) != fold)


def _trained(table: Columns, fold: Array, view: Holdout) -> Array:
    if view.walk is None:
        return ~np.isin(fold, view.folds)
    timeline = timeline_of(table)
    held = timeline.first[fold == view.fold]
    return timeline.before(held.min() if len(held) else timeline.steps + view.walk.gap, view.walk)


def timeline_of(table: Columns) -> Timeline:
    """Raise `InputError` unless the fold table is that of a forward split."""
    if not all(name in table and table[name].dtype.kind == "i" for name in (FIRST_STEP, LAST_STEP)):
        raise InputError("It does not give each unit's steps in time.")
    return Timeline(table[FIRST_STEP], table[LAST_STEP])
