"""Units in the order of time, for a forward split.

A *step* is a time at which some unit begins. Steps are numbered from 0, and gaps and windows count them.
"""

import math
from typing import NamedTuple

import numpy as np

from foldseal.format.job_settings import Walk
from foldseal.integer_codes import Array, Codes, factorize, members

FIRST_STEP, LAST_STEP = "first_step", "last_step"
"""The columns of the fold table that hold a `Timeline`."""

_BLOCKS = 10
"""More would give narrower intervals, but neighbouring blocks of a slow series would then be alike."""


class Timeline(NamedTuple):
    first: Codes
    """For each unit, the step at which it begins."""
    last: Codes
    """The latest step that is not after its end."""

    @classmethod
    def of(cls, unit: Codes, times: Array) -> "Timeline":
        """From the unit and the time of each item."""
        begins, ends = (np.full(unit.max() + 1, bound) for bound in (np.inf, -np.inf))
        np.minimum.at(begins, unit, times)
        np.maximum.at(ends, unit, times)
        steps, first = np.unique(begins, return_inverse=True)
        return cls(first, np.searchsorted(steps, ends, side="right") - 1)

    @property
    def steps(self) -> int:
        return int(self.first.max()) + 1

    def before(self, start: int, walk: Walk) -> Array:
        """For each unit, whether a model that is to predict from the step `start` on may train on it."""
        end = start - walk.gap
        earliest = -math.inf if walk.window is None else end - walk.window
        return np.asarray((self.last < end) & (self.first >= earliest))

    def blocks(self, fold: Array, folds: int) -> Codes:
        """For each unit, its run of neighbouring steps. Intervals resample those, since errors persist.

        The `folds` of development share `_BLOCKS` runs, and a reserve has as many of its own.
        """
        block = np.zeros(len(fold), dtype=np.int64)
        numbers, place = factorize(np.nan_to_num(fold.astype(np.float64), nan=-1))
        for number, units in zip(numbers, members(place), strict=True):
            count = _BLOCKS if number == folds else math.ceil(_BLOCKS / folds)
            offset = self.first[units] - self.first[units].min()
            block[units] = place[units] * _BLOCKS + offset * count // (offset.max() + 1)
        return block
