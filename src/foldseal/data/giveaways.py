"""Features that alone give the target away, such as the target in other units or under other labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

import numpy as np

from foldseal.data.dataset import CLASS, Array, Dataset
from foldseal.data.words import is_known
from foldseal.integer_codes import Codes, factorize, members, representatives

MOST_ROWS = 10_000
FOLDS = 5

LEAST_ROWS = 20
LEAST_MISSES = 10
"""Of always naming the commonest class. With fewer, a feature can get all of them right by luck."""

UNEXPLAINED = 0.005
"""Of a number's variance, the most that a copy leaves unexplained."""
STRAYS = 0.02
"""The share of a copy's numbers that may be plain wrong."""
MISSES = 0.05
"""Of the misses of always naming the commonest class, the most that a copy makes."""

_ROWS_TO_TRIM_TAILS = 100


class Way(Enum):
    DETERMINES = "The feature tells the target."
    DERIVED = "The target tells the feature, as it does its own bins or its square."
    GAPS = "The target tells where the feature is missing."


@dataclass(frozen=True)
class Giveaway:
    feature: str
    way: Way


@dataclass(frozen=True)
class _Column:
    values: Array
    """Numbers, or the codes of categories."""
    categorical: bool

    @classmethod
    def of(cls, values: Array) -> "_Column":
        if values.dtype == object:
            return cls(factorize(values)[1], categorical=True)
        return cls(values.astype(float), categorical=False)

    def ranked(self) -> "_Column":
        if self.categorical:
            return self
        _, level, count = np.unique(self.values, return_inverse=True, return_counts=True)
        return _Column((np.cumsum(count) - count / 2)[level], categorical=False)


def giveaways(dataset: Dataset, without: Codes | None = None) -> Iterator[Giveaway]:
    """Of the features that `dataset` declares, judged on its items but for those in `without`."""
    if dataset.target is None:
        return
    block = dataset[dataset.items]
    target = _plain(dataset.labels.get(CLASS, block[dataset.target]))
    judged = is_known(target)
    if without is not None:
        judged[without] = False
    rows, weight = _sample(np.flatnonzero(judged), target, block.unit)
    if len(rows) < LEAST_ROWS:
        return
    unit = factorize(block.unit[rows])[1]
    fold = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % FOLDS
    for name in dataset.features:
        if way := _way(_plain(block[name][rows]), target[rows], fold, weight):
            yield Giveaway(name, way)


def _plain(values: Array) -> Array:
    """As text, or as floats in which all that is not finite is missing."""
    if values.dtype.kind in "OSUT":
        return values.astype(object, copy=False)
    return np.where(np.isfinite(values), values, np.nan)


def _sample(rows: Codes, target: Array, unit: Codes) -> tuple[Codes, Array]:
    """Some of `rows`, and how many each stands for. A rare class keeps all of its own."""
    rng = np.random.default_rng(0)
    owner = factorize(unit[rows])[1]
    speakers = rows[representatives(owner)]
    if np.array_equal(target[rows], target[speakers][owner]):
        # Where each unit has one target, its further rows are no further evidence.
        rows = speakers
    if len(rows) <= MOST_ROWS:
        return rows, np.ones(len(rows))
    strata = members(factorize(target[rows])[1]) if target.dtype == object else [np.arange(len(rows))]
    quota = max(MOST_ROWS // len(strata), LEAST_ROWS)
    drawn = [rng.choice(stratum, min(quota, len(stratum)), replace=False) for stratum in strata]
    weights = [np.full(len(some), len(every) / len(some)) for some, every in zip(drawn, strata, strict=True)]
    return rows[np.concatenate(drawn)], np.concatenate(weights)


def _way(feature: Array, target: Array, fold: Codes, weight: Array) -> Way | None:
    known = is_known(feature)
    if known.sum() >= max(LEAST_ROWS, len(known) / 2):
        x, y = _Column.of(feature[known]), _Column.of(target[known])
        if _determines(x, y, fold[known], weight[known]):
            return Way.DETERMINES
        if not y.categorical and _is_derived(x, y, fold[known], weight[known]):
            return Way.DERIVED
    gaps = _Column(known.astype(np.int64), categorical=True)
    return Way.GAPS if _determines(_Column.of(target), gaps, fold, weight) else None


def _determines(x: _Column, y: _Column, fold: Codes, weight: Array) -> bool:
    if np.ptp(x.values) == 0 or np.ptp(y.values) == 0:
        return False
    if y.categorical:
        return _tells_classes(x, y, fold, weight)
    # Ranks make every monotone copy a line, and keep a few huge values from explaining all the variance.
    x_ranks, y_ranks = x.ranked(), y.ranked()
    if not x.categorical:
        if _on_a_line(x_ranks.values, y_ranks.values):
            return True
        # Slight noise shuffles the ranks where values are dense. A short table's tails could fake a line.
        tails_aside = len(fold) >= _ROWS_TO_TRIM_TAILS or _on_a_line(x_ranks.values, y_ranks.values, 0.03)
        if tails_aside and _on_a_line(x.values, y.values):
            return True
    return _explains(_out_of_fold(x_ranks, y_ranks, fold), y_ranks.values)


def _is_derived(x: _Column, y: _Column, fold: Codes, weight: Array) -> bool:
    levels, level = factorize(x.values)
    if not x.categorical and len(levels) > np.sqrt(len(level)):
        return _determines(y, x, fold, weight)
    return _determines(y, _Column(level, categorical=True), fold, weight) and _bins_touch(level, y.values)


def _bins_touch(level: Codes, target: Array) -> bool:
    """Bins cut through the target's values. A cause with a large effect leaves room between its levels."""
    values, first = np.unique(target, return_index=True)
    steps = np.diff(values)
    cut = np.diff(level[first]) != 0
    around = np.convolve(steps, np.ones(5) / 5)[2:-2]
    return bool(cut.any() and np.quantile(around[cut], 0.25, method="lower") <= 5 * np.median(steps))


def _tells_classes(x: _Column, y: _Column, fold: Codes, weight: Array) -> bool:
    totals = np.bincount(y.values, weight)
    uncommon = y.values != totals.argmax()
    if uncommon.sum() < LEAST_MISSES:
        return False
    misses = weight[_out_of_fold(x, y, fold) != y.values].sum()
    # In a small table, a strong measurement often parts the classes without a miss.
    doubt = 0 if x.categorical or len(np.unique(x.values)) <= len(totals) else 2
    return bool(misses + doubt <= MISSES * weight[uncommon].sum())


def _on_a_line(x: Array, y: Array, unexplained: float = UNEXPLAINED) -> bool:
    """Without its far ends, a line has too little freedom to fit by chance, and so needs no folds."""
    order = np.argsort(x, kind="stable")
    ends = max(2, int(STRAYS * len(x)))
    x, y = x[order[ends:-ends]], y[order[ends:-ends]]
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    x, y = (x - x.mean()) / np.ptp(x), (y - y.mean()) / np.ptp(y)
    return _explains(x * (x @ y) / (x @ x), y, unexplained)


def _explains(predicted: Array, y: Array, unexplained: float = UNEXPLAINED) -> bool:
    errors = (predicted - y) ** 2
    count = len(y) - int(STRAYS * len(y))
    kept = np.argpartition(errors, count - 1)[:count]
    return bool(np.ptp(y[kept]) > 0 and errors[kept].mean() <= unexplained * y[kept].var())


def _out_of_fold(x: _Column, y: _Column, fold: Codes) -> Array:
    """Each row's `y`, from the rows of other folds that have the same `x`, or else the nearest.

    The median serves for classes too: where most rows agree, the median of their codes is theirs.
    """
    order = np.lexsort((y.values, x.values))
    predicted = np.full(len(order), -1.0)
    for number in range(FOLDS):
        held, training = order[fold[order] == number], order[fold[order] != number]
        if not len(training):
            continue
        levels, first, count = np.unique(x.values[training], return_index=True, return_counts=True)
        medians = y.values[training[first + count // 2]]
        asked = x.values[held]
        if not x.categorical:
            medians = np.where(count == 1, _running_median(medians), medians)
        nearest = np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, asked)
        if x.categorical:
            usual = np.bincount(y.values).argmax() if y.categorical else y.values.mean()
            predicted[held] = np.where(levels[nearest] == asked, medians[nearest], usual)
        else:
            predicted[held] = medians[nearest] if y.categorical else np.interp(asked, levels, medians)
    return predicted


def _running_median(values: Array) -> Array:
    """Of three. It removes a lone stray value, and leaves a monotone run as it is."""
    before, after = np.append(values[:1], values[:-1]), np.append(values[1:], values[-1:])
    return np.asarray(np.clip(values, np.minimum(before, after), np.maximum(before, after)))
