"""What floating point can do to a result, and the bounds that allow for it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Offsets = NDArray[np.int64]
States = NDArray[np.uint32]
"""Unsigned, which spares a kernel the test for a negative index."""

EPS = 2.0**-52
"""Charged for each rounding. It is twice the worst case, which covers the products of errors."""

NORMAL = 2.0**-1022
"""Below this a result has underflowed, and its error is no longer relative."""

SPECK = 2.0**-1074
"""Charged for each operation that may have underflowed."""

FLOOR = 1e-290
"""Below this, accuracy is asked of a value in absolute terms."""

UNDERFLOW = 1e-305
"""Charged for all that may have underflowed in one row."""

ROUNDOFF = 1e-12
"""A distribution whose sum is this near 1 is complete."""

FAINT = 1e-280
"""Less missing mass than this is not the graph's: it stands for edges whose weights have underflowed."""


class Bounds(NamedTuple):
    lower: float
    upper: float

    def within(self, tolerance: float) -> bool:
        return self.upper - self.lower <= tolerance * self.lower


def enclose(low: Floats, high: Floats, roundings: Floats | float, specks: float) -> tuple[Floats, Floats]:
    """Bounds on non-negative results that have been through so many roundings and underflows."""
    error = (roundings + 2) * EPS
    # Twice the sum of the errors covers their products only while it is small.
    upper = np.where(error > 1, 1, high * (1 + error) + specks * SPECK)
    return np.maximum(low * (1 - error) - specks * SPECK, 0), np.minimum(upper, 1)
