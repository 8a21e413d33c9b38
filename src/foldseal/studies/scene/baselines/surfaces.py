"""The answer of a baseline that finds one surface for each pixel of the target."""

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.scene.box import Queries
from foldseal.studies.scene.cameras import Camera, unit
from foldseal.studies.scene.predictors import View


def view_of(queries: Queries, depth: Array, colour: Array, normal: Array) -> View:
    """From images. A surface outside the box is not visible, and its depth is that of the box's side."""
    depth = depth.ravel()
    inside = 1.0 * ((depth >= queries.near) & (depth <= queries.far))
    depth = np.where(queries.support, depth.clip(queries.near, queries.far), 0)
    normal = np.nan_to_num(unit(normal.reshape(-1, 3)))
    return View(inside, depth, inside[:, None] * colour.reshape(-1, 3), normal, 0 * depth)


def normals(camera: Camera, depth: Array) -> Array:
    """They face the camera, and are not of unit length."""
    points = camera.points(depth)
    normal = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    return np.asarray(-np.sign(np.sum(normal * (points - camera.position), axis=-1, keepdims=True)) * normal)
