"""How much too narrow a percentile interval is when it rests on few components."""

import math
from functools import cache
from statistics import NormalDist


@cache
def stretch(components: int, level: float) -> float:
    """√(n / (n − 1)) · t / z, at the quantile (1 + level)/2 and n − 1 degrees of freedom.

    The bootstrap's variance divides by n, and its quantiles are those of a normal where Student's are due.
    """
    from scipy.special import stdtr

    quantile, low, high = (1 + level) / 2, 0.0, 1e9
    # By bisection: SciPy's own inverse has changed between releases by more than `verify` allows.
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if stdtr(components - 1, middle) < quantile else (low, middle)
    return math.sqrt(components / (components - 1)) * high / NormalDist().inv_cdf(quantile)
