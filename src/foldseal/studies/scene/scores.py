"""Each held window's target, rendered whole and measured."""

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.files import Json
from foldseal.studies.scene.metrics import measure
from foldseal.studies.scene.predictors import Predictor
from foldseal.studies.scene.windows import Window

PICTURED = 3
"""Scenes, whose first windows are kept for the report."""


def score(predictor: Predictor, held: Dataset, settings: Json) -> dict[str, dict[str, Array]]:
    """A kept view is the bytes of (height, width, 4) half floats: depth, and the normal in its own axes."""
    owner, rows, views = held["windows"].unit, [], []
    for index, scene in enumerate(owner):
        window = Window(held, index)
        box = window.box(predictor.config)
        queries = box.queries(window.target, window.shape)
        found = predictor.answer(window.context, box, window.target, queries)
        rows.append(measure(found, window.labels(queries), queries, window.shape, box.diagonal))
        kept = scene < PICTURED and index == np.searchsorted(owner, scene)
        image = np.column_stack(
            [np.where(queries.support, found.depth, np.nan), found.normal @ window.target.rotation]
        )
        views.append(image.astype("<f2").tobytes() if kept else b"")
    items = {"item": np.arange(len(owner))}
    scores = {
        name: np.ma.masked_invalid(np.array([row[name] for row in rows], dtype=np.float64))
        for name in rows[0]
    }
    return {"scores": items | scores, "views": items | {"view": np.array(views, dtype=object)}}
