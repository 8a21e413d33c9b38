"""Held-out windows: the context, the target, and what each arm and baseline made of it."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure, SubFigure

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.scene.scores import PICTURED
from foldseal.studies.scene.windows import Window

_GREATEST_ERROR = 1.5


def draw(dataset: Dataset, subjects: Mapping[str, Columns]) -> Figure:
    """The first window of each of the first held scenes, however it went."""
    first = next(iter(subjects.values()))
    rows = [row for row, view in enumerate(first["view"]) if view][:PICTURED]
    subjects = _distinct(subjects)
    height, width = Window(dataset, 0).shape
    figure = Figure((7.5, len(rows) * (0.35 + (1 + len(subjects)) * (0.06 + 1.45 * height / width))))
    for panel, row in zip(figure.subfigures(len(rows), squeeze=False).flat, rows, strict=True):
        index = np.searchsorted(dataset["windows"].unit, dataset.units.index(first["unit"][row]))
        views = {
            name: np.frombuffer(table["view"][row], "<f2").reshape(height, width, 4).astype(np.float32)
            for name, table in subjects.items()
        }
        _window(panel, Window(dataset, int(index)), views)
    return figure


def _distinct(subjects: Mapping[str, Columns]) -> dict[str, Columns]:
    """Those that differ in colour alone share a row."""
    names: dict[bytes, list[str]] = {}
    for name, table in subjects.items():
        names.setdefault(b"".join(table["view"]), []).append(name)
    return {",\n".join(same): subjects[same[0]] for same in names.values()}


def _window(panel: SubFigure, window: Window, views: Mapping[str, Array]) -> None:
    grid = panel.subplots(1 + len(views), 4)
    depth = window.measured("depth")
    deepest = np.nanmax(depth, initial=0.1)
    for axes, title in zip(
        grid[0], (f"context in {window.scene}", "depth", "normals", "target; error"), strict=True
    ):
        axes.set_title(title, size=8)
    tiles = [*window.context.images, *[np.full_like(window.context.images[0], 255)] * 3]
    grid[0, 0].imshow(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:4])]))
    grid[0, 3].imshow(window.measured("colour"))
    truth = np.dstack([depth, window.measured("normal")])
    for row, (name, view) in zip(grid, {"": truth, **views}.items(), strict=True):
        depths = row[1].imshow(view[..., 0], cmap="viridis", vmin=0, vmax=deepest)
        row[2].imshow((0.5 + np.nan_to_num(view[..., 1:]) * [0.5, -0.5, -0.5]).clip(0, 1))
        if name:
            row[0].text(0.95, 0.5, name, ha="right", va="center", size=8, transform=row[0].transAxes)
            errors = row[3].imshow(
                view[..., 0] - depth, cmap="RdBu_r", vmin=-_GREATEST_ERROR, vmax=_GREATEST_ERROR
            )
    for axes in grid.flat:
        axes.set_axis_off()
    panel.colorbar(errors, ax=grid, label="predicted − true depth, m", shrink=0.8, aspect=30, pad=0.01)
    panel.colorbar(depths, ax=grid, label="depth, m", shrink=0.8, aspect=30, pad=0.01)
