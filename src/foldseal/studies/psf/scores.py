"""Held stars, with the shape and the WCS frozen and the fluxes solved again on the untouched image."""

from collections.abc import Iterator, Mapping

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.statistics.answers import Answer
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.settings import Evaluate
from foldseal.studies.psf.stamps import Stamps

PATCH = 7


def score(model: Model, held: Dataset, settings: Evaluate, whole: Dataset) -> dict[str, dict[str, Array]]:
    """The tables `scores` and `residuals` of the held stars, whose fluxes are solved on `whole`.

    A nuisance star has a flux and no score. One without any valid pixel has neither.
    """
    stamps = Stamps(whole)
    star = held["stars"]["star"]
    group = held["stars"]["group"]
    flux, displacement, residual = model.photometry(stamps)
    row_of = np.zeros(len(whole.shared["positions"]), dtype=np.int64)
    row_of[stamps.star] = np.arange(len(stamps))
    row = row_of[star]
    absent = ~np.isin(star, stamps.star)
    core = stamps.core[row]
    around = residual[stamps.pixel[row]]
    chi2 = np.sum(around**2 * stamps.weight[row] * core, axis=(1, 2)) / np.maximum(core.sum(axis=(1, 2)), 1)
    magnitude = whole.shared["magnitude"][star]
    width = settings["magnitude_bin"]

    common = {"item": np.arange(len(star)), "star": star, "group": group}
    scores = {
        "core_chi2": np.ma.MaskedArray(chi2, absent | stamps.nuisance[row]),
        "flux": np.ma.MaskedArray(flux[row], absent),
        "dx": np.ma.MaskedArray(displacement[row, 0], absent),
        "dy": np.ma.MaskedArray(displacement[row, 1], absent),
        "nonpositive": 1.0 * (~absent & (flux[row] <= 0)),
        "has_magnitude": ~np.isnan(magnitude),
        "magnitude": np.round((np.floor(np.nan_to_num(magnitude) / width) + 0.5) * width, 9),
    }
    inner = slice(stamps.side // 2 - PATCH // 2, stamps.side // 2 + PATCH // 2 + 1)
    patches = (
        np.where(absent[:, None, None], 0, around[:, inner, inner]).reshape(len(star), -1).astype(np.float32)
    )
    residuals = {"flux": scores["flux"]} | {f"pixel_{index}": pixel for index, pixel in enumerate(patches.T)}
    return {"scores": common | scores, "residuals": common | residuals}


def answer(model: Model, view: Dataset, settings: Mapping[str, object]) -> Iterator[Answer]:
    """Give `colour_shift`, in pixels toward the axis for a unit of colour, and `failed_starts`.

    The terms of the shift are nearly collinear, so it is given as its mean over the catalogue's stars.
    """
    fitted = model.coefficients.detach().numpy()
    positions = view.shared["positions"]
    chromatic = coefficients.FITTED[model.config["model"]] > len(coefficients.WCS)
    design = coefficients.design(
        positions, view["pixels"].unit.shape, view.shared["axis"], np.ones(len(positions)), 1
    )
    moved = design[:, :2, len(coefficients.WCS) :] @ fitted[len(coefficients.WCS) :]
    inward = design[:, :2, coefficients.NAMES.index("s0")]
    yield Answer("colour_shift", np.sum(moved * inward, axis=1).mean() if chromatic else None)
    yield Answer("failed_starts", model.failed.sum().item())
