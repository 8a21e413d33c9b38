"""Pictures of the residuals: stacked, star by star, and across the detector."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy.stats import binned_statistic_2d

from foldseal.data.dataset import Array, Dataset
from foldseal.format.tables import Columns, select
from foldseal.studies.psf.geometry import cut

_STARS_A_CELL = 12
_MOST_CELLS = 10
_SHAPES = {"size": "size, in % of the model's", "e1": "e₁, in %", "e2": "e₂, in %"}


def residuals(dataset: Dataset, arms: Mapping[str, Columns]) -> Figure:
    """Draw each arm's `residuals`, stacked in bins of magnitude and colour, and then their differences.

    A stack is a median over stars, each divided by its flux in the first arm, so no one star decides it.
    """
    cohorts = _cohorts(arms)
    (leader, first), *others = cohorts.items()
    by_magnitude = _bins(dataset.shared["magnitude"][first["star"]], "mag", 3)
    by_colour = _bins(dataset.shared["colour"][first["star"]], "colour", 2)
    bins = {
        f"{magnitude}\n{colour}".strip(): by_magnitude[magnitude] & by_colour[colour]
        for colour, magnitude in product(by_colour, by_magnitude)
    }

    is_lit = first["flux"] > 0

    def stacked(patches: Array) -> Array:
        shares = 1000 * patches / np.where(is_lit, first["flux"], 1)[:, None, None]
        blank = np.full(shares.shape[1:], np.nan)
        return np.array(
            [
                np.median(shares[own & is_lit], axis=0) if (own & is_lit).any() else blank
                for own in bins.values()
            ]
        )

    last = {name: _patches(rows, "pixel") for name, rows in cohorts.items()}
    final = {name: stacked(patches) for name, patches in last.items()}
    blocks = {
        "data − model": final,
        "arm − arm": {f"{name}\n− {leader}": stacked(last[name] - last[leader]) for name, _ in others},
        "final − first stage": {
            name: stacked(last[name] - _patches(rows, "first")) for name, rows in cohorts.items()
        },
    }
    blocks = {title: block for title, block in blocks.items() if block}
    figure = Figure((7.5, 0.6 + 0.3 * len(blocks) + 1.05 * sum(map(len, blocks.values()))))
    parts = figure.subfigures(
        len(blocks), height_ratios=[len(block) + 0.25 + 0.45 * (block is final) for block in blocks.values()]
    )
    for part, (title, block) in zip(np.ravel(np.asarray(parts)), blocks.items(), strict=True):
        grid = part.subplots(len(block), len(bins), squeeze=False)
        limit = np.nanmax(np.abs(list(block.values())), initial=1e-9)
        for row, (name, stacks) in zip(grid, block.items(), strict=True):
            images = [_show(axes, stack, limit) for axes, stack in zip(row, stacks, strict=True)]
            row[0].set_ylabel(name, size=7)
        for axes, (name, own) in zip(grid[0], bins.items() if block is final else (), strict=False):
            axes.set_title(f"{name}\n{own.sum():,} stars", size=7)
        part.suptitle(title, size=9)
        part.colorbar(images[0], ax=grid, label="‰ of the flux", aspect=8 * len(block))
    return figure


def single_stars(dataset: Dataset, arms: Mapping[str, Columns]) -> Figure:
    """Draw some of the first arm's stars as measured, as modelled, and their residuals in units of noise."""
    rows = next(iter(_cohorts(arms).values()))
    chosen = _examples(rows)
    index = list(chosen.values())
    patches = _patches(rows, "pixel")[index]
    positions = dataset.shared["positions"][rows["star"][index]]
    data, noise, valid = (
        cut(dataset["pixels"][name], positions, patches.shape[1], 0) for name in ("data", "noise", "valid")
    )
    measured = np.where(valid, data - rows["sky"][index, None, None], np.nan)
    figure = Figure((7.5, 3.6))
    grid = figure.subplots(3, len(chosen), squeeze=False)
    for column, title, star, own, rest, sigma in zip(
        grid.T, chosen, index, measured, patches, noise, strict=True
    ):
        peak, standardised = (
            np.nanmax(np.abs(own[2:-2, 2:-2]), initial=1e-60),
            rest / np.where(np.isnan(own), np.nan, sigma),
        )
        for axes, light in zip(column, (own, own - rest), strict=False):
            _show(axes, light, peak)
        _show(column[2], standardised, limit := np.nanmax(np.abs(standardised), initial=3))
        column[0].set_title(
            f"{title}\nflux {rows['flux'][star]:.3g}\nscore {rows['core_chi2'][star]:.3g}", size=7
        )
        column[2].set_xlabel(f"±{limit:.2g} sigma", size=7)
    for axes, name in zip(grid[:, 0], ("measured", "model", "residual"), strict=True):
        axes.set_ylabel(name, size=8)
    return figure


def shape_map(dataset: Dataset, arms: Mapping[str, Columns]) -> Figure:
    """Draw each arm's median errors of size and ellipticity, in cells across the detector."""
    cohorts = _cohorts(arms)
    first = next(iter(cohorts.values()))
    is_bright = first["flux"] >= np.nanmedian(first["flux"])
    x, y = dataset.shared["positions"][first["star"][is_bright]].T
    height, width = dataset["pixels"].unit.shape
    cells, span = (
        int(np.clip(np.sqrt(len(x) / _STARS_A_CELL), 2, _MOST_CELLS)),
        [(-0.5, width - 0.5), (-0.5, height - 0.5)],
    )

    def medians(errors: Array) -> Array:
        if not (known := ~np.isnan(errors)).any():
            return np.full((cells, cells), np.nan)
        return np.asarray(
            100 * binned_statistic_2d(y[known], x[known], errors[known], "median", cells, span[::-1])[0]
        )

    maps = np.array([[medians(rows[name][is_bright]) for name in _SHAPES] for rows in cohorts.values()])
    figure = Figure((7.5, 0.9 + 1.9 * min(height / width, 1.2) * len(cohorts)))
    grid = figure.subplots(len(cohorts), len(_SHAPES), squeeze=False, sharex=True, sharey=True)
    for column, title, own in zip(grid.T, _SHAPES.values(), maps.swapaxes(0, 1), strict=True):
        limit = np.nanmax(np.abs(own), initial=1e-9)
        images = [
            _show(axes, cell, limit, np.ravel(span).tolist()) for axes, cell in zip(column, own, strict=True)
        ]
        figure.colorbar(images[0], ax=column, location="top", label=title, aspect=15, shrink=0.9)
    for axes, name in zip(grid[:, 0], cohorts, strict=True):
        axes.set_ylabel(name, size=8)
    return figure


def _cohorts(arms: Mapping[str, Columns]) -> dict[str, Columns]:
    """Or all the stars, of a reserve that has no whole core."""
    return {
        name: select(rows, (rows["group"] == "core") | ("core" not in rows["group"]))
        for name, rows in arms.items()
    }


def _examples(rows: Columns) -> dict[str, int]:
    by_flux, by_score = (np.argsort(np.nan_to_num(rows[name])) for name in ("flux", "core_chi2"))
    chosen = {"brightest": by_flux[-1], "middling": by_flux[len(by_flux) // 2]}
    for name, share in (("best", 0), ("median", 0.5), ("90th percentile", 0.9), ("worst", 1)):
        chosen[name] = by_score[round(share * (len(by_score) - 1))]
    if chosen["worst"] == chosen["brightest"]:
        chosen["brightest, worst"] = chosen.pop("worst")
        del chosen["brightest"]
    faintest = zip(("non-positive", "non-positive, too"), by_flux, strict=False)
    return chosen | {name: star for name, star in faintest if rows["flux"][star] <= 0}


def _show(axes: Axes, values: Array, limit: float, extent: Sequence[float] | None = None) -> AxesImage:
    """With an `extent`, the axes count pixels."""
    axes.spines[:].set_visible(True)
    axes.grid(visible=False)
    if extent is None:
        axes.set(xticks=[], yticks=[])
    style = {"cmap": "RdBu_r", "origin": "lower", "interpolation": "none", "extent": extent}
    return axes.imshow(values, vmin=-limit, vmax=limit, **style)  # type: ignore[arg-type]


def _patches(rows: Columns, stage: str) -> Array:
    flat = np.column_stack([pixel for name, pixel in rows.items() if name.startswith(f"{stage}_")])
    side = round(flat.shape[1] ** 0.5)
    return flat.reshape(-1, side, side)


def _bins(values: Array, name: str, count: int) -> dict[str, Array]:
    """Of equal counts. Stars without a value are in none, unless all are."""
    if np.isnan(values).all():
        return {"": np.ones(len(values), dtype=bool)}
    edges = np.nanquantile(values, np.linspace(0, 1, count + 1))
    place = np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1], values))
    return {
        f"{name} {low:.1f} to {high:.1f}": place == index for index, (low, high) in enumerate(pairwise(edges))
    }
