"""Resampling with replacement, on a random stream that is specified here and cannot drift."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foldseal.format.comparisons import Intervals

Floats = NDArray[np.float64]

_BATCH = 1 << 17
"""Indices drawn at a time, which bounds the memory, and keeps them in the processor's cache."""


def splitmix64(seed: int, start: int, stop: int) -> NDArray[np.uint64]:
    """Outputs `start` to `stop` of SplitMix64 (Steele, Lea and Flood, 2014), each from its counter alone."""
    z = np.arange(start + 1, stop + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> 31))


@lru_cache(maxsize=256)
def multiplicities(seed: int, units: int, start: int, stop: int) -> NDArray[np.uint8]:
    """How often each of the draws `start` to `stop` picks each unit: (draws, units).

    Pick j of draw d takes output d·units + j of the stream, x, and chooses unit ⌊⌊x / 2³²⌋·units / 2³²⌋.
    """
    picks = ((splitmix64(seed, start * units, stop * units) >> 32) * np.uint64(units)) >> 32
    cells = picks.astype(np.int64).reshape(-1, units) + units * np.arange(stop - start)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(-1, units).astype(np.uint8)


def weights_in_batches(units: int, intervals: Intervals, width: int = 0) -> Iterator[Floats]:
    """The multiplicities of all the draws. A batch leaves room for `width` values for each of its draws."""
    step = max(1, _BATCH // max(units, width))
    for start in range(0, intervals.draws, step):
        yield multiplicities(intervals.seed, units, start, min(start + step, intervals.draws)).astype(
            np.float64
        )


def resampled_sums(totals: Floats, intervals: Intervals) -> Floats:
    """From (units, sums) to (draws, sums)."""
    return np.vstack([weights @ totals for weights in weights_in_batches(len(totals), intervals)])


def percentile_interval(replicates: Floats, level: float) -> tuple[float, float]:
    """The quantiles (1 ± level)/2, interpolated linearly between the order statistics."""
    ends = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.interp(ends, np.linspace(0, 1, len(replicates)), np.sort(replicates))
    return float(low), float(high)
