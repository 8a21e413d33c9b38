"""The cohort: the items to be scored, frozen before any training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from foldseal.errors import IntegrityError
from foldseal.format.evaluations import Cohort
from foldseal.format.job_settings import Holdout
from foldseal.format.subgroups import subgroup_of
from foldseal.format.table_reader import INTEGERS, LABELS, TEXT, require
from foldseal.format.tables import Columns, as_columns, fold_columns, read_arrow, select
from foldseal.integer_codes import Array, codes

VALIDATION = -1
"""In a cohort, the fold of the validation units, where they are scored too."""

COMPONENT = "component"
"""A column of the cohort, where units are linked: what is resampled in their place."""

UNSEEN = "unseen_class"
"""A column of the cohort, where the items have classes: whether a training view lacks the item's."""

THIN = "few_known"
"""A column of the cohort: whether the item's fold, in some repeat, knows fewer than ten of some number."""


def read_cohort(path: Path) -> Columns:
    """Raise `IntegrityError` unless it lists some items, in order, and its columns have their types."""
    table = read_arrow(path)
    others = {"part": TEXT, UNSEEN: LABELS, THIN: LABELS}
    others |= dict.fromkeys(filter(subgroup_of, table.column_names), TEXT)
    needs = {name: others.get(name, INTEGERS) for name in ("fold", "item", *table.column_names)}
    require(table, (needs | {"unit": TEXT}).items(), path)
    cohort = as_columns(table, path)
    if not table.num_rows or np.any(np.diff(cohort["item"]) <= 0):
        raise IntegrityError(path, "lists no item, or one twice, or out of order.")
    return cohort


def of_part(cohort: Columns, part: str | None) -> Columns:
    return cohort if part is None else select(cohort, cohort["part"] == part)


def of_fold(cohort: Columns, fold: int) -> Columns:
    return select(cohort, _held_by(cohort, [fold]))


def examined(cohort: Columns, which: Cohort, view: Holdout) -> Columns:
    """The rows of the whole study's `cohort` that an evaluation on that view must score."""
    cohort = of_part(cohort, view.part)
    if which is Cohort.TRAINING:
        return select(cohort, ~_held_by(cohort, view.folds))
    return of_fold(cohort, VALIDATION if which is Cohort.VALIDATION else view.fold)


def of_other_folds(cohort: Columns, *held: int) -> Columns:
    return select(cohort, ~_held_by(cohort, held))


def _held_by(cohort: Columns, folds: Sequence[int]) -> Array:
    return np.asarray(np.any([column == fold for column in fold_columns(cohort) for fold in folds], axis=0))


def check_cover(table: Columns, keys: Sequence[str], cohort: Columns, file: str | Path) -> None:
    """Require exactly one row for each item of `cohort` and each combination of the `keys` in `table`."""
    items = cohort["item"]
    place = np.searchsorted(items, table["item"]).clip(max=len(items) - 1)
    foreign = (items[place] != table["item"]) | (cohort["unit"][place] != table["unit"])
    if foreign.any():
        item, unit = table["item"][foreign][0], table["unit"][foreign][0]
        raise IntegrityError(file, f'scores item {item} of unit "{unit}", which this fold does not hold out.')

    combination = codes([table[key] for key in keys], len(place))
    width = int(combination.max(initial=0)) + 1
    cells, counts = np.unique(place * width + combination, return_counts=True)
    if len(doubled := cells[counts > 1]):
        raise IntegrityError(file, f"has a doubled row for item {items[doubled[0] // width]}.")
    if len(short := items[np.bincount(place, minlength=len(items)) < width]):
        raise IntegrityError(file, f"is missing a row for item {short[0]}.")
