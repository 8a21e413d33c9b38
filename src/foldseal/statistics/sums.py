"""Each bootstrapped reducer as sums over units, and the function of those sums that is its figure."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.coding import codes
from foldseal.errors import InputError
from foldseal.statistics.bootstrap import Finish, Floats

MOST_CLASSES = 1000


class Scored(NamedTuple):
    """The rows of the items that have a score under every seed."""

    values: Floats
    given: tuple[NDArray[Any], ...]
    """The estimate's further columns."""
    weight: Floats
    """A row's share of its item: 1 over the count of seeds."""
    seed: NDArray[Any]
    unit: NDArray[np.intp]
    """Numbered from 0, without gaps."""
    item: NDArray[np.intp]
    """Likewise."""

    def of_items(self, component: NDArray[Any]) -> tuple[Floats, NDArray[np.intp]]:
        """Each item's mean over the seeds, and the number of its `component`, which is given for each row."""
        first = np.unique(self.item, return_index=True)[1]
        return np.bincount(self.item, self.weight * self.values).astype(np.float64), codes(
            [component[first]], len(first)
        )

    def total(self, values: Floats | float = 1.0) -> Floats:
        return np.bincount(self.unit, self.weight * values).astype(np.float64)

    def by_class(self, label: NDArray[np.intp], classes: int, values: Floats | float = 1.0) -> Floats:
        """(units, classes)"""
        if classes > MOST_CLASSES:
            raise InputError(
                f"There are {classes:,} classes, and figures are given for at most {MOST_CLASSES:,}."
            )
        size = (int(self.unit.max()) + 1) * classes
        sums = np.bincount(self.unit * classes + label, self.weight * values, size)
        return sums.reshape(-1, classes).astype(np.float64)


Sums = tuple[Floats, Finish]


def _ratio(sums: Floats) -> Floats:
    return sums[..., 0] / sums[..., 1]


def _mean(rows: Scored) -> Sums:
    return np.column_stack([rows.total(rows.values), rows.total()]), _ratio


def _unit_mean(rows: Scored) -> Sums:
    means = rows.total(rows.values) / rows.total()
    return np.column_stack([means, np.ones_like(means)]), _ratio


def _root_mean(rows: Scored) -> Sums:
    if np.any(rows.values < 0):
        raise InputError("root-mean/1 needs a column without negative values.")
    return _mean(rows)[0], lambda sums: np.sqrt(_ratio(sums))


def _ratio_of_sums(rows: Scored) -> Sums:
    return np.column_stack([rows.total(rows.values), rows.total(rows.given[0])]), _ratio


def _explained(rows: Scored) -> Sums:
    """R² = 1 − Σ squared error / Σ (y − ȳ)², given y."""
    y = rows.given[0] - rows.given[0].mean()

    def finish(sums: Floats) -> Floats:
        error, count, first, second = np.moveaxis(sums, -1, 0)
        spread = second - first**2 / count
        return np.asarray(1 - error / np.where(spread > 1e-12 * second, spread, np.nan))

    return np.column_stack([rows.total(each) for each in (rows.values, 1.0, y, y**2)]), finish


def _class_mean(rows: Scored) -> Sums:
    """The mean over the classes present of each one's mean, given the class. Of hits, balanced accuracy."""
    label = codes([rows.given[0]], len(rows.values))
    classes = int(label.max()) + 1
    return np.hstack(
        [rows.by_class(label, classes, rows.values), rows.by_class(label, classes)]
    ), _mean_of_ratios


def _macro_f1(rows: Scored) -> Sums:
    """The mean over classes of 2·hits / (true + predicted), given the class and the predicted class."""
    label, predicted = np.split(codes([np.concatenate(rows.given)], 2 * len(rows.values)), 2)
    classes = int(max(label.max(), predicted.max())) + 1
    sizes = rows.by_class(label, classes) + rows.by_class(predicted, classes)
    return np.hstack([rows.by_class(label, classes, 2 * rows.values), sizes]), _mean_of_ratios


def _mean_of_ratios(sums: Floats) -> Floats:
    above, below = np.split(sums, 2, axis=-1)
    return np.asarray((above / np.where(below > 0, below, 1)).sum(axis=-1) / (below > 0).sum(axis=-1))


def _auc(rows: Scored) -> Sums:
    """The area under the ROC curve of two classes, from the log odds of the true class, given the class.

    An item's placement is the share of the other class that it is rightly ranked against. Either class's
    mean placement is the area. Their sum, less the area, is its first-order expansion, which is resampled.
    """
    label = codes([rows.given[0]], len(rows.values))
    if label.max() != 1:
        return rows.total()[:, None], lambda sums: np.nan * sums[..., 0]
    placement = np.empty(len(label))
    for seed in np.unique(rows.seed):
        for side in (0, 1):
            own, other = ((rows.seed == seed) & (label == each) for each in (side, 1 - side))
            rivals = np.sort(-rows.values[other])
            ranks = sum(np.searchsorted(rivals, rows.values[own], end) for end in ("left", "right"))
            placement[own] = ranks / (2 * len(rivals))
    area = placement[label == 0].mean()
    sums = np.hstack([rows.by_class(label, 2, placement), rows.by_class(label, 2)])
    return sums, lambda sums: np.clip((sums[..., :2] / sums[..., 2:]).sum(axis=-1) - area, 0, 1)


SUMS: dict[str, Callable[[Scored], Sums]] = {
    "mean/1": _mean,
    "pooled-proportion/1": _mean,  # for contrasts
    "sum/1": lambda rows: (rows.total(rows.values)[:, None], lambda sums: sums[..., 0]),
    "unit-mean/1": _unit_mean,
    "root-mean/1": _root_mean,
    "ratio/1": _ratio_of_sums,
    "explained/1": _explained,
    "class-mean/1": _class_mean,
    "macro-f1/1": _macro_f1,
    "auc/1": _auc,
}
