"""Quantiles of the normal distribution and of Student's, for two-sided intervals."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

_STEPS = np.arange(-300, 301) / 64
_NODES = np.exp(math.pi / 2 * np.sinh(_STEPS))
_WEIGHTS = _NODES * np.cosh(_STEPS)
"""Takahasi and Mori's rule for an integral from 0 to infinity, but for a constant factor."""


def normal(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


@cache
def student(degrees: int, level: float) -> float:
    """By bisection on the integral of its density, so that a reviewer need not install SciPy."""

    def beyond(start: float) -> float:
        return float(
            (np.exp(-(degrees + 1) / 2 * np.log1p((start + _NODES) ** 2 / degrees)) * _WEIGHTS).sum()
        )

    tail, low, high = (1 - level) * beyond(0), 0.0, 1e9
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if beyond(middle) > tail else (low, middle)
    return high


def stretch(components: int, level: float) -> float:
    """How much too narrow a percentile interval is when it rests on few components: √(n / (n − 1)) · t / z.

    The bootstrap's variance divides by n, and its quantiles are those of a normal where Student's are due.
    """
    return math.sqrt(components / (components - 1)) * student(components - 1, level) / normal(level)
