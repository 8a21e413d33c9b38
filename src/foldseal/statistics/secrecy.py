"""Whether totals over some sets of items can be combined into a total over too few."""

import hashlib
from itertools import product

import numpy as np

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.integer_codes import Codes, factorize, representatives
from foldseal.statistics.bootstrap import splitmix64

Sets = frozenset[int]

_MOST_SETS, _MOST_WORK = 4000, 10**9
"""Beyond these, the proof would take too long, and the totals count as unsafe."""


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

        If some atom is small, leverages decide. With P the projection onto the sets' span, a combination v
        on the items S has |v|² = v·Pv ≤ |v|² Σ P[i, i] over S. So the leverages of S add up to 1 at least.
        """
        if not sets:
            return True
        marks = np.zeros(max(int(items[-1]) for items in sets) + 1, dtype=np.uint64)
        for items, mark in zip(sets, splitmix64(0, 0, len(sets)), strict=True):
            marks[items] += mark
        covered = np.flatnonzero(marks)
        atom = factorize(marks[covered])[1]
        weight = np.bincount(atom)
        if weight.min() >= FEWEST_ITEMS:
            return True
        if len(sets) > _MOST_SETS or min(map(len, sets)) < FEWEST_ITEMS:
            return False
        layers = _layers(sets, len(marks))[:, covered[representatives(atom)]]
        if len(layers) * layers.size > _MOST_WORK:
            return False
        gram = np.zeros((len(sets) + 1, len(sets) + 1))
        for one, other in product(layers, repeat=2):
            np.add.at(gram, (one, other), weight)
        gram[-1], gram[:, -1] = 0, 0
        inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
        leverage = sum((inverse[pair] for pair in product(layers, repeat=2)), np.zeros(len(weight)))
        return bool(np.sort(leverage[atom])[1 - FEWEST_ITEMS :].sum() < 1 - 1e-6)


def _layers(sets: list[Codes], items: int) -> Codes:
    """(layers, items): the first set that each item is in, its second, and so on. −1 is none."""
    depth = np.bincount(np.concatenate(sets), minlength=items)
    layers = np.full((depth.max(), items), -1)
    for number, own in enumerate(sets):
        depth[own] -= 1
        layers[depth[own], own] = number
    return layers
