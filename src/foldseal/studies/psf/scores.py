"""Held stars, with the shape and the WCS frozen and the fluxes solved again on the untouched image."""

from collections.abc import Iterator

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.files import Json
from foldseal.statistics.answers import Answer
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.stamps import Stamps

PATCH = 7


def score(model: Model, held: Dataset, settings: Json, whole: Dataset) -> dict[str, dict[str, Array]]:
    """A nuisance star has a flux and no score. One without any valid pixel has neither."""
    stamps, star, group = Stamps(whole), held["stars"]["star"], held["stars"]["group"]
    flux, displacement, residual = model.photometry(stamps)
    row_of = np.zeros(len(whole.shared["positions"]), dtype=np.int64)
    row_of[stamps.star] = np.arange(len(stamps))
    row, absent = row_of[star], ~np.isin(star, stamps.star)
    core, around = stamps.core[row], residual[stamps.pixel[row]]
    chi2 = np.sum(around**2 * stamps.weight[row] * core, axis=(1, 2)) / np.maximum(core.sum(axis=(1, 2)), 1)
    magnitude, width = whole.shared["magnitude"][star], settings["magnitude_bin"]

    common = {"item": np.arange(len(star)), "star": star, "group": group}
    scores = {
        "core_chi2": np.ma.MaskedArray(chi2, absent | stamps.nuisance[row]),
        **{
            name: np.ma.MaskedArray(each[row], absent)
            for name, each in zip(("flux", "dx", "dy"), (flux, *displacement.T), strict=True)
        },
        "nonpositive": 1.0 * (~absent & (flux[row] <= 0)),
        "has_magnitude": ~np.isnan(magnitude),
        "magnitude": np.round((np.floor(np.nan_to_num(magnitude) / width) + 0.5) * width, 9),
    }
    inner = slice(stamps.side // 2 - PATCH // 2, stamps.side // 2 + PATCH // 2 + 1)
    patches = (
        np.where(absent[:, None, None], 0, around[:, inner, inner]).reshape(len(star), -1).astype(np.float32)
    )
    residuals = {"flux": scores["flux"]} | {f"pixel_{index}": each for index, each in enumerate(patches.T)}
    return {"scores": common | scores, "residuals": common | residuals}


def answer(model: Model, view: Dataset, settings: Json) -> Iterator[Answer]:
    """The terms of the shift are nearly collinear, so it is given as its mean over the catalogue's stars."""
    fitted, positions = model.coefficients.detach().numpy(), view.shared["positions"]
    chromatic = coefficients.FITTED[model.config["model"]] > len(coefficients.WCS)
    design = coefficients.design(
        positions, view["pixels"].unit.shape, view.shared["axis"], np.ones(len(positions)), 1
    )
    moved = design[:, :2, len(coefficients.WCS) :] @ fitted[len(coefficients.WCS) :]
    inward = design[:, :2, coefficients.NAMES.index("s0")]
    yield Answer("colour_shift", np.sum(moved * inward, axis=1).mean() if chromatic else None)
    yield Answer("failed_starts", model.failed.sum().item())
