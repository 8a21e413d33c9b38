"""Fluxes with errors on any image of the same detector, under a frozen PSF."""

import copy

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foldseal.data.dataset import Block, Dataset
from foldseal.errors import InputError
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.conditions import Conditions
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.stamps import Stamps

_ROUNDS = 5
_CORE_RADIUS = 3.0


def measured(
    model: Model,
    image: ArrayLike,
    noise: ArrayLike,
    positions: Floats,
    colour: Floats,
    mask: ArrayLike | None,
) -> pd.DataFrame:
    """The background, the noise, the correction of the WCS and the offsets are fitted to this image."""
    model = copy.deepcopy(model)
    model.zero_point.zero_()  # this image has a scale of its own
    stamps = Stamps(_as_dataset(model, image, noise, positions, colour, mask))
    if len(stamps) < 3:
        raise InputError("Fewer than three of the stars have a valid pixel. x and y are in pixels, from 0.")
    conditions = Conditions(model, stamps)
    model.typical_flux.fill_(np.abs(stamps.data).max() + 1e-30)
    model.coefficients[: len(coefficients.WCS)] = 0
    for _ in range(_ROUNDS):
        conditions.refit_pixels()
        conditions.refit_positions(len(coefficients.WCS))
    is_outlier = conditions.refit_pixels()
    solved = (crowd := conditions.crowd()).solve()
    x, y = (stamps.positions + crowd.displacement + crowd.offsets).T
    errors = crowd.flux_errors(solved, model.roughness.item())
    found = pd.DataFrame({"flux": solved.flux, "flux_error": errors, "x": x, "y": y}, stamps.star)
    return found.reindex(range(len(positions))).assign(
        outlier=np.isin(range(len(positions)), stamps.star[is_outlier])
    )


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
