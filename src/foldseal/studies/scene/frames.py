"""A posed frame that has not been read yet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Shape, unit


@dataclass(frozen=True)
class Frame:
    """Its images are read when they are asked for, each at its own resolution."""

    name: str
    camera: Camera
    colour: Callable[[], Array]
    """(height, width, 3) bytes."""
    depth: Callable[[], Array]
    """Metres along each ray. NaN is unknown."""
    normal: Callable[[], Array] | None = None
    """In the camera's axes. Without it, they follow from the depth."""

    def colour_at(self, shape: Shape) -> Array:
        return np.asarray(Image.fromarray(self.colour()).resize((shape[1], shape[0]), Image.Resampling.BOX))

    def depth_at(self, shape: Shape) -> Array:
        return nearest(self.depth(), shape)

    def normal_at(self, shape: Shape) -> Array:
        """Each faces the camera."""
        normal = (
            nearest(self.normal(), shape) if self.normal else _of_depth(self.camera, self.depth_at(shape))
        )
        faces_away = np.sum(normal * self.camera.own_rays(shape), axis=-1, keepdims=True) > 0
        return np.where(faces_away, -1, 1) * unit(normal)


Scenes = Mapping[str, Sequence[Sequence[Frame]]]
"""By id, the trajectories of each: its frames in order."""


def known(depth: Array) -> Array:
    """With NaN for whatever is no distance."""
    depth = depth.astype(np.float32)
    return np.where(np.isfinite(depth) & (depth > 0), depth, np.nan)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, OverflowError, KeyError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def read_colour(path: Path) -> Array:
    with reading(path), Image.open(path) as image:
        if image.mode not in ("RGB", "RGBA", "L", "LA", "P"):
            raise ValueError(f"its mode is {image.mode}, and no colour of 8 bits")
        return np.asarray(image.convert("RGB"))


def nearest(image: Array, shape: Shape) -> Array:
    """A mean would invent surfaces between a near one and a far one."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(shape, image.shape, strict=False)
    )
    return np.asarray(image[np.ix_(rows, columns)], dtype=np.float32)


def _of_depth(camera: Camera, depth: Array) -> Array:
    """NaN at an edge, where the depth bends by over 5% from one pixel to the next."""
    points = depth[..., None] * camera.own_rays(depth.shape)
    wide = np.pad(1 / depth, 1, mode="reflect", reflect_type="odd")
    bends = np.abs(
        [wide[2:, 1:-1] + wide[:-2, 1:-1] - 2 / depth, wide[1:-1, 2:] + wide[1:-1, :-2] - 2 / depth]
    )
    normal = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    return np.where((bends.max(axis=0) * depth < 0.05)[..., None], normal, np.nan)
