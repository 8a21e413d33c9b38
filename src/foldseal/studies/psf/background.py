"""A smooth background: levels in a grid of cells, kriged so that they reach across blanked tiles."""

from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from foldseal.studies.psf.geometry import Flags, Floats, Index

CELLS = 24
"""Along each side of the image."""

_REACHES = (0.06, 0.15, 0.4)
"""As shares of the image's longer side."""
_SIGNALS = (0.0, 0.1, 1.0, 10.0, 100.0, 1e4)
"""The variance of the smooth part, over that of a whole cell's level."""


def drawn(levels: Floats, shape: tuple[int, ...]) -> Floats:
    """At each pixel, bilinearly between the middles of the cells."""
    down, across = (_blend(length) for length in shape)
    return np.asarray(down @ levels @ across.T)


def first_levels(image: Floats, is_sky: Flags) -> Floats:
    """Before there is a model of the stars. The pixels that are sky may still hold some of their light."""
    levels = np.full((CELLS, CELLS), np.median(image[is_sky]))
    for _ in range(2):
        residual = image - drawn(levels, image.shape)
        scatter = max(-np.quantile(residual[is_sky], 0.1587), 1e-60)
        levels = fitted_levels(image, is_sky / np.maximum(residual / scatter / 2, 1) ** 4)
    return levels


def fitted_levels(sky: Floats, weight: Floats) -> Floats:
    """From an image without its stars, and each pixel's weight. The likelihood chooses the smoothness."""
    cell = _cells(sky.shape).ravel()
    totals, sums = (np.bincount(cell, own.ravel(), CELLS**2) for own in (weight, weight * sky))
    is_seen = totals > 0.05 * (usual := np.median(totals[totals > 0]))
    mean = sums.sum() / totals.sum()
    levels, noise = sums[is_seen] / totals[is_seen] - mean, usual / totals[is_seen]
    middles = (
        (np.indices((CELLS, CELLS)).reshape(2, -1).T + 0.5) / CELLS * np.array(sky.shape) / max(sky.shape)
    )
    distance = cdist(middles, middles[is_seen])

    best, found = np.inf, np.zeros(CELLS**2)
    for reach, signal in product(_REACHES, _SIGNALS):
        covariance = signal * (1 + distance / reach) * np.exp(-distance / reach)
        factor = cho_factor(covariance[is_seen] + np.diag(noise))
        pulls = cho_solve(factor, levels)
        cost = len(levels) * np.log(max(levels @ pulls, 1e-300)) + 2 * np.log(factor[0].diagonal()).sum()
        if cost < best:
            best, found = cost, covariance @ pulls
    return np.asarray(mean + found).reshape(CELLS, CELLS)


def _cells(shape: tuple[int, ...]) -> Index:
    down, across = (np.arange(length) * CELLS // length for length in shape)
    return np.asarray(down[:, None] * CELLS + across)


def _blend(length: int) -> Floats:
    """(pixels, cells). Beyond the outer cells' middles it goes on straight."""
    place = (np.arange(length) + 0.5) * CELLS / length - 0.5
    low = np.floor(place).clip(0, CELLS - 2).astype(np.int64)
    blend = np.zeros((length, CELLS))
    blend[np.arange(length), low], blend[np.arange(length), low + 1] = 1 - (place - low), place - low
    return blend
