"""A pinhole depth camera, and what it has recorded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.rooms.kernels import projected

SIDE = 40
"""Pixels, of a square image."""

CLEARANCE = 0.12
"""Metres: the room that a camera needs."""

TANGENT = float(np.tan(np.radians(50 / 2)))
"""Of half the field of view."""


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


_ACROSS = TANGENT * (2 * (np.indices((SIDE, SIDE)).reshape(2, -1).T + 0.5) / SIDE - 1)
_RAYS = unit(np.column_stack([_ACROSS, np.ones(SIDE**2)]))


@dataclass(frozen=True, eq=False)
class Camera:
    position: Array
    axes: Array
    """The rows are right, up and ahead."""

    @cached_property
    def rays(self) -> Array:
        """(SIDE², 3): a unit vector through each pixel's centre."""
        return np.asarray((self.axes.T @ _RAYS.T).T)

    def project(self, points: Array, side: int = SIDE) -> tuple[Array, Array]:
        """Each of the (N, 3) points' pixel in an image of that `side`, or −1 outside it, and its distance."""
        return projected(self.position, self.axes, TANGENT, side, np.ascontiguousarray(points.T))


def aimed(positions: Array, aims: Array) -> list[Camera]:
    """A camera at each position, which looks at its aim and never rolls."""
    ahead = unit(aims - positions)
    right = unit(np.cross(ahead, [0, 0, 1]))
    return list(map(Camera, positions, np.stack([right, np.cross(right, ahead), ahead], axis=1)))


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    depth: Array
    """(SIDE²,): along each ray, with the sensor's noise."""
    on_target: Array
    """(SIDE²,): the target's mask in the image."""

    @cached_property
    def points(self) -> Array:
        return np.asarray((self.camera.position[:, None] + self.depth * self.camera.rays.T).T)

    @cached_property
    def target_points(self) -> Array:
        return np.ascontiguousarray(self.points[self.on_target])

    def reaches(self, points: Array, margin: float = 0) -> Array:
        """Whether each lies in the image, and at most `margin` behind the surface that it shows."""
        pixel, distance = self.camera.project(points)
        return np.asarray((pixel >= 0) & (distance <= self.depth[pixel] + margin))
