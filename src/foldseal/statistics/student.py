"""Quantiles of the normal distribution and of Student's, for two-sided intervals."""

import math
from functools import cache
from statistics import NormalDist


def normal(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


@cache
def student(degrees: int, level: float) -> float:
    from scipy.special import stdtr

    quantile, low, high = (1 + level) / 2, 0.0, 1e9
    # By bisection: SciPy's own inverse has changed between releases by more than `verify` allows.
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if stdtr(degrees, middle) < quantile else (low, middle)
    return high


def stretch(components: int, level: float) -> float:
    """How much too narrow a percentile interval is when it rests on few components: √(n / (n − 1)) · t / z.

    The bootstrap's variance divides by n, and its quantiles are those of a normal where Student's are due.
    """
    return math.sqrt(components / (components - 1)) * student(components - 1, level) / normal(level)
