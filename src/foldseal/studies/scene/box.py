"""The metric bounds of a state, in the anchor's frame, and the rays that meet them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.studies.scene.cameras import Camera, Floats, Shape
from foldseal.studies.scene.settings import Task


class Queries(NamedTuple):
    """Rays in the anchor's frame, with the distances at which each enters and leaves the box."""

    origin: Floats
    direction: Floats
    """(rays, 3), as the origin is."""
    near: Floats
    far: Floats

    @property
    def support(self) -> NDArray[np.bool_]:
        return self.far > self.near

    def select(self, rays: np.ndarray | slice) -> "Queries":
        return Queries(*(array[rays] for array in self))


@dataclass(frozen=True)
class Box:
    low: Floats
    high: Floats
    """x, y and z."""
    reach: float = np.inf
    """The greatest distance along a ray."""

    @classmethod
    def declared(cls, settings: Task) -> "Box":
        low, high = np.array([settings["bounds"][axis] for axis in "xyz"], dtype=np.float64).T
        return cls(low, high, settings["max_range"] or np.inf)

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.high - self.low))

    def centres(self, grid: Shape) -> Floats:
        """(D, H, W, 3): the x, y and z of the middle of each cell. D runs along z, and W along x."""
        shares = (np.indices(grid)[::-1].transpose(1, 2, 3, 0) + 0.5) / grid[::-1]
        return np.asarray(self.low + shares * (self.high - self.low))

    def queries(self, camera: Camera, shape: Shape) -> Queries:
        """One for each pixel, by the slab test. No label plays a part."""
        direction = camera.rays(shape).reshape(-1, 3)
        with np.errstate(divide="ignore", invalid="ignore"):
            one, other = (self.low - camera.position) / direction, (self.high - camera.position) / direction
        near = np.fmin(one, other).max(axis=1).clip(min=0)
        far = np.fmax(one, other).min(axis=1).clip(max=self.reach)
        return Queries(np.broadcast_to(camera.position, direction.shape), direction, near, far)
