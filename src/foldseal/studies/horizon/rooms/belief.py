"""What the scorer is told of a state, and of each candidate pose.

It all follows from the views taken so far, the poses, and the box in which the task says that the target
lies. This module is never given the room. The box is cut into cells, each of which is probed at its centre.
"""

from collections.abc import Sequence
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.grid import CELLS, MOST_VIEWS, SIDE, STATE_ARRAYS
from foldseal.studies.horizon.rooms.camera import CLEARANCE, TANGENT, Camera, View, unit
from foldseal.studies.horizon.rooms.kernels import hidden_by, nearest_distances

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
    "gap_share": "the share of the present gap that it would see",
    "onward_best": "the most of the rest that a pose within reach of it would see, of those that seem open",
    "onward_mean": "and the mean over those poses",
    "onward_next": "the most that is then left to see from a pose within reach of that best one",
    "onward_far": "the most of the rest that a pose two moves away would see",
    "ways_open": "the count of the poses within its reach that seem open",
    "ways_seen": "and of those known to be free",
}

_COARSE = 16
"""The side of the image in which seen points hide others. A finer one has holes between them."""

_MARGIN = 0.08
_ALONG = np.array([0, 0.2, 0.4, 0.6])[:, None, None]


class _Seen(NamedTuple):
    """What some views show, of the cells and for each of the poses."""

    reached: Array
    occupied: Array
    gap: Array
    """Radii to the nearest point of the target."""
    clutter: Array
    """And of anything else."""
    hidden: Array
    """(poses, cells): whether any of the points hides it."""
    blocked: Array
    """(poses, cells): whether one that is off the target does."""
    clearance: Array
    """(poses,): metres to the nearest of the points."""
    in_the_open: Array
    """(poses,): whether it lies before the surface that a view shows."""
    walled_off: Array
    """(poses,): whether it lies behind furniture or a wall."""


class Description(NamedTuple):
    features: Array
    """(candidates, FEATURES)"""
    state_arrays: dict[str, Array]
    """With one row each."""
    candidate_arrays: dict[str, Array]


class Belief:
    """It keeps what each view shows. A scene's states share most of their views."""

    def __init__(self, low: Array, high: Array, cameras: Sequence[Camera], near: Array) -> None:
        """`near` is (poses, poses): whether one is within reach of another."""
        self._near = near
        self._centre, self._sides = (low + high) / 2, high - low
        self._radius = float(np.linalg.norm(self._sides)) / 2
        self._probes = self._centre + self._sides * CELLS
        self._positions = np.array([camera.position for camera in cameras])
        self._axes = np.array([camera.axes for camera in cameras])
        framings = [camera.project(self._probes, _COARSE) for camera in cameras]
        self._pixel, self._depth = map(np.array, zip(*framings, strict=True))
        self._seen = cache(self._see)

    def describe(self, views: Sequence[View], poses: Array) -> Description:
        """Of the state after these views, in which the cameras with these numbers are the candidates."""
        each = [self._seen(view) for view in views]
        reached, occupied, gap, clutter = (
            np.array(facts) for facts in zip(*(seen[:4] for seen in each), strict=True)
        )
        unseen = ~reached.any(axis=0)
        missing = unseen * gap.min(axis=0)
        first_gap = max(np.mean(~reached[0] * gap[0]), 1e-3)
        framed = self._pixel[poses] >= 0
        in_sight = (self._pixel >= 0) & ~reduce(or_, (seen.hidden for seen in each))
        visible = in_sight[poses]

        positions = self._positions[poses]
        earlier = np.array([view.camera.position for view in views])
        outward = unit(positions - self._centre)
        angles = np.arccos((outward @ unit(earlier - self._centre).T).clip(-1, 1))
        lines = np.array([positions + _ALONG * (end - positions) for end in (self._centre, earlier[-1])])
        free = np.any([view.reaches(lines.reshape(-1, 3)) for view in views], axis=0).reshape(
            lines.shape[:-1]
        )
        columns = {
            "distance": np.linalg.norm(positions - self._centre, axis=1) / self._radius,
            "elevation": outward[:, 2],
            "step": np.linalg.norm(positions - earlier[-1], axis=1),
            "nearest_angle": angles.min(axis=1),
            "mean_angle": angles.mean(axis=1),
            "framed": framed.mean(axis=1),
            "blocked": np.any([seen.blocked[poses] for seen in each], axis=0).mean(axis=1),
            "coverage": (visible & unseen).mean(axis=1),
            "gap_gain": (visible * missing).mean(axis=1) / first_gap,
            "sight_seen": free[0].mean(axis=0),
            "path_seen": free[1].mean(axis=0),
            "clearance": np.min([seen.clearance[poses] for seen in each], axis=0).clip(max=1),
            "views": len(views),
            "unseen": unseen.mean(),
            "gap": missing.mean() / first_gap,
            "first_gap": np.log(first_gap),
            "points": np.log1p(sum(len(view.target_points) for view in views)),
        } | self._onward(each, in_sight, missing, poses)
        features = np.empty((len(poses), len(FEATURES)), np.float32)
        for index, name in enumerate(FEATURES):
            features[:, index] = columns[name]

        grid = np.array([~unseen, occupied.any(axis=0), gap.min(axis=0) / 2, clutter.min(axis=0) / 2])
        history = np.zeros((1, MOST_VIEWS, 3), np.float32)
        history[0, : len(views)] = earlier[::-1] - self._centre
        pose = np.stack([positions - self._centre, self._axes[poses, 2]], axis=1)
        return Description(
            features,
            {
                "grid": (255 * grid).round().astype(np.uint8).reshape(1, *STATE_ARRAYS["grid"]),
                "box": self._sides[None].astype(np.float32),
                "views": history,
            },
            {"pose": pose.astype(np.float32), "visible": np.packbits(visible, axis=1)},
        )

    def _onward(
        self, each: Sequence[_Seen], in_sight: Array, missing: Array, poses: Array
    ) -> dict[str, Array]:
        """What could be seen in the moves after each candidate."""
        is_free = reduce(or_, (seen.in_the_open for seen in each))
        seems_open = is_free | ~reduce(or_, (seen.walled_off for seen in each))
        seems_open &= reduce(np.minimum, (seen.clearance for seen in each)) > CLEARANCE
        moves = (self._near & seems_open).astype(np.float32)
        sees = in_sight.astype(np.float32)
        share = (missing / (missing.sum() + 1e-6)).astype(np.float32)
        rest = (1 - sees[poses]) * share
        gains, first = rest @ sees.T, moves[poses]
        best = (gains * first).argmax(axis=1)
        return {
            "gap_share": sees[poses] @ share,
            "onward_best": (gains * first).max(axis=1),
            "onward_mean": (gains * first).sum(axis=1) / (1 + first.sum(axis=1)),
            "onward_next": ((rest * (1 - sees[best])) @ sees.T * moves[best]).max(axis=1),
            "onward_far": (gains * (first @ moves > 0)).max(axis=1),
            "ways_open": first.sum(axis=1),
            "ways_seen": first @ is_free,
        }

    def _see(self, view: View) -> _Seen:
        probes = np.ascontiguousarray(self._probes.T, np.float32)
        gap, clutter = (
            (nearest_distances(probes, np.ascontiguousarray(points, np.float32)) / self._radius).clip(max=2)
            for points in (view.target_points, view.points[~view.on_target])
        )
        cell = (
            (((view.target_points - self._centre) / self._sides + 0.5) * SIDE).astype(int).clip(0, SIDE - 1)
        )
        points, sort = np.ascontiguousarray(view.points.T), view.on_target.astype(np.int64)
        behind, clearance = hidden_by(
            points, sort, self._positions, self._axes, TANGENT, _COARSE, self._pixel, self._depth - _MARGIN
        )
        pixel, distance = view.camera.project(self._positions)
        is_before = distance < view.depth[pixel]
        return _Seen(
            reached=view.reaches(self._probes, _MARGIN),
            occupied=np.bincount(cell @ [SIDE**2, SIDE, 1], minlength=SIDE**3) > 0,
            gap=gap,
            clutter=clutter,
            hidden=behind[0] | behind[1],
            blocked=behind[0],
            clearance=clearance,
            in_the_open=(pixel >= 0) & is_before,
            walled_off=(pixel >= 0) & ~is_before & ~view.on_target[pixel],
        )
