"""Medians over items, which no sums can stand for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldseal.coding import Codes, factorize, members
from foldseal.errors import InputError
from foldseal.statistics.bootstrap import weights_in_batches
from foldseal.statistics.estimates import Intervals
from foldseal.statistics.scores import Floats, Scored


@dataclass(frozen=True)
class Median:
    """Of each item's mean over its seeds and repeats or, with `over`, of log(that mean / the other's)."""

    rows: Scored
    over: Scored | None = None

    @cached_property
    def of_items(self) -> Floats:
        ours = _means(self.rows, self.rows.layout.item)
        return ours if self.over is None else _log_ratio(ours, _means(self.over, self.over.layout.item))

    @property
    def value(self) -> float:
        return float(np.median(self.of_items))

    def of_fits(self) -> tuple[Floats, Floats]:
        """The median of each fit by itself, and its count of items."""
        fits = _by_fit(self.rows)
        if self.over is not None:
            others = _by_fit(self.over)
            # A baseline has no seeds, and so stands against each of an arm's.
            others *= len(fits) // len(others)
            fits = [_log_ratio(ours, theirs) for ours, theirs in zip(fits, others, strict=True)]
        return np.array(list(map(np.median, fits))), np.array(list(map(len, fits)), dtype=np.float64)

    def resampled(self, group: Codes, intervals: Intervals) -> Floats:
        """For each draw, the median with each item repeated as often as the `group` of its rows was drawn.

        The sorted items are cut into blocks. A draw finds its middle's block, and then looks only there.
        """
        order, groups = np.argsort(self.of_items, kind="stable"), int(group.max()) + 1
        values, group = self.of_items[order], group[self.rows.layout.row_of_item][order]
        width = math.isqrt(len(values))
        blocks = math.ceil(len(values) / width)
        counts = np.bincount(group * blocks + np.arange(len(values)) // width, minlength=groups * blocks)
        up_to_block = np.cumsum(counts.reshape(groups, blocks), axis=1, dtype=np.float64)
        padded = np.resize(group, blocks * width).reshape(blocks, width)  # no middle lies in the padding

        medians = []
        for weights in weights_in_batches(groups, intervals, blocks):
            below, draw = weights @ up_to_block, np.arange(len(weights))
            half, middles = below[:, -1:] / 2, []
            for precedes in (np.less, np.less_equal):
                block = precedes(below, half).sum(axis=1)
                before = np.where(block > 0, below[draw, block - 1], 0)
                within = before[:, None] + np.cumsum(weights[draw[:, None], padded[block]], axis=1)
                middles.append(values[block * width + precedes(within, half).sum(axis=1)])
            medians.append((middles[0] + middles[1]) / 2)
        return np.concatenate(medians)


def median(rows: Scored) -> Median:
    return Median(rows)


def _means(rows: Scored, group: Codes) -> Floats:
    weight = rows.layout.weight
    return np.asarray(np.bincount(group, weight * rows.values) / np.bincount(group, weight))


def _by_fit(rows: Scored) -> list[Floats]:
    layout = rows.layout
    pairs, pair = factorize(layout.fit * layout.items + layout.item)
    means = _means(rows, pair)
    return [means[own] for own in members(pairs // layout.items)]


def _log_ratio(ours: Floats, theirs: Floats) -> Floats:
    """0 counts as the least there can be, which a median can bear."""
    if np.any(ours < 0) or np.any(theirs < 0):
        raise InputError("A median_log_ratio needs scores that are not negative. Use a difference.")
    least = np.finfo(np.float64).tiny
    return np.asarray(np.log(np.maximum(ours, least)) - np.log(np.maximum(theirs, least)))
