"""Held stars, with the shape and the WCS frozen and the fluxes solved again on the untouched image."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.statistics.answers import Answer
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.examination import Examined, examined
from foldseal.studies.psf.geometry import Floats, centres, offsets
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.settings import Evaluate
from foldseal.studies.psf.stamps import Stamps

PATCH = 7

_HIGH_FLOOR = 0.1

_WINDOW = 1.5
"""Pixels: the width of the Gaussian that weighs the moments."""


def score(model: Model, held: Dataset, settings: Evaluate, whole: Dataset) -> dict[str, dict[str, Array]]:
    """The tables `scores` and `residuals` of the held stars, whose fluxes are solved on `whole`.

    A nuisance star has a flux and no score. One without any valid pixel has neither.
    """
    stamps = Stamps(whole)
    star = held["stars"]["star"]
    refit = settings["offsets"] == "refit"
    found, first = (examined(own, stamps, refit=refit) for own in (model, _after_first_stage(model)))
    row_of = np.zeros(len(whole.shared["positions"]), dtype=np.int64)
    row_of[stamps.star] = np.arange(len(stamps))
    row = row_of[star]
    absent = ~np.isin(star, stamps.star)
    flux, displacement = found.solved.flux[row], found.crowd.displacement[row]
    magnitude = whole.shared["magnitude"][star]
    width = settings["magnitude_bin"]

    common = {"item": np.arange(len(star)), "star": star, "group": held["stars"]["group"]}
    scores = {
        "core_chi2": np.ma.MaskedArray(found.chi2[row], absent | stamps.nuisance[row]),
        "flux": np.ma.MaskedArray(flux, absent),
        "dx": np.ma.MaskedArray(displacement[:, 0], absent),
        "dy": np.ma.MaskedArray(displacement[:, 1], absent),
        "nonpositive": 1.0 * (~absent & (flux <= 0)),
        "has_magnitude": ~np.isnan(magnitude),
        "magnitude": np.round((np.floor(np.nan_to_num(magnitude) / width) + 0.5) * width, 9),
    }
    x, y = centres(stamps.positions[row]).clip(0, np.array(stamps.shape[::-1]) - 1).T
    residuals: dict[str, Array] = {name: scores[name] for name in ("flux", "core_chi2")} | {
        "sky": found.sky[y, x]
    }
    for name, error in _shape_errors(found, stamps).items():
        residuals[name] = np.ma.MaskedArray(error[row], absent | (flux <= 0) | ~np.isfinite(error[row]))
    inner = slice(stamps.side // 2 - PATCH // 2, stamps.side // 2 + PATCH // 2 + 1)
    for name, own in (("pixel", found), ("first", first)):
        patches = np.where(absent[:, None, None], 0, own.around[row, inner, inner]).astype(np.float32)
        residuals |= {
            f"{name}_{index}": pixel for index, pixel in enumerate(patches.reshape(len(star), -1).T)
        }
    return {"scores": common | scores, "residuals": common | residuals}


def _after_first_stage(model: Model) -> Model:
    """One whose fit selected an epoch of that stage is there still."""
    if not model.first_logits.any():
        return model
    earlier = copy.deepcopy(model).requires_grad_(False)
    earlier.logits.copy_(model.first_logits)
    earlier.coefficients.copy_(model.first_coefficients)
    return earlier


def _shape_errors(found: Examined, stamps: Stamps) -> dict[str, Floats]:
    """Each star's weighted second moments less its template's: its size as a share, and its ellipticity."""
    moved = (found.crowd.displacement + found.crowd.offsets).T[..., None, None]
    x, y = (own - move for own, move in zip(offsets(stamps.positions, stamps.side), moved, strict=True))
    window = np.exp(-(x**2 + y**2) / (2 * _WINDOW**2))

    def shape(light: Floats) -> Floats:
        total, size, e1, e2 = (
            np.sum(light * window * own, axis=(1, 2)) for own in (1, x**2 + y**2, x**2 - y**2, 2 * x * y)
        )
        return np.array([size / total, e1 / size, e2 / size])

    model = found.solved.templates * found.solved.flux[:, None, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        ours, theirs = shape(model), shape(model + found.around)
        return {"size": theirs[0] / ours[0] - 1, "e1": theirs[1] - ours[1], "e2": theirs[2] - ours[2]}


def answer(model: Model, view: Dataset, settings: Mapping[str, object]) -> Iterator[Answer]:
    """Give `colour_shift`, in pixels toward the axis for a unit of colour, and what the fit found.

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
    yield Answer("nodes", model.config["nodes"] ** 2)
    yield Answer("noise_factor", model.misfit[0].item())
    floor = model.misfit[1].item()
    yield Answer("noise_floor", floor, "high, as where stars are saturated" if floor > _HIGH_FLOOR else "")
    yield Answer("outliers", model.outliers.item())
    yield Answer("roughness", model.roughness.item())
