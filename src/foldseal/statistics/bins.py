"""One arm's rows, sorted by what was predicted for them, and cut into bins of ten items or more."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.summary import Bin
from foldseal.integer_codes import Array, Codes, factorize, members
from foldseal.statistics.estimates import CALIBRATION, CONFUSION, RANKING, Binning, Estimate
from foldseal.statistics.scores import Floats, Scores

_MOST_SLICES = 60
_MOST_SLICES_OF_ALL_CLASSES = 600
_MOST_MEANS = 20


class Slice(NamedTuple):
    """A bin, with the item of each of its rows. Seeds and repeats can put one item there several times."""

    of: str | None
    items: Codes
    weight: float
    sums: dict[str, float]

    @property
    def bin(self) -> Bin:
        distinct = np.count_nonzero(np.diff(np.sort(self.items), prepend=-1))  # much faster than np.unique
        return Bin(self.of, int(distinct), self.weight, self.sums)


def slices(binning: Binning, scores: Scores) -> list[Slice]:
    """The finest bins, class by class and in rising order. Rows that tie stay together.

    Raises:
        InputError: A sample weight is not positive.
    """
    counted = Estimate(binning.name, binning.column, sample_weight=binning.sample_weight)
    rows = scores.items(counted).scored(counted)
    index, weight = rows.layout.index, rows.weight
    if not len(index):
        return []
    item = scores.item[index]
    given = [column[index] for column in scores.given(binning.given)]
    terms = _terms(binning, rows.values, given)
    least = FEWEST_ITEMS * int(np.bincount(rows.layout.item).max())

    def name_at(place: int, row: int) -> str:
        return str(scores.rows[binning.given[place]][index[row]])

    found = []
    classes = members(factorize(given[0])[1]) if binning.of_classes else [np.arange(len(index))]
    most = max(min(_MOST_SLICES, _MOST_SLICES_OF_ALL_CLASSES // len(classes)), 2)
    for own in classes:
        of = name_at(0, own[0]) if binning.of_classes else None
        if binning.rule == CALIBRATION and np.all(given[1] == given[1][0]):
            of = name_at(1, 0)
        if binning.rule == CONFUSION:
            taken_for = (own[some] for some in members(factorize(given[1][own])[1]))
            sums = {name_at(1, some[0]): float(weight[some].sum()) for some in taken_for}
            found.append(Slice(of, item[own], float(weight[own].sum()), sums))
            continue
        order = own[np.argsort(rows.values[own], kind="stable")]
        for some in np.split(order, list(_cuts(rows.values[order], most, least))):
            sums = {name: float((weight[some] * term[some]).sum()) for name, term in terms.items()}
            found.append(Slice(of, item[some], float(weight[some].sum()), sums))
    return found


def coarsenings(binning: Binning, by_arm: Mapping[str, Sequence[Slice]]) -> Iterator[dict[str, list[Slice]]]:
    """The bins that the summary has, and then ever wider ones, for a private bundle that cannot have those.

    The arms' cuts are staggered. Two similar arms that were cut alike would differ in only a few items.
    """
    if binning.of_classes:
        yield {arm: list(own) for arm, own in by_arm.items()}
        return
    finest = max(map(len, by_arm.values()))
    items = max(sum(piece.weight for piece in own) for own in by_arm.values())
    count = min(_MOST_MEANS, max(math.sqrt(items) / 2, 2))
    width = max(round(finest / count), 1)
    while True:
        yield {
            arm: _widened(own, width, (place + 0.5) / len(by_arm) - 0.5)
            for place, (arm, own) in enumerate(by_arm.items())
        }
        if width > finest:
            return
        width = math.ceil(1.25 * width)


def as_bins(by_arm: Mapping[str, Sequence[Slice]]) -> dict[str, list[Bin]]:
    return {arm: [piece.bin for piece in own] for arm, own in by_arm.items()}


def implied_figure(binning: Binning, bins: Sequence[Bin]) -> float:
    """What these bins make of `binning.figure`."""
    weight = sum(own.weight for own in bins)
    if binning.rule == CONFUSION:
        return sum(own.sums.get(str(own.of), 0) for own in bins) / weight
    return math.sqrt(max(sum(own.sums["squared_error"] for own in bins), 0) / weight)


def sums_of(binning: Binning) -> set[str]:
    """The names of a bin's sums. Those of a confusion matrix are the predicted classes instead."""
    return set(_terms(binning, np.zeros(0), [np.zeros(0)] * len(binning.given)))


def _terms(binning: Binning, values: Floats, given: Sequence[Array]) -> dict[str, Array]:
    if binning.rule == CONFUSION:
        return {}
    if binning.rule == RANKING:
        return {"false_positive_rate": values}
    if binning.rule == CALIBRATION:
        return {"predicted": values, "observed": given[0] == given[1]}
    return {"predicted": values, "observed": given[0], "squared_error": (given[0] - values) ** 2}


def _cuts(ascending: Floats, most: int, least: int) -> Iterator[int]:
    size = max(least, len(ascending) // most)
    cut = 0
    while cut + size < len(ascending):
        cut = int(np.searchsorted(ascending, ascending[cut + size - 1], "right"))
        if len(ascending) - cut >= max(least, size // 2):
            yield cut


def _widened(pieces: Sequence[Slice], width: int, shift: float) -> list[Slice]:
    """About `width` neighbours become one bin. `shift` moves the cuts by that share of a bin."""
    count = max(round(len(pieces) / width), 1)
    cuts = (round((share + shift) * len(pieces) / count) for share in range(1, count))
    ends = sorted({0, *cuts, len(pieces)})
    return [_joined(pieces[start:end]) for start, end in pairwise(ends)]


def _joined(pieces: Sequence[Slice]) -> Slice:
    sums: Counter[str] = Counter()
    for piece in pieces:
        sums.update(piece.sums)
    items = np.concatenate([piece.items for piece in pieces])
    return Slice(pieces[0].of, items, sum(piece.weight for piece in pieces), dict(sums))
