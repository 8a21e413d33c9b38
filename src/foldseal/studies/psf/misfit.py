"""How far the pixels really scatter about the model, and which of them are outliers.

With n for its admitted noise and l for the stars' light in it, a pixel's variance is
(factor·n)² + shot·n·l + (floor·l)². The middle term stands for photon noise that the admitted noise lacks.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from foldseal.studies.psf.geometry import Floats

OUTLYING = 3.0
"""Standard deviations. Beyond them, a pixel's weight falls with the square of its residual."""

_DEGREES = 1
_NORMAL_SCALE = 0.612
"""The scale at which Student's distribution of one degree, Cauchy's, best fits a standard normal one."""

_FLOORS = (1e-5, 0.2)

_MOST_PIXELS = 20_000
_BRIGHT = 0.1
"""The share of the pixels with the most light, of which as many are taken as of all the others."""


class Misfit(NamedTuple):
    factor: float
    floor: float
    shot: float

    def variance(self, noise: Floats, light: Floats) -> Floats:
        return np.asarray(
            (self.factor * noise) ** 2 + self.shot * noise * np.abs(light) + (self.floor * light) ** 2
        )

    @classmethod
    def of(cls, residual: Floats, noise: Floats, light: Floats, floor: float | None) -> "Misfit":
        """By Student's likelihood, so that outliers hardly count. A `floor` that is given stays as it is."""
        signal = np.abs(light) / noise
        is_bright = signal >= np.quantile(signal, 1 - _BRIGHT)
        some = np.concatenate(
            [own[:: len(own) // _MOST_PIXELS + 1] for own in map(np.flatnonzero, (is_bright, ~is_bright))]
        )
        squares, signal = (residual[some] / noise[some] / _NORMAL_SCALE) ** 2, signal[some]

        def misfit(logs: Floats) -> "Misfit":
            factor, fitted_floor, shot = np.exp(logs).tolist()
            return cls(factor, fitted_floor if floor is None else floor, shot)

        def cost(logs: Floats) -> float:
            variance = misfit(logs).variance(np.ones(1), signal)
            return float(np.mean(np.log(variance) + (_DEGREES + 1) * np.log1p(squares / variance / _DEGREES)))

        return misfit(minimize(cost, np.log([2, 0.02, 0.1]), bounds=[(0, 12), np.log(_FLOORS), (-12, 6)]).x)


def robust_weight(residual: Floats, variance: Floats) -> Floats:
    return np.asarray(1 / np.maximum(variance, (residual / OUTLYING) ** 2))
