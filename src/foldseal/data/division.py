"""From a data set's labels to the facts about each unit that a split and its intervals go by."""

import numpy as np

from foldseal.data.dataset import TOGETHER, Array, Dataset
from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.format.splits import Folds, assign, folds_of_repeat
from foldseal.integer_codes import Codes, components, factorize


def divide(dataset: Dataset, split: Json, repeat: int = 0) -> tuple[Folds, dict[str, Codes]]:
    """One repeat's fold table, and for each unit the `stratum` and `cluster` that it follows from, if any."""
    facts = {}
    if "column" in split:
        facts["stratum"] = _given_folds(dataset, split["column"], split["folds"])
    if TOGETHER in dataset.labels:
        facts["cluster"] = _of_units(dataset, dataset.labels[TOGETHER])
    if "stratify" in split:
        from foldseal.data.stratification import stratified  # it loads SciPy, which other splits do without

        folds = stratified(dataset, split, facts.get("cluster"), repeat)
    else:
        stratum, cluster = (
            facts[name].tolist() if name in facts else None for name in ("stratum", "cluster")
        )
        folds = assign(dataset.units, split, stratum, cluster, repeat)
    if empty := sorted(set(folds_of_repeat(split, repeat)).difference(folds.values())):
        raise InputError(
            f"The split leaves fold {empty[0]} empty. Ask for fewer folds, or reserve fewer units."
        )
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
