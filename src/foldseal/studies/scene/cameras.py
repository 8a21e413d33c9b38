"""Cameras with OpenCV's axes: x right, y down, z ahead. Lengths are in metres, and all is in float64."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Shape = tuple[int, ...]
"""Of an image: its height and width."""


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera that has no resolution of its own: its methods take the image's shape."""

    matrix: Floats
    """(3, 3), from (u, v, 1) to a ray. u and v run from −1 to 1 across and down the image."""
    pose: Floats
    """(4, 4), from the camera to the world."""

    @property
    def position(self) -> Floats:
        return self.pose[:3, 3]

    @property
    def rotation(self) -> Floats:
        return self.pose[:3, :3]

    def own_rays(self, shape: Shape, step: int = 1) -> Floats:
        """(height, width, 3): unit rays through each `step`th pixel's middle, in the camera's axes."""
        v, u = (2 * (np.arange(0, length, step) + 0.5) / length - 1 for length in shape)
        return unit(u[:, None] * self.matrix[:, 0] + v[:, None, None] * self.matrix[:, 1] + self.matrix[:, 2])

    def rays(self, shape: Shape) -> Floats:
        """(height, width, 3): unit rays through each pixel's middle, in the world's axes."""
        return self.own_rays(shape) @ self.rotation.T

    def points(self, depth: NDArray[np.floating]) -> Floats:
        """`depth` is the distance along each pixel's ray."""
        return np.asarray(self.position + depth[..., None] * self.rays(depth.shape))

    @property
    def projection(self) -> Floats:
        """(3, 4), from a point of the world to a multiple of its (u, v, 1), which is positive ahead."""
        return np.asarray(np.linalg.solve(self.matrix, np.linalg.inv(self.pose)[:3]))

    def seen_from(self, anchor: "Camera") -> "Camera":
        """Positions are subtracted first, so that a distant origin costs no digits."""
        back = np.linalg.inv(anchor.rotation)
        return Camera(self.matrix, rigid(back @ self.rotation, back @ (self.position - anchor.position)))


def pinhole(fx: float, fy: float, cx: float, cy: float, shape: Shape) -> Floats:
    """The (3, 3) `matrix` of a `Camera`, from its intrinsics in the pixels of an image of `shape`.

    The middle of the first pixel is (0, 0), as in OpenCV.
    """
    height, width = shape
    return np.array(
        [
            [width / 2 / fx, 0, ((width - 1) / 2 - cx) / fx],
            [0, height / 2 / fy, ((height - 1) / 2 - cy) / fy],
            [0, 0, 1],
        ]
    )


def rigid(rotation: Floats, position: Floats) -> Floats:
    return np.vstack([np.column_stack([rotation, position]), [0, 0, 0, 1]])


def unit(vectors: NDArray[np.floating]) -> Floats:
    """NaN for a vector of no length."""
    with np.errstate(invalid="ignore"):
        return np.asarray(vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None])
