"""A room with a pool of camera poses: which may follow which, and the error of what they reconstruct."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from foldseal.integer_codes import Array
from foldseal.studies.horizon.choosers import Offers
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.rooms.belief import FEATURES, Belief
from foldseal.studies.horizon.rooms.camera import Camera, View
from foldseal.studies.horizon.rooms.furnishing import furnish

POSES = 96
CANDIDATES = 12
"""The most poses on offer from any one."""

_STEP = 2.0
"""Metres: the longest move."""

_CLEARANCE = 0.12
"""Metres: the room that a camera needs."""

_NOISE = 0.002
"""The standard deviation of a depth of 1 m. It grows with the depth's square."""

_SURFACE = 400
"""Points of the target, from which the error is measured."""

_FIRST_POINTS = 30
"""The fewest pixels of the target in a view that a chain may start from."""

_PRIVILEGED = "true_gain"

Path = Sequence[int]
"""The poses taken so far."""


def contract(privileged: bool) -> Contract:
    extra = [_PRIVILEGED] if privileged else []
    return Contract([*FEATURES, *extra], "rooms/1", extra)


class World:
    """Everything about it follows from its seed."""

    def __init__(self, seed: Sequence[int]) -> None:
        rng = np.random.default_rng(seed)
        self.room = room = furnish(rng)
        corners = room.target.corners().reshape(-1, 3)
        low, high = corners.min(axis=0), corners.max(axis=0)
        self.cameras = _cameras(low, high, rng)
        self._belief = Belief(low, high)
        self._surface = room.target.surface(_SURFACE, rng)
        self._noise = rng.normal(size=(POSES, len(self.cameras[0].rays)))
        self.view = cache(self._view)

        positions = np.array([camera.position for camera in self.cameras])
        free = room.is_free(positions, _CLEARANCE)
        self._offered, self._legal = np.zeros((2, POSES, POSES), dtype=bool)
        self._gaps = np.full((POSES, len(self._surface)), np.inf, dtype=np.float32)
        self._misfit, self._points = np.zeros((2, POSES))
        for pose in np.flatnonzero(free):
            moves = positions - positions[pose]
            near = np.flatnonzero((np.linalg.norm(moves, axis=1) < _STEP) & moves.any(axis=1))
            near = rng.permutation(near)[: rng.integers(CANDIDATES // 2, CANDIDATES + 1)]
            self._offered[pose, near] = True
            self._legal[pose, near] = free[near] & (room.everything.hit(positions[pose], moves[near]) > 1)
            view = self.view(pose)
            if len(points := view.points[view.on_target]):
                self._gaps[pose] = KDTree(points).query(self._surface)[0]
                self._misfit[pose] = np.abs(room.target.distance(points)).sum()
                self._points[pose] = len(points)
        self.starts = np.flatnonzero((self._points >= _FIRST_POINTS) & (self._legal.sum(axis=1) > 1))

    def candidates(self, path: Path) -> tuple[Array, Array]:
        """The poses on offer, and whether each is legal: in bounds, outside everything, with a free way."""
        poses = np.setdiff1d(np.flatnonzero(self._offered[path[-1]]), path)
        return poses, self._legal[path[-1], poses]

    def offers(self, path: Path, privileged: bool = False) -> Offers:
        poses = self.candidates(path)[0]
        agreed = contract(privileged)
        features = np.zeros((0, len(FEATURES)))
        if len(poses):
            features = self._belief.describe([*map(self.view, path)], [self.cameras[pose] for pose in poses])
        if privileged:
            features = np.column_stack([features, np.nan_to_num(self.returns(path, 1))])
        return Offers(agreed, features.astype(np.float32), np.array([len(poses)]))

    def error(self, path: Path) -> float:
        """E, in metres: the mean distance from the points to the target's surface, plus the reverse."""
        return float(self._errors(self._gaps[[*path]].min(axis=0)[None], np.array([path]))[0])

    def returns(self, path: Path, steps: int) -> Array:
        """For each candidate, the most that (E now − E at the end)/E₀ can be, by trying every way on.

        For one step that is its reward. It is NaN for an illegal one.
        """
        poses = self.candidates(path)[0]
        least = np.full(POSES, np.nan)
        paths = np.array([path])
        gaps = self._gaps[[*path]].min(axis=0)[None]
        for depth in range(steps):
            allowed = self._legal[paths[:, -1]]
            np.put_along_axis(allowed, paths, False, axis=1)
            if depth:  # a way with no legal move ends here
                ended = ~allowed.any(axis=1)
                np.fmin.at(least, paths[ended, len(path)], self._errors(gaps[ended], paths[ended]))
            parent, pose = np.nonzero(allowed)
            paths = np.column_stack([paths[parent], pose])
            gaps = np.minimum(gaps[parent], self._gaps[pose])
        np.fmin.at(least, paths[:, len(path)], self._errors(gaps, paths))
        return np.asarray((self.error(path) - least[poses]) / self.error(path[:1]))

    def _errors(self, gaps: Array, paths: Array) -> Array:
        accuracy = self._misfit[paths].sum(axis=1) / self._points[paths].sum(axis=1)
        return np.asarray(accuracy + gaps.mean(axis=1, dtype=np.float64))

    def _view(self, pose: int) -> View:
        camera = self.cameras[pose]
        depth, on_target = self.room.hit(camera.position, camera.rays)
        return View(camera, depth + _NOISE * depth**2 * self._noise[pose], on_target)


def _cameras(low: Array, high: Array, rng: np.random.Generator) -> list[Camera]:
    """Around the target's box, and aimed somewhere near its middle. Nothing is known of the room yet."""
    centre = (low + high) / 2
    radius = np.linalg.norm((high - low)[:2]) / 2
    angle, away, height = rng.uniform([0, radius + 0.3, 0.25], [2 * np.pi, radius + 1.6, 2.3], (POSES, 3)).T
    positions = np.column_stack([centre[0] + away * np.cos(angle), centre[1] + away * np.sin(angle), height])
    return list(map(Camera, positions, centre + rng.normal(0, 0.2, (POSES, 3))))
