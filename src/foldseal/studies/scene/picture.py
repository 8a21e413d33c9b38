"""Held-out windows: the context, the target, and what each arm and baseline made of it."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure, SubFigure

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.scene.scores import PICTURED
from foldseal.studies.scene.windows import Window

_UNKNOWN = "0.6"
"""The grey of a pixel that has no depth."""


def draw(dataset: Dataset, subjects: Mapping[str, Columns]) -> Figure:
    """The first window of each of the first held scenes, however it went."""
    first = next(iter(subjects.values()))
    rows = [row for row, view in enumerate(first["view"]) if view][:PICTURED]
    height, width = Window(dataset, 0).shape
    figure = Figure((7.5, len(rows) * (0.35 + (1 + len(subjects)) * (0.06 + 1.2 * height / width))))
    for panel, row in zip(figure.subfigures(len(rows), squeeze=False).flat, rows, strict=True):
        index = np.searchsorted(dataset["windows"].unit, dataset.units.index(first["unit"][row]))
        views = {
            name: np.frombuffer(table["view"][row], "<f2").reshape(height, width, 7).astype(np.float32)
            for name, table in subjects.items()
        }
        _window(panel, Window(dataset, int(index)), views)
    return figure


def _window(panel: SubFigure, window: Window, views: Mapping[str, Array]) -> None:
    grid = panel.subplots(1 + len(views), 5)
    titles = (f"context in {window.scene}", "colour", "depth", "normals", "error")
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, size=8)
    grid[0, 0].imshow(_tiled(window.context.images))
    depth = window.measured("depth").astype(np.float32)
    deepest, greatest_error = np.nanmax(depth), np.nanmedian(depth) / 2
    of_depth, of_error = (colormaps[name].with_extremes(bad=_UNKNOWN) for name in ("viridis", "RdBu_r"))
    truth = np.dstack([depth, window.measured("normal"), window.measured("colour") / 255])
    for row, (name, view) in zip(grid, {"": truth, **views}.items(), strict=True):
        row[1].imshow(view[..., 4:].clip(0, 1))
        depths = row[2].imshow(view[..., 0], cmap=of_depth, vmin=0, vmax=deepest)
        row[3].imshow((0.5 + np.nan_to_num(view[..., 1:4]) * [0.5, -0.5, -0.5]).clip(0, 1))
        if name:
            row[0].text(0.95, 0.5, name, ha="right", va="center", size=8, transform=row[0].transAxes)
            errors = row[4].imshow(
                view[..., 0] - depth, cmap=of_error, vmin=-greatest_error, vmax=greatest_error
            )
    grid[0, 4].text(0.5, 0.5, "This row is\nthe target.\nGrey is unknown.", ha="center", va="center", size=7)
    for axes in grid.flat:
        axes.set_axis_off()
    panel.colorbar(errors, ax=grid, label="predicted − true depth, m", shrink=0.8, aspect=30, pad=0.01)
    panel.colorbar(depths, ax=grid, label="depth, m", shrink=0.8, aspect=30, pad=0.01)


def _tiled(images: Array) -> Array:
    """In a square, which white fills up."""
    side = math.ceil(math.sqrt(len(images)))
    tiles = [*images, *[np.full_like(images[0], 255)] * (side**2 - len(images))]
    return np.vstack([np.hstack(tiles[first : first + side]) for first in range(0, side**2, side)])
