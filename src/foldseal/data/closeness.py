"""How close two rows are, and how many pairs of rows chance alone would bring that close."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from foldseal.data.dataset import Array
from foldseal.integer_codes import Codes

TOLERANCE = 0.05
"""The largest gap between two cells that are alike, as a share of their column's spread."""

MANY_COLUMNS = 8
"""With this many, two rows are alike even if one cell is not."""

_FAR = 0.5
"""A gap beyond this says little about how rows lie at close range."""


@dataclass(frozen=True)
class Column:
    values: Array
    """Numbers, or the codes of categories. A missing number is one far below the others."""
    spread: float
    """What gaps are measured in. Any two categories are one spread or more apart."""
    sample: Array
    """Some of the values, sorted."""

    @classmethod
    def of(cls, values: Array, sampled: Codes) -> "Column":
        if values.dtype.kind in "OSUT":
            # Arrow numbers a million words several times faster than a dictionary does.
            codes = pa.chunked_array(pa.array(values)).dictionary_encode().combine_chunks().indices
            values = codes.to_numpy().astype(float)
            return cls(values, 1.0, np.sort(values[sampled]))
        values = values.astype(float, copy=False)
        finite = np.isfinite(values)
        some = values[sampled]
        some = some[np.isfinite(some)]
        spread = _spread(some) or 1.0
        if not finite.all():
            values = np.where(finite, values, values.min(where=finite, initial=0) - 10 * spread)
        return cls(values, spread, np.sort(values[sampled]))

    def gaps(self, ones: Codes, others: Codes) -> Array:
        return np.asarray(np.abs(self.values[ones] - self.values[others]) / self.spread)

    def share_within(self, rows: Codes, gaps: Array) -> Array:
        """For each of `rows`, the share of all values that lie within its gap of its own."""
        centre, radius = self.values[rows], gaps * self.spread * (1 + 1e-6)
        inside = np.searchsorted(self.sample, centre + radius, "right")
        inside -= np.searchsorted(self.sample, centre - radius, "left")
        return np.asarray(np.maximum(inside, 2) / len(self.sample))


def _spread(values: Array) -> float:
    """The interquartile range. Where most values are about one, such as 0, the range of the middle 98%."""
    if not len(values):
        return 0.0
    lowest, low, high, highest = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    return float(high - low if high - low > (highest - lowest) / 1000 else highest - lowest or np.ptp(values))


@dataclass(frozen=True)
class Crowding:
    """Chance puts `pairs * (distance / radius) ** dimension` pairs of rows within a distance.

    The distance of two rows is the largest gap of their cells. The law is fitted to pairs that are close but
    not alike, so copies play no part in it, and columns that repeat one another count only once.
    """

    pairs: float
    radius: float
    dimension: float
    partly_alike: float
    """The pairs that are alike but for a few cells, though more than one."""

    @classmethod
    def of(cls, columns: Sequence[Column], unit: Codes, sampled: Codes) -> "Crowding":
        distance = np.zeros((len(sampled), len(sampled)))
        unlike = np.zeros(distance.shape, dtype=np.int32)
        for column in columns:
            gaps = column.gaps(sampled[:, None], sampled)
            np.maximum(distance, gaps, out=distance)
            unlike += gaps > TOLERANCE
        apart = np.triu(unit[sampled, None] != unit[sampled])
        scale = len(unit) * (len(unit) - 1) / (len(sampled) * (len(sampled) - 1))
        seen = int(np.sum(apart & (unlike > 1) & (unlike <= max(3, len(columns) // 4))))
        # Scaled up to a long table, a stray pair or two in the sample would pass for a crowd.
        partly = scale * seen if seen > 2 else seen
        close = np.sort(distance[apart & (distance > TOLERANCE) & (distance < _FAR)])
        if len(close) < 5:
            return cls(0.0, _FAR, 1.0, partly)
        radius = max(4 * TOLERANCE, close[200]) if len(close) > 200 else _FAR
        close = close[close <= radius]
        dimension = _least_dimension(close / radius, TOLERANCE / radius)
        return cls(scale * len(close) / (1 - (TOLERANCE / radius) ** dimension), radius, dimension, partly)

    def within(self, distance: Array) -> Array:
        return np.asarray(self.pairs * (distance / self.radius) ** self.dimension)

    def reach(self, pairs: float) -> float:
        """The distance that holds this many pairs, or the tolerance if that is less."""
        if not self.pairs:
            return TOLERANCE
        return float(min(TOLERANCE, self.radius * (pairs / self.pairs) ** (1 / self.dimension)))


def _least_dimension(distances: Array, lowest: float) -> float:
    """The least exponent that is about as likely as any, for a power law between `lowest` and 1."""
    dimensions = np.geomspace(1, 50, 200)
    likelihood = len(distances) * np.log(dimensions / (1 - lowest**dimensions))
    likelihood += dimensions * np.log(distances).sum()
    return float(dimensions[np.argmax(likelihood >= likelihood.max() - 2)])
