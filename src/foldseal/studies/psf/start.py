"""Where a fit begins. All of it comes from the stamps of the training view."""

import warnings

import numpy as np
import torch
from photutils.psf import EPSFBuilder, EPSFStar, EPSFStars
from scipy import ndimage

from foldseal.errors import InputError
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.crowd import Crowd
from foldseal.studies.psf.epsf import Grid
from foldseal.studies.psf.geometry import Floats, Index, centres, offsets
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.stamps import Stamps

_FEWEST, _MOST = 8, 40
"""Stars, for one node's own ePSF."""


_STARS_A_NODE = 100
_MOST_NODES = 6


def nodes_for(stamps: Stamps) -> int:
    """Along each side of the detector."""
    return int(np.clip(np.ceil(np.sqrt(np.sum(~stamps.nuisance) / _STARS_A_NODE)), 1, _MOST_NODES))


@torch.no_grad()
def start(model: Model, stamps: Stamps, how: str) -> None:
    free = ~stamps.nuisance
    brightness = np.asarray(np.sum(stamps.cutouts * stamps.core, axis=(1, 2), dtype=np.float64))
    if np.sum(free & (brightness > 0)) < 3:
        raise InputError("A training view has fewer than three stars with a valid, positive core.")
    if len(known := stamps.colour[free & ~np.isnan(stamps.colour)]):
        model.colour.copy_(torch.tensor([known.mean(), known.var()]))
    model.typical_flux.fill_(np.median(brightness[free & (brightness > 0)]))

    chosen = _isolated(stamps, brightness)
    epsfs = _of_tiles(model, stamps, chosen) if how == "photutils" else [None] * len(model.logits)
    built = [epsf for epsf in epsfs if epsf is not None]
    mean = (
        np.mean(built, axis=0)
        if built
        else _tidied(_stacked(model.grid, stamps, chosen, brightness), model.grid)
    )
    model.failed.copy_(torch.tensor([epsf is None and how == "photutils" for epsf in epsfs]))
    epsf = torch.from_numpy(np.array([mean if own is None else own for own in epsfs]))
    model.logits.copy_(epsf.expm1().log())
    model.peak_share.fill_(mean.max())
    _set_scales(model, stamps)


def _isolated(stamps: Stamps, brightness: Floats) -> Index:
    """From the brightest down: stars with a nearly whole stamp, and no neighbour in it that matters."""
    middle = stamps.side // 2
    peak = stamps.cutouts[:, middle - 1 : middle + 2, middle - 1 : middle + 2].sum(axis=(1, 2))
    one, other = np.vstack([stamps.pairs, stamps.pairs[:, ::-1]]).T
    close = np.linalg.norm(stamps.positions[one] - stamps.positions[other], axis=1) < middle
    crowded = np.isin(
        np.arange(len(stamps)), one[close & ((peak[other] > 0.1 * peak[one]) | stamps.nuisance[other])]
    )
    usable = ~stamps.nuisance & (brightness > 0)
    clean = usable & ~crowded & (np.mean(stamps.pixel > 0, axis=(1, 2)) > 0.95)
    chosen = np.flatnonzero(clean if clean.sum() >= 3 else usable)
    return chosen[np.argsort(-brightness[chosen], kind="stable")]


def _of_tiles(model: Model, stamps: Stamps, chosen: Index) -> list[Floats | None]:
    """photutils' ePSF from the stars nearest each node. Its centres give the first WCS correction."""
    placement = model.place(stamps)
    nearest = placement.nodes.gather(1, placement.shares.argmax(dim=1, keepdim=True))[:, 0].numpy()
    epsfs: list[Floats | None] = []
    moved = np.full((len(stamps), 2), np.nan)
    side = model.config["nodes"]
    places = (coefficients.scaled(stamps.positions[chosen], stamps.shape) + 1) / 2 * (side - 1)
    for node in range(len(model.logits)):
        stars = chosen[nearest[chosen] == node][:_MOST]
        if len(stars) < _FEWEST:  # it borrows from its neighbours
            distance = np.linalg.norm(places - divmod(node, side)[::-1], axis=1)
            stars = chosen[np.argsort(distance, kind="stable")[: 2 * _FEWEST]]
        found = _build(model.grid, stamps, stars) if len(stars) >= _FEWEST else None
        epsfs.append(_tidied(found[0], model.grid) if found else None)
        moved[stars] = found[1] if found else np.nan
    measured = np.linalg.norm(moved, axis=1) < 2
    terms = placement.design[measured, :2, : len(coefficients.WCS)].flatten(0, 1).numpy()
    fitted = np.linalg.solve(terms.T @ terms + np.eye(terms.shape[1]), terms.T @ moved[measured].ravel())
    model.coefficients[: len(fitted)] = torch.from_numpy(fitted)
    return epsfs


def _build(grid: Grid, stamps: Stamps, stars: Index) -> tuple[Floats, Floats] | None:
    """The ePSF, and how far each star moved. None if the fit fails."""
    places = (stamps.positions - centres(stamps.positions))[stars] + stamps.side // 2
    unit = np.abs(stamps.cutouts[stars]).mean(dtype=np.float64)  # photutils fails on very small numbers
    cutouts = [
        EPSFStar(
            stamps.data[stamps.pixel[star]] / unit,
            weights=unit * np.sqrt(stamps.weight[star]),
            cutout_center=place,
        )
        for star, place in zip(stars, places, strict=True)
    ]
    builder = EPSFBuilder(oversampling=grid.oversampling, shape=grid.size, maxiters=3, progress_bar=False)
    try:
        with warnings.catch_warnings(action="ignore"):
            built = builder(EPSFStars(cutouts))
    except (ValueError, IndexError, np.linalg.LinAlgError):
        return None
    epsf = np.asarray(built.epsf.data)
    if not (np.isfinite(epsf).all() and epsf.sum() > 0):
        return None
    return epsf, built.fitted_stars.cutout_center_flat - places


def _stacked(grid: Grid, stamps: Stamps, chosen: Index, brightness: Floats) -> Floats:
    """One mean ePSF, with the stars where the header puts them."""
    stars = chosen[: 5 * _MOST]
    x, y = np.broadcast_arrays(*offsets(stamps.positions[stars], stamps.side))
    valid = stamps.pixel[stars] > 0
    edges = (np.arange(grid.size + 1) - grid.size / 2) / grid.oversampling
    shares = stamps.cutouts[stars] / brightness[stars, None, None]
    total, count = (
        ndimage.gaussian_filter(
            np.histogram2d(y[valid], x[valid], (edges, edges), weights=weights)[0], grid.oversampling / 5
        )
        for weights in (shares[valid], None)
    )
    stack = total / np.maximum(count, 1e-9)
    # In a crowd, the neighbours add a level to every stamp.
    return np.asarray(stack - np.median(stack[(grid.x**2 + grid.y**2).numpy() >= (stamps.side // 2) ** 2]))


def _tidied(epsf: Floats, grid: Grid) -> Floats:
    """Centred and positive, with smooth wings and a unit of light in each phase on average."""
    levers = grid.levers.numpy()
    squared = (grid.x**2 + grid.y**2).numpy()
    window = np.exp(-squared / (2 * 0.75**2))
    # A neighbour in one stamp must not become a second peak, so each ring is held near its median.
    ring = np.sqrt(squared).astype(int)
    usual = np.minimum.accumulate(np.maximum(ndimage.median(epsf, ring, np.arange(ring.max() + 1)), 0))
    epsf = np.where(ring >= 3, np.minimum(epsf, 3 * usual[ring]), epsf)
    for _ in range(10):
        centroid = np.sum(levers * epsf.clip(0), axis=(1, 2)) / max(np.sum(window * epsf.clip(0)), 1e-30)
        epsf = ndimage.shift(epsf, -centroid[::-1].clip(-1, 1) * grid.oversampling, mode="nearest")
    peak = max(epsf.max(), 1e-30)
    smooth = ndimage.gaussian_filter(epsf, grid.oversampling / 2)
    trust = (smooth / (0.05 * peak)).clip(0, 1)
    epsf = np.maximum(trust * epsf + (1 - trust) * smooth, 0.02 * peak / (1 + squared) ** 2)
    epsf = np.exp(ndimage.gaussian_filter(np.log(epsf), grid.oversampling / 6))
    return np.asarray(epsf * grid.oversampling**2 / epsf.sum())


def _set_scales(model: Model, stamps: Stamps) -> None:
    """The catalogue's zero point and the reference charge. Both stay as they are for the whole fit."""
    flux = Crowd(model, stamps).solve().flux
    if (known := ~stamps.nuisance & ~np.isnan(stamps.magnitude) & (flux > 0)).any():
        model.zero_point.fill_(np.median(flux[known] * 10 ** (0.4 * stamps.magnitude[known])))
        information = flux**2 * np.sum(stamps.weight * stamps.core, axis=(1, 2))
        model.reference_charge.fill_(np.average(model.charge(stamps)[known], weights=information[known]))
