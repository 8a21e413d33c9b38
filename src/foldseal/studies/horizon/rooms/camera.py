"""A pinhole depth camera, and what it has recorded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldseal.integer_codes import Array

SIDE = 40
"""Pixels, of a square image."""

_TANGENT = np.tan(np.radians(50 / 2))


@dataclass(frozen=True, eq=False)
class Camera:
    position: Array
    aim: Array
    """The point that it looks at. It never rolls."""

    @cached_property
    def axes(self) -> Array:
        """The rows are right, up and ahead."""
        ahead = unit(self.aim - self.position)
        right = unit(np.cross(ahead, [0, 0, 1]))
        return np.array([right, np.cross(right, ahead), ahead])

    @cached_property
    def rays(self) -> Array:
        """(SIDE², 3): a unit vector through each pixel's centre."""
        across = _TANGENT * (2 * (np.indices((SIDE, SIDE)).reshape(2, -1).T + 0.5) / SIDE - 1)
        return unit(np.column_stack([across, np.ones(len(across))]) @ self.axes)

    def project(self, points: Array, side: int = SIDE) -> tuple[Array, Array]:
        """Each point's pixel in an image of that `side`, or −1 outside it, and its distance."""
        local = (points - self.position) @ self.axes.T
        cell = np.floor((local[:, :2] / (_TANGENT * local[:, 2:].clip(min=1e-9)) + 1) * side / 2)
        inside = (local[:, 2] > 0) & np.all((cell >= 0) & (cell < side), axis=1)
        return np.where(inside, cell @ [side, 1], -1).astype(np.int64), np.linalg.norm(local, axis=1)


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    depth: Array
    """(SIDE²,): along each ray, with the sensor's noise."""
    on_target: Array
    """(SIDE²,): the target's mask in the image."""

    @cached_property
    def points(self) -> Array:
        return np.asarray(self.camera.position + self.depth[:, None] * self.camera.rays)

    def reaches(self, points: Array, margin: float = 0) -> Array:
        """Whether each lies in the image, and at most `margin` behind the surface that it shows."""
        pixel, distance = self.camera.project(points)
        return np.asarray((pixel >= 0) & (distance <= self.depth[pixel] + margin))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
