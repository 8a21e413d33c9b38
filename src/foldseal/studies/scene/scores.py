"""Each held window's target, rendered whole and measured."""

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.metrics import measure
from foldseal.studies.scene.predictors import Predictor
from foldseal.studies.scene.settings import Task
from foldseal.studies.scene.windows import Window

PICTURED = 3
"""Scenes, whose first windows are kept for the report."""


def score(predictor: Predictor, held: Dataset, settings: Task) -> dict[str, Columns]:
    """The tables `scores`, with the metrics of each held window, and `views`, for the report's picture.

    A kept view is the bytes of (height, width, 7) half floats: depth, the normal in its own axes, and colour.
    """
    owner = held["windows"].unit
    rows = []
    views = []
    for index, scene in enumerate(owner):
        window = Window(held, index)
        # All are judged on the study's box. One with a box of its own renders where the two meet.
        box = Box.declared(settings)
        own = window.box(predictor.config)
        queries = box.queries(window.target, window.shape)
        reach = own.queries(window.target, window.shape)
        both = queries._replace(
            near=np.maximum(queries.near, reach.near), far=np.minimum(queries.far, reach.far)
        )
        found = predictor.answer(window.given(predictor.config), own, window.target, both)
        rows.append(measure(found, window.labels(queries), queries, window.shape, box.diagonal))
        kept = scene < PICTURED and index == np.searchsorted(owner, scene)
        depth = np.where(queries.support, found.depth, np.nan)
        image = np.column_stack([depth, found.normal @ window.target.rotation, found.colour])
        views.append(image.astype("<f2").tobytes() if kept else b"")
    items = {"item": np.arange(len(owner))}
    scores = {
        name: np.ma.masked_invalid(np.array([row[name] for row in rows], dtype=np.float64))
        for name in rows[0]
    }
    return {"scores": items | scores, "views": items | {"view": np.array(views, dtype=object)}}
