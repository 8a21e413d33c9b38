"""How far the depths and poses of two frames are from showing one world."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Floats

_HIDDEN = 0.25
"""A point that is this much behind the surface that a camera sees is taken to be hidden by it."""

_LEAST_OVERLAP = 0.05
_PROBED = 4096
"""Points of each frame."""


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


class Probe(NamedTuple):
    """A frame's depth, and some of its points in its own axes."""

    camera: Camera
    depth: Array
    own: Floats

    @classmethod
    def of(cls, camera: Camera, depth: Array) -> "Probe":
        step = max(1, round((depth.size / _PROBED) ** 0.5))
        points = (depth[::step, ::step, None] * camera.own_rays(depth.shape, step)).reshape(-1, 3)
        return cls(camera, depth, points[~np.isnan(points[:, 0])])

    @property
    def points(self) -> Floats:
        return np.asarray(self.camera.position + self.own @ self.camera.rotation.T)


def disagreement(one: Probe, other: Probe) -> Disagreement | None:
    """None if they hardly overlap."""
    ways = [
        reproject(ours.points, theirs.camera, theirs.depth) for ours, theirs in ((one, other), (other, one))
    ]
    distance, seen = np.hstack(ways)
    shared = distance < (1 + _HIDDEN) * seen
    if shared.sum() <= _LEAST_OVERLAP * (len(one.own) + len(other.own)):
        return None
    error = np.abs(distance - seen)[shared]
    return Disagreement(np.median(error / seen[shared]), np.median(error))


def median(found: Iterable[Disagreement | None]) -> Disagreement | None:
    measured = list(filter(None, found))
    return Disagreement(*np.median(measured, axis=0)) if measured else None
