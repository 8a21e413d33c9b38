"""How much an image scatters where it is quietest, which a stated noise must bear out.

It looks at all the tiles, so it may refuse a noise, but must never correct one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter

from foldseal.studies.psf.geometry import Flags, Floats, Index, centres

MOST_RATIO = 4.0
"""Faint stars make an honest image scatter more than its noise, and resampling makes it scatter less."""

_SIDE = 8
_MOST_PATCHES = 4096
_FEWEST_PATCHES = 4
_CLEARANCE = 4
"""Pixels from a star's centre."""


@dataclass(frozen=True)
class Scatter:
    rows: Index
    columns: Index
    """Together they index the quiet patches, as (patches, side / 2, side)."""
    fine: Floats
    """Each patch's, from second differences. Smooth light hardly raises it, but resampling lowers it."""
    coarse: Floats
    """Each patch's standard deviation, for which the opposite holds."""

    def typical(self, noise: Floats) -> float:
        return float(np.nanmedian(noise[self.rows, self.columns]))

    def over(self, noise: Floats) -> float:
        """The scatter in units of `noise`: of the values between the two measures, the nearest to 1."""
        stated = np.nanmedian(noise[self.rows, self.columns], axis=(1, 2))
        return float(np.median([np.median(self.fine / stated), 1, np.median(self.coarse / stated)]))


def measure(image: Floats, valid: Flags, positions: Floats) -> Scatter | None:
    """Between the stars. Where they leave no room, the scatter can show only that a noise is too large."""
    on_image = np.all((positions >= 0) & (positions <= np.array(image.shape[::-1]) - 1), axis=1)
    starred = np.zeros(image.shape, dtype=bool)
    starred[tuple(centres(positions[on_image]).T[::-1])] = True
    if clear := _quietest(image, valid & ~maximum_filter(starred, 2 * _CLEARANCE + 1)):
        return clear
    crowded = _quietest(image, valid)
    return replace(crowded, fine=np.zeros_like(crowded.fine)) if crowded else None


def _quietest(image: Floats, valid: Flags) -> Scatter | None:
    """A quarter of the patches. None if too few have enough valid pixels that differ."""
    down, across = (length // _SIDE for length in image.shape)
    if down * across < _FEWEST_PATCHES:
        return None
    some = np.unique(np.linspace(0, down * across, _MOST_PATCHES, endpoint=False).astype(np.int64))
    rows = (some // across * _SIDE)[:, None, None] + np.arange(_SIDE)[:, None]
    columns = (some % across * _SIDE)[:, None, None] + np.arange(_SIDE)
    patches = np.ma.masked_array(image[rows, columns], ~valid[rows, columns])
    # The even rows choose and the odd rows measure, or the choice would favour low draws of the noise.
    choosing = patches[:, ::2].reshape(len(some), -1)
    measuring = patches[:, 1::2]
    curvature = (measuring[..., :-2] - 2 * measuring[..., 1:-1] + measuring[..., 2:]).reshape(len(some), -1)
    loudness = choosing.std(axis=1).filled(0)
    usable = np.flatnonzero((curvature.count(axis=1) >= _SIDE) & (loudness > 0))
    if len(usable) < _FEWEST_PATCHES:
        return None
    quiet = usable[np.argsort(loudness[usable], kind="stable")[: max(len(usable) // 4, _FEWEST_PATCHES)]]
    fine = np.sqrt((curvature[quiet] ** 2).mean(axis=1).filled(0) / 6)
    coarse = measuring[quiet].reshape(len(quiet), -1).std(axis=1, ddof=1).filled(0)
    return Scatter(rows[quiet, 1::2], columns[quiet], fine, coarse)
