"""A room with a pool of camera poses: which may follow which, and the error of what they reconstruct."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.grid import CANDIDATE_ARRAYS, STATE_ARRAYS
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.rooms.belief import FEATURES, Belief
from foldseal.studies.horizon.rooms.camera import CLEARANCE, SIDE, Camera, View, aimed
from foldseal.studies.horizon.rooms.furnishing import furnish
from foldseal.studies.horizon.rooms.kernels import least_error, nearest_distances

POSES = 96

REACH = 1.6
"""Metres. Every pose within it is on offer."""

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
    return Contract([*FEATURES, *extra], "rooms/2", extra, (), STATE_ARRAYS, CANDIDATE_ARRAYS)


class World:
    """Everything about it follows from its seed."""

    def __init__(self, seed: Sequence[int]) -> None:
        rng = np.random.default_rng(seed)
        self.room = room = furnish(rng)
        corners = room.target.corners().reshape(-1, 3)
        self._box = corners.min(axis=0), corners.max(axis=0)
        self.cameras = _cameras(*self._box, rng)
        self._surface = room.target.surface(_SURFACE, rng)
        self._noise = rng.normal(size=(POSES, SIDE**2))
        self.view = cache(self._view)

        positions = np.array([camera.position for camera in self.cameras])
        moves = positions - positions[:, None]
        free = room.is_free(positions, CLEARANCE)
        self._offered = (np.linalg.norm(moves, axis=-1) < REACH) & ~np.eye(POSES, dtype=bool)
        self._legal = self._offered & free & free[:, None]
        self._gaps = np.full((POSES, len(self._surface)), np.inf, dtype=np.float32)
        self._misfit, self._points = np.zeros((2, POSES))
        samples = np.ascontiguousarray(self._surface.T, np.float32)
        for pose in np.flatnonzero(free):
            self._legal[pose] &= room.everything.hit(positions[pose], moves[pose]) > 1
            points = self.view(pose).target_points
            self._gaps[pose] = nearest_distances(samples, points.astype(np.float32))
            self._misfit[pose] = np.abs(room.target.distance(points)).sum()
            self._points[pose] = len(points)
        self.starts = np.flatnonzero((self._points >= _FIRST_POINTS) & (self._legal.sum(axis=1) > 1))

    def candidates(self, path: Path) -> tuple[Array, Array]:
        """The poses on offer, and whether each is legal: in bounds, outside everything, with a free way."""
        offered = self._offered[path[-1]].copy()
        offered[[*path]] = False
        return np.flatnonzero(offered), self._legal[path[-1], offered]

    def offers(self, path: Path, privileged: bool = False) -> Offers:
        poses, legal = self.candidates(path)
        features, of_state, of_candidates = self._belief.describe([*map(self.view, path)], poses)
        if privileged:
            features = np.column_stack([features, np.nan_to_num(self.returns(path, 1)).astype(np.float32)])
        return Offers(
            contract(privileged), features, np.array([len(poses)]), legal, None, of_state, of_candidates
        )

    def error(self, path: Path, steps: int = 0) -> float:
        """E, in metres: the mean distance from the points to the target's surface, plus the reverse.

        With `steps`, it is the least that so many further views can leave.
        """
        return least_error(np.array(path), steps, self._legal, self._gaps, self._misfit, self._points)

    def returns(self, path: Path, steps: int) -> Array:
        """For each candidate, the most that (E now − E at the end)/E₀ can be, by trying every way on.

        For one step that is its reward. It is NaN for an illegal one.
        """
        poses, legal = self.candidates(path)
        least = np.full(len(poses), np.nan)
        least[legal] = [self.error([*path, pose], steps - 1) for pose in poses[legal]]
        return np.asarray((self.error(path) - least) / self.error(path[:1]))

    @cached_property
    def _belief(self) -> Belief:
        return Belief(*self._box, self.cameras, self._offered)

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
    return aimed(positions, centre + rng.normal(0, 0.2, (POSES, 3)))
