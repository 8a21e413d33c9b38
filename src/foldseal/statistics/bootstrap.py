"""The percentile bootstrap over units, on a random stream that is specified here and cannot drift."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foldseal.files import Json
from foldseal.statistics.estimates import Intervals

Floats = NDArray[np.float64]

Finish = Callable[[Floats], Floats]
"""(..., sums) to (...)"""

_FIGURES = 64
"""Resampled at a time."""

_BATCH = 1 << 20
"""Indices drawn at a time, which bounds the memory."""


def splitmix64(seed: int, start: int, stop: int) -> NDArray[np.uint64]:
    """Outputs `start` to `stop` of SplitMix64 (Steele, Lea and Flood, 2014), each from its counter alone."""
    z = np.arange(start + 1, stop + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> 31))


@lru_cache(maxsize=1)
def multiplicities(seed: int, units: int, start: int, stop: int) -> Floats:
    """How often each of the draws `start` to `stop` picks each unit: (draws, units).

    Pick j of draw d takes output d·units + j of the stream, x, and chooses unit ⌊⌊x / 2³²⌋·units / 2³²⌋.
    """
    picks = ((splitmix64(seed, start * units, stop * units) >> 32) * np.uint64(units)) >> 32
    cells = picks.astype(np.int64).reshape(-1, units) + units * np.arange(stop - start)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(-1, units).astype(np.float64)


def weights_in_batches(units: int, intervals: Intervals, width: int = 0) -> Iterator[Floats]:
    """The multiplicities of all the draws. A batch leaves room for `width` values for each of its draws."""
    step = max(1, _BATCH // max(units, width))
    for start in range(0, intervals.draws, step):
        yield multiplicities(intervals.seed, units, start, min(start + step, intervals.draws))


@dataclass
class Bootstrap:
    """Intervals for functions of sums over units. It waits for `run`, since figures can share their draws."""

    intervals: Intervals
    _waiting: dict[int, list[tuple[Json, Floats, Finish, float]]] = field(default_factory=dict)

    def add(self, figure: Json, totals: Floats, finish: Finish, level: float | None = None) -> None:
        """`totals` is (units, sums). `run` will set `low` and `high` in `figure`."""
        self._waiting.setdefault(len(totals), []).append(
            (figure, totals, finish, level or self.intervals.level)
        )

    def run(self) -> None:
        for units, waiting in self._waiting.items():
            for start in range(0, len(waiting), _FIGURES):
                some = waiting[start : start + _FIGURES]
                joined = np.hstack([totals for _, totals, *_ in some])
                sums = np.vstack([weights @ joined for weights in weights_in_batches(units, self.intervals)])
                ends = np.cumsum([totals.shape[1] for _, totals, *_ in some])[:-1]
                for (figure, _, finish, level), own in zip(some, np.hsplit(sums, ends), strict=True):
                    with np.errstate(divide="ignore", invalid="ignore"):
                        replicates = finish(own)
                    # A draw can lack what a figure needs, such as a second class.
                    if len(defined := replicates[np.isfinite(replicates)]) > len(replicates) / 2:
                        figure["low"], figure["high"] = percentile_interval(defined, level)
        self._waiting.clear()


def percentile_interval(replicates: Floats, level: float) -> tuple[float, float]:
    """The quantiles (1 ± level)/2, interpolated linearly between the order statistics."""
    ends = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.interp(ends, np.linspace(0, 1, len(replicates)), np.sort(replicates))
    return float(low), float(high)


def resampled_medians(values: Floats, component: NDArray[np.intp], intervals: Intervals) -> Floats:
    """For each draw, the median of the values with each repeated as often as its component was drawn."""
    order = np.argsort(values, kind="stable")
    values, component, medians = values[order], component[order], []
    for weights in weights_in_batches(int(component.max()) + 1, intervals, len(values)):
        below = np.cumsum(weights[:, component], axis=1)
        half = below[:, -1:] / 2
        medians.append((values[(below < half).sum(axis=1)] + values[(below <= half).sum(axis=1)]) / 2)
    return np.concatenate(medians)
