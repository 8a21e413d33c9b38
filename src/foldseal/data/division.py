"""From a data set's labels to the facts about each unit that a split and its intervals go by."""

import numpy as np

from foldseal.coding import Codes, components, factorize
from foldseal.data.dataset import TOGETHER, Array, Dataset
from foldseal.data.splits import Folds, assign
from foldseal.errors import InputError, listing
from foldseal.files import Json

_BINS = 10


def divide(dataset: Dataset, split: Json) -> tuple[Folds, dict[str, Codes]]:
    """The fold table, and for each unit the `stratum` and `cluster` that it was made from, if any."""
    facts = {}
    if "stratify" in split:
        facts["stratum"] = _strata(dataset, dataset.labels[split["stratify"]])
    if "column" in split:
        facts["stratum"] = _given_folds(dataset, split["column"], split["folds"])
    if TOGETHER in dataset.labels:
        facts["cluster"] = _of_units(dataset, dataset.labels[TOGETHER])
    folds = assign(dataset.units, split, **{name: codes.tolist() for name, codes in facts.items()})
    for fold in sorted(set(range(split.get("folds", 1))).difference(folds.values())):
        raise InputError(f"The split leaves fold {fold} empty. Ask for fewer folds, or reserve fewer units.")
    homes: dict[int, str] = {}
    for unit, cluster in zip(dataset.units, facts.get("cluster", ()), strict=False):
        if folds[first := homes.setdefault(cluster, unit)] != folds[unit]:
            raise InputError(
                f'The split parts "{first}" and "{unit}", which share a row. Put them on one side.'
            )
    return folds, facts


def dependence(dataset: Dataset, links: list[str]) -> Codes | None:
    """For each unit, its component: the units that any link joins it to. An empty label joins nothing."""
    names = [*links, *({TOGETHER} & dataset.labels.keys())]
    if not names:
        return None
    unit, ties = dataset[dataset.items].unit, []
    for label in map(dataset.labels.__getitem__, names):
        known = label != "" if label.dtype == object else ~np.isnan(label)
        ties.append((unit[known], factorize(label[known])[1]))
    return components(len(dataset.units), ties)


def _strata(dataset: Dataset, label: Array) -> Codes:
    """A unit's commonest label or, for a number with many values, the decile of its mean."""
    unit, (levels, code) = dataset[dataset.items].unit, factorize(label)
    if label.dtype != object and len(levels) > 2 * _BINS:
        means = np.bincount(unit, np.nan_to_num(label, nan=float(np.nanmean(label)))) / np.bincount(unit)
        return np.searchsorted(np.quantile(means, np.arange(1, _BINS) / _BINS), means)
    cells, counts = np.unique(unit * len(levels) + code, return_counts=True)
    commonest_last = cells[np.argsort(counts, kind="stable")]
    strata = np.zeros(len(dataset.units), dtype=np.int64)
    strata[commonest_last // len(levels)] = commonest_last % len(levels)
    return strata


def _given_folds(dataset: Dataset, column: str, count: int) -> Codes:
    """The column's values, in order, are the folds."""
    levels, code = factorize(dataset.labels[column])
    names = [f"{level:g}" if isinstance(level, float) else level for level in levels.tolist()]
    if "" in names or "nan" in names:
        raise InputError(f'The column "{column}" gives some rows no fold. Fill it in.')
    if len(levels) != count:
        raise InputError(
            f'The column "{column}" has the folds {listing(names)}. Set split.folds to {len(levels)}.'
        )
    folds, unit = _of_units(dataset, code), dataset[dataset.items].unit
    for row in np.flatnonzero(folds[unit] != code)[:1]:
        raise InputError(
            f'The column "{column}" puts "{dataset.units[unit[row]]}" into two folds. Give it one.'
        )
    return folds


def _of_units(dataset: Dataset, values: Array) -> Codes:
    own = np.zeros(len(dataset.units), dtype=np.int64)
    own[dataset[dataset.items].unit] = values
    return own
