"""Fluxes with errors on any image of the same detector, under a frozen PSF."""

import copy

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foldseal.data.dataset import Block, Dataset
from foldseal.errors import InputError
from foldseal.studies.psf import astrometry, coefficients
from foldseal.studies.psf.conditions import Conditions
from foldseal.studies.psf.crowd import Crowd, Solved
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.misfit import Misfit
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.stamps import Stamps

_ROUNDS = 3
_STEPS = 6
_CORE_RADIUS = 3.0

_FREE = 0.5
"""Pixels: the prior on the offset of a star whose position is not to be trusted."""
_FEWEST_FOR_A_WCS = 30


def measured(
    model: Model,
    image: ArrayLike,
    noise: ArrayLike,
    positions: Floats,
    colour: Floats,
    mask: ArrayLike | None,
) -> pd.DataFrame:
    """The background, the noise, the correction of the WCS and the offsets are fitted to this image.

    No floor and no outlier changes the weights of a star's pixels. A bright star would then be measured by
    its wings, and so wrongly if the seeing has changed. A poor fit widens the star's error instead.
    """
    model = copy.deepcopy(model)
    model.zero_point.zero_()  # this image has a scale of its own
    model.coefficients[: len(coefficients.WCS)] = 0
    stamps = Stamps(_as_dataset(model, image, noise, positions, colour, mask))
    if not len(stamps):
        raise InputError("None of the stars has a valid pixel. x and y are in pixels, from 0.")
    conditions = Conditions(model, stamps)
    model.typical_flux.fill_(np.abs(stamps.data).max() or 1)
    for _ in range(_ROUNDS):
        _recentre(conditions, np.full(len(stamps), _FREE))
        conditions.refit_pixels()
    spreads = _spreads(model, conditions)
    crowd = _recentre(conditions, spreads)
    solved = crowd.solve()
    chi2 = stamps.core_chi2(solved.residual)
    errors = crowd.flux_errors(solved, spreads) * np.sqrt(np.maximum(chi2, 1))
    errors = np.hypot(errors, _errors_of_shape(Misfit(*model.misfit.tolist()), stamps, solved))
    x, y = (stamps.positions + crowd.displacement + crowd.offsets).T
    found = pd.DataFrame(
        {"flux": solved.flux, "flux_error": errors, "x": x, "y": y, "core_chi2": chi2}, stamps.star
    )
    return found.reindex(range(len(positions)))


def _errors_of_shape(misfit: Misfit, stamps: Stamps, solved: Solved) -> Floats:
    """What the scatter that grows with the light, and that the weights leave out, does to each flux."""
    templates = solved.templates.astype(np.float64)
    noise = np.append(0, stamps.image["noise"][stamps.used].astype(np.float64))[stamps.pixel]
    variance = misfit._replace(factor=0).variance(noise, solved.flux[:, None, None] * templates)
    levers = stamps.weight * templates
    levers /= np.sum(levers * templates, axis=(1, 2), keepdims=True).clip(1e-300)
    return np.asarray(np.sqrt(np.sum(levers**2 * variance, axis=(1, 2))))


def _recentre(conditions: Conditions, spreads: Floats) -> Crowd:
    conditions.weigh_plainly()
    (crowd := conditions.crowd()).recentre(spreads, _STEPS)
    conditions.offsets = crowd.offsets
    return crowd


def _spreads(model: Model, conditions: Conditions) -> Floats:
    """Of each star's offset. With enough stars the WCS is corrected, and only strays stay free."""
    if len(conditions.offsets) < _FEWEST_FOR_A_WCS:
        return np.full(len(conditions.offsets), _FREE)
    conditions.weigh_plainly()
    crowd = conditions.crowd()
    seen, information = crowd.sightings(crowd.solve())
    free = crowd.displacement + crowd.offsets
    conditions.refit_positions(len(coefficients.WCS))
    moved, roughness = conditions.crowd().displacement, model.roughness.item()
    is_stray = astrometry.strays(crowd.displacement + seen - moved, information, roughness)
    conditions.offsets[is_stray] = (free - moved)[is_stray]
    return np.where(is_stray, _FREE, max(roughness, 1e-4))


def _as_dataset(
    model: Model,
    image: ArrayLike,
    noise: ArrayLike,
    positions: Floats,
    colour: Floats,
    mask: ArrayLike | None,
) -> Dataset:
    """A star whose stamp is off the image is put where no pixel is valid."""
    height, width, *axis = model.detector.tolist()
    data = np.ma.filled(np.ma.asarray(image, dtype=np.float32), np.nan)
    try:
        sigma, masked = (
            np.broadcast_to(np.asarray(noise, np.float32), data.shape),
            np.broadcast_to(np.asarray(False if mask is None else mask, dtype=bool), data.shape),
        )
    except ValueError:
        raise InputError("The noise and the mask must have the image's shape, or be one value.") from None
    if not (valid := np.isfinite(data) & np.isfinite(sigma) & (sigma > 0) & ~masked).any():
        raise InputError(
            "No pixel is valid. The mask is true where a pixel is bad, and the noise must be above 0."
        )
    side = model.config["stamp"]
    beyond = side // 2 + 1
    positions = np.nan_to_num(positions, nan=-beyond).clip(-beyond, np.array([width, height]) + beyond - 1)
    shared = {
        "positions": positions,
        "magnitude": np.full(len(positions), np.nan),
        "colour": colour,
        "demoted": np.zeros(len(positions), dtype=bool),
        "stamp": np.array(side),
        "core_radius": np.array(_CORE_RADIUS),
        "core_pixels": np.array(1),
        "axis": np.array(axis),
    }
    arrays = {"data": np.where(valid, data, 0), "noise": np.where(valid, sigma, 1), "valid": valid}
    pixels = Block(np.zeros(data.shape, dtype=np.int64), arrays, dict.fromkeys(arrays, 0))
    return Dataset(("image",), {"pixels": pixels}, "pixels", shared)
