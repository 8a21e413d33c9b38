"""The cohort of a data set: the items to be scored, frozen before any training."""

from collections.abc import Sequence

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.format.cohort import COMPONENT, VALIDATION
from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.dealing import Folds
from foldseal.format.tables import Columns, fold_column, fold_columns, select


def thinly_known(dataset: Dataset, cohort: Columns) -> Array:
    """The models' means of a number that is mostly missing differ by just those few values."""
    thin = np.zeros(len(cohort["item"]), dtype=bool)
    for array in (stored.copy() for stored in dataset[dataset.items].arrays.values()):
        if array.dtype.kind == "f" and array.ndim == 1 and np.isnan(array).any():
            for fold in (column - VALIDATION for column in fold_columns(cohort)):
                known = np.bincount(fold, ~np.isnan(array[cohort["item"]]))
                thin |= ((known > 0) & (known < FEWEST_ITEMS))[fold]
    return thin


def freeze_cohort(dataset: Dataset, repeats: Sequence[Folds], component: Array | None = None) -> Columns:
    """Every item that some fold holds out. An item's id is its row in the data set."""
    owner = dataset[dataset.items].unit
    columns = {
        fold_column(repeat): np.array([-2 if folds[unit] is None else folds[unit] for unit in dataset.units])[
            owner
        ]
        for repeat, folds in enumerate(repeats)
    }
    item = np.flatnonzero(columns["fold"] >= VALIDATION)
    cohort = select(columns, item) | {
        "unit": np.array(dataset.units, dtype=object)[owner[item]],
        "item": item,
    }
    return cohort if component is None else cohort | {COMPONENT: component[owner[item]]}
