"""Cameras as tensors. Geometry is in float32, whatever the precision of the networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from foldseal.studies.scene.cameras import Camera, Shape

_RIM = 0.02
"""A view fades out over this much of its half-width, so that rounding cannot flip a point."""


class Sighting(NamedTuple):
    """Where points fall in each view."""

    places: Tensor
    """(views, points, 2): u and v, which run from −1 to 1 over the image."""
    depth: Tensor
    """(views, points): planar, and negative behind the camera."""

    @property
    def ahead(self) -> Tensor:
        return (self.depth / _RIM).clamp(0, 1)

    @property
    def framed(self) -> Tensor:
        """1 for a point in the view, and 0 for one outside it."""
        farthest = torch.maximum(*self.places.abs().unbind(dim=2))
        return ((1 - farthest) / _RIM).clamp(0, 1) * self.ahead

    def sampled(self, maps: Tensor) -> Tensor:
        """From (views, channels, height, width) to (views, channels, points). Rims continue outward."""
        places = self.places[:, None]
        return grid_sample(maps.float(), places, padding_mode="border", align_corners=False)[:, :, 0]


@dataclass(frozen=True)
class Rig:
    """Several cameras. Each matrix is scaled so that its rays advance by one metre of planar depth."""

    matrices: Tensor
    """(views, 3, 3), from (u, v, 1) to a ray in the anchor's frame."""
    projections: Tensor
    """(views, 3, 4)."""
    positions: Tensor

    @classmethod
    def of(cls, cameras: Sequence[Camera], device: torch.device | str = "cpu") -> "Rig":
        scaled = [Camera(camera.matrix / abs(camera.matrix[2, 2]), camera.pose) for camera in cameras]
        arrays = (
            [camera.rotation @ camera.matrix for camera in scaled],
            [camera.projection for camera in scaled],
            [camera.position for camera in scaled],
        )
        return cls(*(torch.tensor(np.array(own), dtype=torch.float32, device=device) for own in arrays))

    def __getitem__(self, views: list[int]) -> "Rig":
        return Rig(self.matrices[views], self.projections[views], self.positions[views])

    def rays(self, shape: Shape) -> Tensor:
        """(views, 3, height, width). Their lengths turn planar depth into the distance along a ray."""
        v, u = (
            (torch.arange(length, device=self.matrices.device) + 0.5) * 2 / length - 1 for length in shape
        )
        across, down, ahead = self.matrices[..., None, None].unbind(dim=2)
        return across * u + down * v[:, None] + ahead

    def sight(self, points: Tensor) -> Sighting:
        """Of (3, points) in the anchor's frame."""
        with torch.autocast(points.device.type, enabled=False):
            u, v, depth = (self.projections[..., :3] @ points + self.projections[..., 3:]).unbind(dim=1)
        nearness = 1 / depth.clamp(min=1e-3)
        return Sighting(torch.stack([u * nearness, v * nearness], dim=2).clamp_(-4, 4), depth)
