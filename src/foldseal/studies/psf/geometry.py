"""Where stamps and cores lie. A position is in pixels, and pixel (0, 0) is centred on the origin."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Floats = NDArray[np.float64]
Index = NDArray[np.int64]
Flags = NDArray[np.bool_]


def centres(positions: Floats) -> Index:
    """(stars, 2): the x and y of the pixel in the middle of each stamp."""
    return np.floor(positions + 0.5).astype(np.int64)


def offsets(positions: Floats, stamp: int) -> tuple[Floats, Floats]:
    """From each star to the pixels of its stamp: x as (stars, 1, stamp), and y as (stars, stamp, 1)."""
    along = (centres(positions) - positions)[..., None] + np.arange(stamp) - stamp // 2
    return along[:, 0, None, :], along[:, 1, :, None]


def cores(positions: Floats, stamp: int, radius: float) -> Flags:
    x, y = offsets(positions, stamp)
    return np.asarray(x**2 + y**2 <= radius**2)


def cut(image: np.ndarray, positions: Floats, stamp: int, outside: float) -> np.ndarray:
    """(stars, stamp, stamp). Each stamp must touch the image."""
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(image, stamp, constant_values=outside), (stamp, stamp)
    )
    x, y = (centres(positions) + stamp - stamp // 2).T
    return np.asarray(windows[y, x])


def overlapping(positions: Floats, stamp: int) -> Index:
    """(pairs, 2), in order: the stars whose stamps share a pixel."""
    pairs = KDTree(centres(positions)).query_pairs(stamp - 0.5, p=np.inf, output_type="ndarray")
    return np.asarray(pairs[np.lexsort(pairs.T[::-1])], dtype=np.int64)
