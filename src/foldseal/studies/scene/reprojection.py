"""Whether the depths and poses of a window's frames show one world."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from foldseal.data.dataset import Array
from foldseal.studies.scene.cameras import Camera, Floats

_HIDDEN = 0.25
"""A point that is this much behind the surface that a camera sees is taken to be hidden by it."""

_LEAST_OVERLAP = 0.05


class Disagreement(NamedTuple):
    """Medians, over the points that two frames share."""

    share: float
    """Of the depth."""
    metres: float


def reproject(points: Floats, camera: Camera, depth: Array) -> tuple[Floats, Floats]:
    """For the (N, 3) points that fall on known depth: their distance from the camera, and that depth."""
    u, v, w = (points @ camera.projection[:, :3].T + camera.projection[:, 3]).T
    ahead = w > 0
    places = (np.array([v[ahead], u[ahead]]) / w[ahead] + 1) / 2 * np.array(depth.shape)[:, None] - 0.5
    seen = map_coordinates(depth, places, order=1, cval=np.nan, prefilter=False)
    distance = np.linalg.norm(points[ahead] - camera.position, axis=1)
    return distance[~np.isnan(seen)], seen[~np.isnan(seen)]


def disagreements(
    cameras: Sequence[Camera], depths: Sequence[Array], clouds: Sequence[Floats]
) -> list[Disagreement | None]:
    """For each frame, the median over the others that it overlaps. `clouds` are points of each frame."""
    found: list[list[Disagreement]] = [[] for _ in cameras]
    for pair in combinations(range(len(cameras)), 2):
        ways = [reproject(clouds[one], cameras[other], depths[other]) for one, other in (pair, pair[::-1])]
        distance, seen = np.hstack(ways)
        shared = distance < (1 + _HIDDEN) * seen
        if shared.sum() > _LEAST_OVERLAP * sum(len(clouds[each]) for each in pair):
            error = np.abs(distance - seen)[shared]
            for each in pair:
                found[each].append(Disagreement(np.median(error / seen[shared]), np.median(error)))
    return [Disagreement(*np.median(each, axis=0)) if each else None for each in found]
