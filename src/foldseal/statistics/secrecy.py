"""Whether totals over some sets of items can be combined into a total over too few."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.integer_codes import Codes, factorize, members
from foldseal.statistics.bootstrap import splitmix64

Sets = frozenset[int]

_MOST_SETS, _MOST_ENTRIES, _MOST_WORK = 4000, 3 * 10**8, 3 * 10**10
"""Beyond these, the proof would take too long, and the totals count as unsafe."""

_ENTRIES_AT_ONCE = 1 << 22


class Secrecy:
    """Sets are numbered as they are first met, since most figures have the same ones."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._items: list[Codes] = []
        self._verdicts: dict[Sets, bool] = {}

    def number(self, item: Codes, group: Codes | None = None) -> tuple[int, ...]:
        """The set of items of each group, given both for each row. Groups run from 0 without gaps."""
        span = int(item.max(initial=0)) + 1
        pairs = np.sort(item if group is None else group * span + item)
        groups, items = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], span)
        return tuple(map(self._number, np.split(items, np.flatnonzero(np.diff(groups)) + 1)))

    def number_with_repeats(self, item: Codes) -> int:
        """Of a total in which an item counts as often as it is listed."""
        return self._number(np.sort(item))

    def size(self, number: int) -> int:
        return len(self._items[number])

    def holds(self, sets: Sets) -> bool:
        """Whether every combination of totals over `sets` covers at least ten items, or none."""
        if sets not in self._verdicts:
            self._verdicts[sets] = self._prove(
                [self._items[number] for number in sorted(sets) if len(self._items[number])]
            )
        return self._verdicts[sets]

    def _number(self, items: Codes) -> int:
        if (key := hashlib.sha256(items.tobytes()).digest()) not in self._numbers:
            self._numbers[key] = len(self._items)
            self._items.append(items)
        return self._numbers[key]

    def _prove(self, sets: list[Codes]) -> bool:
        """Items that lie in just the same sets form an atom, and no combination can tell them apart.

        If some atom is small, leverages decide. Some of the sets share no item, and are the *blocks*. Take a
        combination v on the items S, and let w be v centred within each block. If w is 0, v is made of whole
        blocks. Otherwise w = Pv, where P projects onto the other sets, centred likewise. Where S has s of a
        block's n items, centring keeps at least 1 − s/n of |v|² there. So by Cauchy and Schwarz, the
        leverages P[i, i] of S add up to 1 at least, once each is divided by that share.
        """
        if not sets:
            return True
        marks = np.zeros(max(int(items[-1]) for items in sets) + 1, dtype=np.uint64)
        for items, mark in zip(sets, splitmix64(0, 0, len(sets)), strict=True):
            np.add.at(marks, items, mark)
        covered = np.flatnonzero(marks)
        atom = np.full(len(marks), -1)
        atom[covered] = factorize(marks[covered])[1]
        weight = np.bincount(atom[covered])
        if weight.min() >= FEWEST_ITEMS:
            return True
        if len(sets) > _MOST_SETS or min(map(len, sets)) < FEWEST_ITEMS:
            return False
        block, others = _blocks([atom[items] for items in sets], weight)
        entries = len(others) * len(weight)
        if entries > _MOST_ENTRIES or entries * len(others) > _MOST_WORK:
            return False
        return _most_of_nine(_centred_leverages(others, weight, block), weight, block) < 1 - 1e-6


def _blocks(sets: list[Codes], weight: Codes) -> tuple[Codes, list[Codes]]:
    """The block of each atom, from 1 or else 0, and the other sets. A set lists the atom of each item."""
    block = np.zeros(len(weight), dtype=np.int64)
    others = []
    for number, atoms in enumerate(sorted(sets, key=len), start=1):
        if not block[atoms].any() and weight[np.unique(atoms)].sum() == len(atoms):
            block[atoms] = number
        else:
            others.append(atoms)
    return block, others


def _centred_leverages(sets: list[Codes], weight: Codes, block: Codes) -> NDArray[np.float64]:
    """Of an item of each atom, in the span of the `sets` once each is centred within the blocks."""
    times = np.zeros((len(sets), len(weight)), dtype=np.uint16)
    sizes = np.maximum(np.bincount(block, weight), 1)
    means = np.zeros((len(sets), len(sizes)))
    for number, atoms in enumerate(sets):
        times[number] = np.bincount(atoms, minlength=len(weight)) // weight
        means[number, 1:] = (np.bincount(block[atoms], minlength=len(sizes)) / sizes)[1:]
    step = _ENTRIES_AT_ONCE // max(len(sets), 1)
    stretches = [slice(start, start + step) for start in range(0, len(weight), step)]
    gram = np.zeros((len(sets), len(sets)))
    for stretch in stretches:
        centred = times[:, stretch] - means[:, block[stretch]]
        gram += (centred * weight[stretch]) @ centred.T
    variances, directions = np.linalg.eigh(gram)
    spans = variances > 1e-10 * variances.max(initial=1)
    basis = (directions[:, spans] / np.sqrt(variances[spans])).T
    projected = (basis @ (times[:, stretch] - means[:, block[stretch]]) for stretch in stretches)
    return np.concatenate([(rows**2).sum(axis=0) for rows in projected])


def _most_of_nine(leverage: NDArray[np.float64], weight: Codes, block: Codes) -> float:
    """The largest such sum over nine items. No block gives more than the leverages of all its items."""
    counts = np.arange(FEWEST_ITEMS)
    most = np.zeros(FEWEST_ITEMS)  # for each count of items, from the blocks so far
    for atoms in members(factorize(block)[1]):
        first = atoms[np.argsort(-leverage[atoms])[:FEWEST_ITEMS]]
        largest = np.append(
            leverage[first].repeat(np.minimum(weight[first], FEWEST_ITEMS)), np.zeros(len(counts))
        )
        kept = 1 - counts / weight[atoms].sum() if block[atoms[0]] else 1
        gives = np.minimum(np.append(0, np.cumsum(largest))[counts] / kept, leverage[atoms] @ weight[atoms])
        most = np.array([(most[count::-1] + gives[: count + 1]).max() for count in counts])
    return float(most[-1])
