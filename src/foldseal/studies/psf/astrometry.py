"""How rough a catalogue is: how far its stars lie from the best smooth correction of their positions."""

import numpy as np

from foldseal.studies.psf.geometry import Flags, Floats

_CLEAR = 6.6
"""Twice the log-likelihood that a roughness must gain: a test at the level of 1%."""

_LEAST = 0.005
"""Pixels. Exact positions can seem half so rough, through the errors of the ePSF."""

_ASTRAY = 16.0
"""Twice the log-likelihood that one star's freedom must gain."""

_TRIED = np.append(0, np.geomspace(0.001, 0.8, 40))
_DEGREES = 4
_ROUNDS = 4


def correction(
    design: Floats, spreads: Floats, seen: Floats, information: Floats, roughness: float
) -> tuple[Floats, Floats]:
    """The coefficients that best give the displacements which were `seen`, and what they leave of those.

    Args:
        design: (stars, 2, coefficients), with a Gaussian prior of those `spreads`.
        information: (stars, 2, 2), on what was seen. Outliers count the less, as under Student's t.
    """
    precision = _precision(information, roughness)
    trust = np.ones(len(seen))
    for _ in range(_ROUNDS):
        weighted = (trust[:, None, None] * precision @ design).reshape(-1, len(spreads))
        normal = weighted.T @ design.reshape(weighted.shape) + np.diag(spreads**-2)
        coefficients = np.linalg.solve(normal, weighted.T @ seen.ravel())
        rest = seen - design @ coefficients
        trust = (_DEGREES + 2) / (_DEGREES + _squares(rest, precision))
    return np.asarray(coefficients, dtype=np.float64), rest


def roughness_of(design: Floats, spreads: Floats, seen: Floats, information: Floats) -> float:
    """The scatter along each axis, beyond the noise, that makes what `correction` leaves most likely."""
    found = 0.1
    # The correction itself takes up some of the scatter.
    stretch = (1 - min(np.linalg.matrix_rank(design.reshape(seen.size, -1)) / seen.size, 0.75)) ** -0.5
    for _ in range(2):
        rest = stretch * correction(design, spreads, seen, information, found)[1]
        costs = [_cost(rest, _precision(information, own)) for own in _TRIED]
        found = float(_TRIED[np.argmin(costs)])
    return found if found >= _LEAST and costs[0] - min(costs) > _CLEAR else 0.0


def strays(rest: Floats, information: Floats, roughness: float) -> Flags:
    """The stars that lie too far from the correction for their noise and the catalogue's roughness."""
    return np.asarray(_squares(rest, _precision(information, roughness)) > _ASTRAY)


def _precision(information: Floats, roughness: float) -> Floats:
    return np.asarray(np.linalg.solve(np.eye(2) + roughness**2 * information, information))


def _squares(rest: Floats, precision: Floats) -> Floats:
    return np.asarray(np.einsum("sa,sab,sb->s", rest, precision, rest))


def _cost(rest: Floats, precision: Floats) -> float:
    misses = (_DEGREES + 2) * np.log1p(_squares(rest, precision) / _DEGREES)
    return float(np.sum(misses - np.linalg.slogdet(precision)[1]))
