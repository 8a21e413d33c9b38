"""Medians, which no sums can stand for."""

import math
from dataclasses import dataclass

import numpy as np

from foldseal.errors import InputError
from foldseal.format.comparisons import Intervals
from foldseal.integer_codes import Codes, members, representatives
from foldseal.statistics.bootstrap import weights_in_batches
from foldseal.statistics.scores import Floats, Scored


@dataclass(frozen=True)
class Median:
    values: Floats
    rows: Codes
    """For each value, the scored row that says which component and fit it belongs to."""

    @property
    def value(self) -> float:
        return float(np.median(self.values))

    def of_fits(self, fit: Codes) -> tuple[Floats, Floats]:
        """The median of each fit by itself, and its count of values."""
        fits = members(fit[self.rows])
        return np.array([np.median(self.values[own]) for own in fits]), np.array(list(map(len, fits)), float)

    def resampled(self, group: Codes, intervals: Intervals) -> Floats:
        """For each draw, the median with each value repeated as often as the `group` of its row was drawn.

        The sorted values are cut into blocks. A draw finds its middle's block, and then looks only there.
        """
        order = np.argsort(self.values, kind="stable")
        groups = int(group.max()) + 1
        values, group = self.values[order], group[self.rows][order]
        width = math.isqrt(len(values))
        blocks = math.ceil(len(values) / width)
        counts = np.bincount(group * blocks + np.arange(len(values)) // width, minlength=groups * blocks)
        up_to_block = np.cumsum(counts.reshape(groups, blocks), axis=1, dtype=np.float64)
        padded = np.resize(group, blocks * width).reshape(blocks, width)  # no middle lies in the padding

        medians = []
        for weights in weights_in_batches(groups, intervals, blocks):
            below = weights @ up_to_block
            draw = np.arange(len(weights))
            half = below[:, -1:] / 2
            middles = []
            for precedes in (np.less, np.less_equal):
                block = precedes(below, half).sum(axis=1)
                before = np.where(block > 0, below[draw, block - 1], 0)
                within = before[:, None] + np.cumsum(weights[draw[:, None], padded[block]], axis=1)
                middles.append(values[block * width + precedes(within, half).sum(axis=1)])
            medians.append((middles[0] + middles[1]) / 2)
        return np.concatenate(medians)


def median(rows: Scored) -> Median:
    """Of the rows of all seeds and repeats. Averaging an item's first would pull the median to the mean."""
    return Median(rows.values, np.arange(len(rows.values)))


def median_log_ratio(ours: Scored, theirs: Scored) -> Median:
    """Each row against that of the same item, repeat and seed. A baseline's stands against every seed's."""
    seeds = int(theirs.layout.seed.max()) + 1
    wanted, offered = (side.layout.reading * seeds + side.layout.seed % seeds for side in (ours, theirs))
    return median(
        ours._replace(values=log_ratio(ours.values, theirs.values[representatives(offered)[wanted]]))
    )


def log_ratio(ours: Floats, theirs: Floats) -> Floats:
    """0 counts as the least there can be, which a median can bear."""
    if np.any(ours < 0) or np.any(theirs < 0):
        raise InputError("A median_log_ratio needs scores that are not negative. Use a difference.")
    least = np.finfo(np.float64).tiny
    return np.asarray(np.log(np.maximum(ours, least)) - np.log(np.maximum(theirs, least)))
