"""From the distance behind a surface to the density that renders it, at any scale."""

import math
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid, trapezoid
from torch import Tensor

from foldseal.studies.scene.box import Box
from foldseal.studies.scene.renderer import SAMPLES

_OPEN = 15
"""How far, at the least, the logit falls from a surface to open space. Less would leave a fog."""


class Shell(NamedTuple):
    """How a surface lies in a grid. Both are in metres."""

    truncation: float
    """To each side of it, the distance to it is kept this far."""
    softness: float
    """How far a ray gets in, on average. A harder surface would snap to the renderer's samples."""

    @classmethod
    def of(cls, box: Box, grid: tuple[int, ...]) -> "Shell":
        sides = box.high - box.low
        cell = float(np.mean(sides[::-1] / grid))
        softness = max(cell, float(sides.max()) / SAMPLES) / 2
        return cls(max(2.5 * cell, 3 * softness), softness)

    def density(self, behind: Tensor) -> Tensor:
        """The logit that stops a ray on the surface, on average. `behind` is in truncations.

        A density that rises by k with each metre lets a ray in by about √(π/2k), so the rise starts in front.
        """
        rise = max(math.pi / 2 / self.softness**2, _OPEN / self.truncation)
        return rise * (behind * self.truncation + self._mean_stop(rise))

    def _mean_stop(self, rise: float) -> float:
        """In metres beyond the place where the logit passes 0."""
        along = self.softness * np.linspace(-10, 10, 401)
        passing = np.exp(-cumulative_trapezoid(np.logaddexp(0, rise * along), along, initial=0))
        return float(along[0] + trapezoid(passing, along))
