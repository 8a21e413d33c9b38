"""What the scorer is told of each candidate pose.

It all follows from the views taken so far, the candidates' poses, and the box in which the task says that the
target lies. This module is never given the room.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from foldseal.integer_codes import Array
from foldseal.studies.horizon.rooms.camera import Camera, View, unit

FEATURES = {
    "distance": "from the pose to the box's centre, in radii of the box",
    "elevation": "the sine of its angle above that centre",
    "step": "metres from the present pose",
    "nearest_angle": "radians to the nearest earlier view, seen from the centre",
    "mean_angle": "and the mean over those views",
    "framed": "the share of the box in its image",
    "blocked": "the share behind furniture or walls that have been seen",
    "coverage": "the share that is unseen so far, framed, and behind nothing that has been seen",
    "gap_gain": "the same, weighted by the distance to the nearest point of the target, over first_gap",
    "sight_seen": "the share of its line of sight known to be free",
    "path_seen": "the share of the way there known to be free",
    "clearance": "metres to the nearest surface seen, up to 1",
    "views": "taken so far",
    "unseen": "the share of the box that no view has reached",
    "gap": "the same, weighted by the distance to the nearest point of the target, over first_gap",
    "first_gap": "the logarithm of that weighted share after the first view, in radii",
    "points": "the logarithm of the count of the target's points",
}

_PROBES = 7
"""Along each side of the box."""

_COARSE = 16
"""The side of the image in which seen points hide others. A finer one has holes between them."""

_MARGIN = 0.08
_ALONG = np.array([0, 0.2, 0.4, 0.6])[:, None, None]


class _Occlusion(NamedTuple):
    """What the points of one view mean for one camera."""

    hidden: Array
    """For each probe, whether any of them hides it."""
    blocked: Array
    """For each probe, whether one that is off the target does."""
    clearance: float
    """Metres to the nearest of them."""


class Belief:
    """It keeps what each view, and each view with each camera, adds. A scene's states share most of that."""

    def __init__(self, low: Array, high: Array) -> None:
        self._centre = (low + high) / 2
        self._radius = float(np.linalg.norm(high - low)) / 2
        self._probes = low + (high - low) * (np.indices((_PROBES,) * 3).reshape(3, -1).T + 0.5) / _PROBES
        self._of_view = cache(self._view_facts)
        self._of_pair = cache(self._pair_facts)
        self._framing = cache(lambda camera: camera.project(self._probes, _COARSE))

    def describe(self, views: Sequence[View], cameras: Sequence[Camera]) -> Array:
        """(cameras, FEATURES)"""
        reached, gaps = map(np.array, zip(*map(self._of_view, views), strict=True))
        unseen = ~reached.any(axis=0)
        gap = unseen * gaps.min(axis=0)
        first_gap = max(np.mean(~reached[0] * gaps[0]), 1e-3)
        pairs = [[self._of_pair(view, camera) for camera in cameras] for view in views]
        hidden = np.array([[pair.hidden for pair in row] for row in pairs])
        blocked = np.array([[pair.blocked for pair in row] for row in pairs])
        clearance = np.array([[pair.clearance for pair in row] for row in pairs])
        framed = np.array([self._framing(camera)[0] >= 0 for camera in cameras])
        visible = framed & ~hidden.any(axis=0)

        positions = np.array([camera.position for camera in cameras])
        here = views[-1].camera.position
        outward = unit(positions - self._centre)
        earlier = unit(np.array([view.camera.position for view in views]) - self._centre)
        angles = np.arccos((outward @ earlier.T).clip(-1, 1))
        lines = np.array([positions + _ALONG * (end - positions) for end in (self._centre, here)])
        points = lines.reshape(-1, 3)
        free = np.any([view.reaches(points) for view in views], axis=0).reshape(lines.shape[:-1])
        columns = {
            "distance": np.linalg.norm(positions - self._centre, axis=1) / self._radius,
            "elevation": outward[:, 2],
            "step": np.linalg.norm(positions - here, axis=1),
            "nearest_angle": angles.min(axis=1),
            "mean_angle": angles.mean(axis=1),
            "framed": framed.mean(axis=1),
            "blocked": blocked.any(axis=0).mean(axis=1),
            "coverage": (visible & unseen).mean(axis=1),
            "gap_gain": (visible * gap).mean(axis=1) / first_gap,
            "sight_seen": free[0].mean(axis=0),
            "path_seen": free[1].mean(axis=0),
            "clearance": clearance.min(axis=0).clip(max=1),
            "views": len(views),
            "unseen": unseen.mean(),
            "gap": gap.mean() / first_gap,
            "first_gap": np.log(first_gap),
            "points": np.log1p(sum(view.on_target.sum() for view in views)),
        }
        return np.stack(np.broadcast_arrays(*(columns[name] for name in FEATURES)), axis=1)

    def _view_facts(self, view: View) -> tuple[Array, Array]:
        """Whether it reached each probe, and each one's distance to its points of the target, in radii."""
        gaps = KDTree(view.points[view.on_target]).query(self._probes)[0] / self._radius
        return view.reaches(self._probes, _MARGIN), gaps.clip(max=2)

    def _pair_facts(self, view: View, camera: Camera) -> _Occlusion:
        pixel, distance = camera.project(view.points, _COARSE)
        cell, depth = self._framing(camera)
        nearest = np.full((2, _COARSE**2 + 1), np.inf)  # the spare cell is for all that is outside the image
        np.minimum.at(nearest, (view.on_target.astype(np.int64), pixel), distance)
        behind = (cell >= 0) & (depth > nearest[:, cell] + _MARGIN)
        return _Occlusion(behind.any(axis=0), behind[0], distance.min())
