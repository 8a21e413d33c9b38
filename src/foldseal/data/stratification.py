"""Folds of whole units that each get an equal share of every class."""

import numpy as np
from scipy.sparse import csr_array

from foldseal.data.dataset import Array
from foldseal.format.splits import Assignment, Split, Units
from foldseal.integer_codes import Codes, factorize, members

_BINS = 10
_MOST_CLASSES = 1000
"""Only the commonest so many are balanced by exchanges."""

_WHOLE = 1 << 21
"""About what the items of one class weigh. Shares are whole numbers, so that no rounding decides a tie."""

_CANDIDATES, _PARTNERS = 256, 9
"""An exchange looks at so many units of each fold, and a fold tries so many others."""

_WORK = 200_000
"""Exchanges times classes, which bounds the time."""

_DEALS, _SMALL = 12, 2500
"""Exchanges among few units can get stuck. So where units times folds are few, several deals are tried."""


def stratified(units: Units, unit: Codes, values: Array, split: Split, repeat: int) -> Assignment:
    """Deal the units out by their commonest class, and then exchange them while that evens out the classes.

    The deal is random, so each seed and repeat ends at another split, where the classes leave any choice.

    Args:
        unit: (items,), each item's place among `units`.
        values: (items,), what to stratify by.
    """
    label = _classes(values)
    strata = _commonest(unit, label).tolist()
    whole = factorize(np.array(units.clusters))[1] if units.clusters else np.arange(len(units.ids))
    if whole.max() + 1 == len(label):  # single items, which a deal spreads as evenly as can be
        return split.dealt(units, repeat, strata)

    folds = split.folds_of(repeat)
    counts = csr_array((np.ones(len(label), dtype=np.int64), (whole[unit], label)))
    tried = []
    for deal in range(_DEALS if counts.shape[0] * len(folds) <= _SMALL else 1):
        fold = np.empty(counts.shape[0], dtype=np.int64)
        fold[whole] = split.dealt(units, repeat, strata, f" deal {deal}")
        free = np.flatnonzero(fold < folds.stop)  # the reserve stays as it is
        balanced, spread = _balanced(fold[free] - folds.start, _shares(counts[free]), len(folds))
        fold[free] = folds.start + balanced
        tried.append((spread, deal, fold))
    return list(min(tried)[2][whole].tolist())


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
    shares.data = shares.data * np.maximum(_WHOLE // totals[commonest][shares.indices], 1)
    return shares.astype(np.float64)


def _balanced(fold: Codes, shares: csr_array, count: int) -> tuple[Codes, int]:
    """Lower the sum of squares of the folds' shares, by moving and swapping units while that helps.

    Returns the folds, and the sum over classes of the standard deviation of their shares.
    """
    if len(np.unique(fold)) < count:
        return fold, 0  # too few units, which the caller refuses
    homes = members(fold)
    loads = np.array([shares[units].sum(axis=0) for units in homes])
    partners = min(_PARTNERS, count - 1)
    for sweep in range(max(2, _WORK // (count * partners * max(shares.shape[1], 10)))):
        changed = False
        for ours in range(count):
            gaps = ((loads - loads[ours]) ** 2).sum(axis=1)
            for theirs in np.argsort(-gaps, kind="stable")[:partners]:
                changed |= _exchange(homes, loads, shares, (ours, theirs), sweep)
        if not changed:
            break
    for number, units in enumerate(homes):
        fold[units] = number
    return fold, int(np.sort(loads, axis=0).std(axis=0).round().sum())


def _exchange(homes: list[Codes], loads: Array, shares: csr_array, pair: tuple[int, int], sweep: int) -> bool:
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
