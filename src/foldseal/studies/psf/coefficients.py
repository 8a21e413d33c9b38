"""What each coefficient of the WCS correction and of the colour model does to each star."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from foldseal.studies.psf.epsf import SHAPES
from foldseal.studies.psf.geometry import Floats

EFFECTS = ("x", "y", *SHAPES)
"""A star's displacement in pixels, and the amplitude of each shape."""

_DEGREES = [(i, total - i) for total in range(4) for i in range(total + 1)]

WCS = tuple(f"{axis}{i}{j}" for axis in "xy" for i, j in _DEGREES)
_PLANES = tuple(f"{shape}_{term}" for shape in ("stretch", "shear") for term in ("1", "X", "Y"))
BASE = ("s0", "s1", "s2", "q0", "q1", "k0", "k1", "b", "e0", "e1", "t", *_PLANES)
NAMES = (*WCS, *BASE, "tx", "ty")

SHIFTS = (*BASE[:5], "tx", "ty")

FITTED = {
    "achromatic": len(WCS),
    "base": len(WCS + BASE),
    "detector-shift": len(NAMES),
    "fixed-width": len(WCS + BASE),
}
"""How many of `NAMES` each model has. The others stay 0."""


def scaled(positions: Floats, shape: tuple[int, ...]) -> Floats:
    """From −1 to 1 across the image."""
    return np.asarray(2 * positions / (np.array(shape[::-1]) - 1) - 1)


def design(positions: Floats, shape: tuple[int, ...], axis: Floats, delta: Floats, variance: float) -> Floats:
    """(stars, effects, coefficients).

    `delta` is colour less the training mean. Where that is NaN, it does nothing.
    """
    big_x, big_y = scaled(positions, shape).T
    to_x, to_y = (axis - positions).T
    r, angle = np.hypot(to_x, to_y) / 1000, np.arctan2(to_y, to_x)
    d = np.nan_to_num(delta)
    bend = np.nan_to_num(delta**2 - variance)
    across, up = chebvander(big_x, 3), chebvander(big_y, 3)

    terms = {f"{axis}{i}{j}": {axis: across[:, i] * up[:, j]} for axis in "xy" for i, j in _DEGREES}
    for name, size in {"s0": d, "s1": d * r, "s2": d * r**2, "q0": bend, "q1": bend * r}.items():
        terms[name] = {"x": size * np.cos(angle), "y": size * np.sin(angle)}
    terms |= {"k0": {"kurtosis": d}, "k1": {"kurtosis": d * r}, "b": {"blur": d}}
    terms |= {"e0": {"dilation": d}, "e1": {"dilation": d * r}, "tx": {"x": d}, "ty": {"y": d}}
    terms["t"] = {"trefoil_cos": d * np.cos(3 * angle), "trefoil_sin": d * np.sin(3 * angle)}
    for effect in ("stretch", "shear"):
        terms |= {
            f"{effect}_{name}": {effect: d * size} for name, size in (("1", 1), ("X", big_x), ("Y", big_y))
        }

    found = np.zeros((len(positions), len(EFFECTS), len(NAMES)))
    for name, effects in terms.items():
        for effect, size in effects.items():
            found[:, EFFECTS.index(effect), NAMES.index(name)] = size
    return found
