"""Extremes and quantiles are single items' values, which a model that is to be published must not hold."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def rounded_outward(
    low: ArrayLike, high: ArrayLike, steps: int = 16
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each range, widened to multiples of the largest power of two that gives it at least so many `steps`."""
    low, high = np.asarray(low, dtype=np.float64), np.asarray(high, dtype=np.float64)
    width = np.where(high > low, high - low, np.nan)
    step = np.exp2(np.floor(np.log2(width / steps)))
    return (
        np.where(high > low, np.floor(low / step) * step, low),
        np.where(high > low, np.ceil(high / step) * step, high),
    )
