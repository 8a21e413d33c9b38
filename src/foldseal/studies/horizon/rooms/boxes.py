"""Upright boxes, of which everything in a room is made. Lengths are in metres, and z points up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.rooms.kernels import box_distances, first_hits


@dataclass(frozen=True)
class Boxes:
    centre: Array
    """(B, 3)"""
    half: Array
    """(B, 3): half of each side."""
    yaw: Array
    """(B,): radians about z."""

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> "Boxes":
        return cls(
            np.concatenate([part.centre for part in parts]),
            np.concatenate([part.half for part in parts]),
            np.concatenate([part.yaw for part in parts]),
        )

    def placed(self, position: Array, yaw: float) -> "Boxes":
        return Boxes(turned(self.centre, yaw) + position, self.half, self.yaw + yaw)

    def corners(self) -> Array:
        """(B, 8, 3). The first four go round the bottom."""
        signs = np.array([(x, y, z) for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))])
        return np.asarray(self.centre[:, None] + turned(signs * self.half[:, None], self.yaw[:, None]))

    def distance(self, points: Array) -> Array:
        """From (N, 3) points to the nearest box: (N,), and negative inside one."""
        return box_distances(self.centre, self.half, self.yaw, np.ascontiguousarray(points.T))

    def hit(self, origin: Array, rays: Array) -> Array:
        """The least t ≥ 0 at which origin + t·ray meets a box, for (N, 3) rays: (N,), and inf for a miss."""
        start = turned(origin - self.centre, -self.yaw)
        return first_hits(start, self.half, self.yaw, np.ascontiguousarray(rays.T))

    def surface(self, count: int, rng: np.random.Generator) -> Array:
        """Points spread evenly over the faces, but for those inside another box or on the floor."""
        areas = (self.half.prod(axis=1, keepdims=True) / self.half).ravel()
        box, axis = np.divmod(rng.choice(len(areas), 2 * count, p=areas / areas.sum()), 3)
        local = rng.uniform(-1, 1, (2 * count, 3))
        normal = np.eye(3)[axis] * rng.choice([-1, 1], (2 * count, 1))
        local = np.where(normal, normal, local) * self.half[box]
        points, outside = (
            self.centre[box] + turned(local + lift * normal, self.yaw[box]) for lift in (0, 1e-3)
        )
        return np.asarray(points[(self.distance(outside) > 0) & (outside[:, 2] > 0)][:count])


def turned(vectors: Array, yaw: Array | float) -> Array:
    """About z. `yaw` is one angle, or has the vectors' shape but for their last axis."""
    x, y = vectors[..., 0], vectors[..., 1]
    cos, sin = np.cos(yaw), np.sin(yaw)
    result = vectors.astype(np.float64)
    result[..., 0], result[..., 1] = cos * x - sin * y, sin * x + cos * y
    return result
