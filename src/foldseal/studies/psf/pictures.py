"""The masks and cohorts, and stacked residuals. Neither shows a pixel of the image."""

from collections.abc import Mapping
from itertools import pairwise, product

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from foldseal.data.dataset import Array, Dataset
from foldseal.format.tables import Columns, select

_GROUPS = {"core": ("o", "#0072b2"), "boundary": ("s", "#d55e00"), "nuisance": ("x", "#333333")}
_SHOWN = 700
"""Pixels across, at most."""


def masks(dataset: Dataset, arms: Mapping[str, Columns]) -> Figure:
    """Draw the tiles of all the folds, and what the fit of the first sees. `arms` hold their `scores`."""
    pixels = dataset["pixels"]
    stars = dataset["stars"]
    rows = next(iter(arms.values()))
    fold_of = dict(zip(rows["unit"], rows["fold"], strict=True))
    height, width = pixels.unit.shape
    thinned = (slice(None, None, -(-max(height, width) // _SHOWN)),) * 2
    fold = np.array([fold_of.get(unit, -1) for unit in dataset.units])[pixels.unit[thinned]]
    invalid = ~pixels["valid"][thinned]
    figure = Figure((7.5, 0.9 + 3.4 * min(height / width, 1.5)))
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    style = {"origin": "lower", "extent": (-0.5, width - 0.5, -0.5, height - 0.5), "interpolation": "none"}
    left.imshow(np.ma.masked_less(fold, 0) % 9, cmap="Pastel1", vmin=-0.5, vmax=8.5, **style)
    right.imshow(fold <= 0, cmap=ListedColormap(["white", "#d9d9d9"]), vmin=0, vmax=1, **style)
    x, y = dataset.shared["positions"][stars["star"]].T
    held = np.array([fold_of.get(unit) == 0 for unit in dataset.units])[stars.unit]
    size = float(np.clip(4000 / len(stars), 0.5, 9))
    for axes, shown in ((left, np.ones_like(held)), (right, held)):
        axes.imshow(np.ma.masked_equal(invalid, False), cmap=ListedColormap(["#555555"]), **style)
        for name, (marker, colour) in _GROUPS.items():
            own = shown & (stars["group"] == name)
            axes.scatter(
                x[own],
                y[own],
                size,
                colour,
                marker=marker,
                linewidths=0.6 * (marker == "x"),
                label=f"{name}: {own.sum():,}",
                rasterized=len(stars) > 2000,
            )
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -0.08),
            ncols=3,
            columnspacing=0.6,
            handletextpad=0,
            markerscale=(12 / size) ** 0.5,
            fontsize=8,
        )
        axes.grid(visible=False)
    left.set_title("Tiles by fold", size=9)
    right.set_title("Fold 0: its blanked pixels and its stars", size=9)
    return figure


def residuals(dataset: Dataset, arms: Mapping[str, Columns]) -> Figure:
    """Draw each arm's `residuals`, stacked in bins of magnitude and colour.

    Each stack is divided by the sum of the first arm's fluxes, whichever arm it is of.
    """
    cohorts = {name: select(rows, rows["group"] == "core") for name, rows in arms.items()}
    first = next(iter(cohorts.values()))
    by_magnitude = _bins(dataset.shared["magnitude"][first["star"]], "mag", 3)
    by_colour = _bins(dataset.shared["colour"][first["star"]], "colour", 2)
    bins = {
        f"{magnitude}\n{colour}".strip(): by_magnitude[magnitude] & by_colour[colour]
        for colour, magnitude in product(by_colour, by_magnitude)
    }
    stacks = np.array(
        [
            [_patches(rows)[own].sum(axis=0) / (first["flux"][own].sum() or np.nan) for own in bins.values()]
            for rows in cohorts.values()
        ]
    )
    limit = 1000 * np.nanmax(np.abs(stacks), initial=1e-9)
    figure = Figure((7.5, 0.6 + 1.1 * len(cohorts)))
    grid = figure.subplots(len(cohorts), len(bins), squeeze=False)
    for axes, stack in zip(grid.flat, stacks.reshape(-1, *stacks.shape[2:]), strict=True):
        image = axes.imshow(
            1000 * stack, cmap="RdBu_r", vmin=-limit, vmax=limit, origin="lower", interpolation="none"
        )
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
    for axes, name in zip(grid[:, 0], cohorts, strict=True):
        axes.set_ylabel(name, size=8)
    for axes, (name, own) in zip(grid[0], bins.items(), strict=True):
        axes.set_title(f"{name}\n{own.sum():,} stars", size=7)
    figure.colorbar(image, ax=grid, label="data − model, per mille of the flux", shrink=0.9)
    return figure


def _patches(rows: Columns) -> Array:
    flat = np.column_stack([pixel for name, pixel in rows.items() if name.startswith("pixel_")])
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
