"""The Wilson score interval for a proportion."""

from math import sqrt

from foldseal.statistics.student import normal


def wilson_interval(successes: int, trials: int, level: float = 0.95) -> tuple[float, float]:
    """(k + z²/2 ± z·√(k(n − k)/n + z²/4)) / (n + z²), for k successes in n independent trials."""
    z = normal(level)
    centre = successes + z * z / 2
    reach = z * sqrt(successes * (trials - successes) / trials + z * z / 4)
    low = 0.0 if successes == 0 else (centre - reach) / (trials + z * z)
    high = 1.0 if successes == trials else (centre + reach) / (trials + z * z)
    return low, high
