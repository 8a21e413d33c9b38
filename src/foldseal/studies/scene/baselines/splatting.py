"""The context's measured depth, carried into the target's view."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt, zoom

from foldseal.data.dataset import Dataset
from foldseal.integer_codes import Array
from foldseal.studies.scene.baselines.means import MeanDepth, mean_depth
from foldseal.studies.scene.baselines.surfaces import normals, view_of
from foldseal.studies.scene.box import Box, Queries
from foldseal.studies.scene.cameras import Camera, Floats
from foldseal.studies.scene.predictors import View
from foldseal.studies.scene.settings import Access, Task
from foldseal.studies.scene.windows import Context

_FINER = 5
"""Points for each pixel of the context, along each axis."""

_REACH = 0.15
"""Pixels, from a point to the middle of the target's pixel that takes it."""

_ONE_SURFACE = 0.05
"""The share of their depth by which its points may differ."""


@dataclass(frozen=True)
class Reprojection:
    config: Access
    blind: MeanDepth
    """It answers where no point falls into the target's view."""

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        shape = context.images.shape[1:3]
        points, colours = _cloud(context)
        u, v, w = target.projection[:, :3] @ points.T + target.projection[:, 3:]
        places = (np.array([v, u]) / w.clip(1e-9) + 1) / 2 * np.array(shape)[:, None] - 0.5
        pixels = places.round()
        hits = (np.abs(places - pixels) <= _REACH) & (pixels >= 0) & (pixels < np.array(shape)[:, None])
        taken = hits.all(axis=0) & (w > 0)
        pixel = np.ravel_multi_index(tuple(pixels[:, taken].astype(int)), shape)
        distance = np.linalg.norm(points[taken] - target.position, axis=1)

        nearest = np.full(len(queries.near), np.inf)
        np.minimum.at(nearest, pixel, distance)
        in_front = distance <= (1 + _ONE_SURFACE) * nearest[pixel]
        count, *sums = (
            np.bincount(pixel, in_front * values, len(nearest)).reshape(shape)
            for values in (1, distance, *colours[taken].T)
        )
        if not count.any():
            return self.blind.answer(context, box, target, queries)
        # A hole takes the nearest pixel that has a point.
        donor = tuple(distance_transform_edt(count == 0, return_distances=False, return_indices=True))
        found = (np.dstack(sums) / count.clip(1)[..., None])[donor]
        return view_of(queries, found[..., 0], found[..., 1:] / 255, normals(target, found[..., 0]))


def reprojection(training: Dataset, task: Task) -> Reprojection:
    return Reprojection({**task, "whole_scene": False, "context_depth": True}, mean_depth(training, task))


def _cloud(context: Context) -> tuple[Floats, Array]:
    """The known points of all views, and their colours."""
    points, colours = [], []
    for camera, image, depth in zip(context.cameras, context.images, np.asarray(context.depths), strict=True):
        smooth, stepped = (
            zoom(depth, _FINER, order=order, mode="nearest", grid_mode=True) for order in (1, 0)
        )
        fine = np.where(np.abs(smooth - stepped) < _ONE_SURFACE / 2 * stepped, smooth, stepped)
        points.append(camera.points(fine)[~np.isnan(fine)])
        colours.append(image.repeat(_FINER, axis=0).repeat(_FINER, axis=1)[~np.isnan(fine)])
    return np.vstack(points), np.vstack(colours)
