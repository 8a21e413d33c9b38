"""The metric bounds of a state, in the anchor's frame, and the rays that meet them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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

    def cells(self, grid: Shape, device: torch.device | str = "cpu") -> Tensor:
        """(3, D, H, W): the x, y and z of the middle of each cell. D runs along z, and W along x."""
        axes = (
            (low + (high - low) * (torch.arange(count, device=device) + 0.5) / count)
            for low, high, count in zip(self.low[::-1].tolist(), self.high[::-1].tolist(), grid, strict=True)
        )
        return torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1])

    def queries(self, camera: Camera, shape: Shape) -> Queries:
        """One for each pixel, by the slab test. No label plays a part."""
        direction = camera.rays(shape).reshape(-1, 3)
        with np.errstate(divide="ignore", invalid="ignore"):
            one, other = (self.low - camera.position) / direction, (self.high - camera.position) / direction
        near = np.fmin(one, other).max(axis=1).clip(min=0)
        far = np.fmax(one, other).min(axis=1).clip(max=self.reach)
        return Queries(np.broadcast_to(camera.position, direction.shape), direction, near, far)
