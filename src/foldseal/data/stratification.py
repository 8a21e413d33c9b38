"""Folds of whole units that each get an equal share of every class."""

import numpy as np
from scipy.sparse import csr_array

from foldseal.coding import Codes, factorize, members
from foldseal.data.dataset import Array, Dataset
from foldseal.data.splits import Folds, assign, folds_of_repeat
from foldseal.files import Json

_BINS = 10
_MOST_CLASSES = 1000
"""Only the commonest so many are balanced by exchanges."""

_WHOLE = 1 << 24
"""What all the items of one class weigh. In integers, no rounding can decide a tie."""

_CANDIDATES, _PARTNERS, _SWEEPS = 256, 9, 200


def stratified(dataset: Dataset, split: Json, cluster: Codes | None, repeat: int) -> Folds:
    """Deal the units out by their commonest class, and then exchange them while that evens out the classes.

    The deal is random, so each seed and repeat ends at another split.
    """
    unit, label = dataset[dataset.items].unit, _classes(dataset.labels[split["stratify"]])
    clusters = None if cluster is None else cluster.tolist()
    dealt = assign(dataset.units, split, _commonest(unit, label).tolist(), clusters, repeat)
    whole = np.arange(len(dataset.units)) if cluster is None else factorize(cluster)[1]
    if whole.max() + 1 == len(label):
        return dealt  # single items, which the deal has spread as evenly as can be

    own = folds_of_repeat(split, repeat)
    fold = np.empty(whole.max() + 1, dtype=np.int64)
    fold[whole] = list(dealt.values())
    free = np.flatnonzero(fold < own.stop)  # the reserve stays as it is
    counts = csr_array((np.ones(len(label), dtype=np.int64), (whole[unit], label)))[free]
    fold[free] = own.start + _balanced(fold[free] - own.start, _shares(counts), len(own))
    return dict(zip(dataset.units, fold[whole].tolist(), strict=True))


def _classes(label: Array) -> Codes:
    """A number with many values counts by its decile, and a missing one as a class of its own."""
    levels, code = factorize(label)
    if label.dtype == object or len(levels) <= 2 * _BINS:
        return code
    return np.where(
        np.isnan(label), _BINS, np.searchsorted(np.nanquantile(label, np.arange(1, _BINS) / _BINS), label)
    )


def _commonest(unit: Codes, label: Codes) -> Codes:
    classes = int(label.max()) + 1
    cells, counts = np.unique(unit * classes + label, return_counts=True)
    commonest_last = cells[np.argsort(counts, kind="stable")]
    strata = np.zeros(unit.max() + 1, dtype=np.int64)
    strata[commonest_last // classes] = commonest_last % classes
    return strata


def _shares(counts: csr_array) -> csr_array:
    """(units, classes): each unit's share of each class."""
    totals = counts.sum(axis=0)
    commonest = np.argsort(-totals, kind="stable")[:_MOST_CLASSES]
    shares = counts[:, commonest]
    shares.data = shares.data * _WHOLE // totals[commonest][shares.indices]
    return shares


def _balanced(fold: Codes, shares: csr_array, count: int) -> Codes:
    """Lower the sum of squares of the folds' shares, by moving and swapping units while that helps."""
    if len(np.unique(fold)) < count:
        return fold  # too few units, which the caller refuses
    homes = members(fold)
    loads = np.array([shares[units].sum(axis=0) for units in homes])
    for sweep in range(_SWEEPS):
        changed = False
        for ours in range(count):
            gaps = ((loads - loads[ours]) ** 2).sum(axis=1)
            for theirs in np.argsort(-gaps, kind="stable")[: min(_PARTNERS, count - 1)]:
                changed |= _exchange(homes, loads, shares, (ours, theirs), sweep)
        if not changed:
            break
    for number, units in enumerate(homes):
        fold[units] = number
    return fold


def _exchange(homes: list[Codes], loads: Codes, shares: csr_array, pair: tuple[int, int], sweep: int) -> bool:
    """Make the best swap of a unit, or of none, from each of two folds. Returns whether any helps."""
    ours, theirs = pair
    offered = [np.roll(homes[fold], -sweep * _CANDIDATES)[:_CANDIDATES] for fold in pair]
    given, taken = (np.pad(shares[units].toarray(), ((0, 1), (0, 0))) for units in offered)
    # Moving d from one fold to the other changes the sum of squares by 2·d·(d − gap).
    gap = loads[ours] - loads[theirs]
    change = (
        (given * (given - gap)).sum(axis=1)[:, None]
        + (taken * (taken + gap)).sum(axis=1)
        - 2 * given @ taken.T
    )
    first, second = np.unravel_index(change.argmin(), change.shape)
    if change[first, second] >= 0:
        return False
    leaving, coming = offered[0][first : first + 1], offered[1][second : second + 1]
    homes[ours] = np.append(homes[ours][~np.isin(homes[ours], leaving)], coming)
    homes[theirs] = np.append(homes[theirs][~np.isin(homes[theirs], coming)], leaving)
    loads[ours] += taken[second] - given[first]
    loads[theirs] -= taken[second] - given[first]
    return True
