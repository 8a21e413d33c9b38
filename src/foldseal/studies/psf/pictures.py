"""The picture of the masks and cohorts. It shows no pixel of the image."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns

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
    first = int(rows["fold"].min())
    right.imshow(fold == first, cmap=ListedColormap(["white", "#d9d9d9"]), vmin=0, vmax=1, **style)
    x, y = dataset.shared["positions"][stars["star"]].T
    held = np.array([fold_of.get(unit) == first for unit in dataset.units])[stars.unit]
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
    right.set_title(f"Fold {first}: its held pixels and its stars", size=9)
    return figure
