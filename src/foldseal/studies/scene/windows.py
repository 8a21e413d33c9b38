"""A window in its anchor's frame. What the model is given is apart from what it is judged against."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.scene.box import Box, Queries
from foldseal.studies.scene.cameras import Camera, Floats, Shape
from foldseal.studies.scene.settings import Extent

_MARGIN = 0.25
"""Metres, around a whole scene."""


@dataclass(frozen=True)
class Context:
    """The posed images from which a scene is reconstructed.

    Raises:
        InputError: unless there is one image of RGB bytes for each camera.
    """

    images: Array
    """(views, height, width, 3) bytes."""
    cameras: list[Camera]
    """In the world. The first is the anchor."""

    def __post_init__(self) -> None:
        images = np.ascontiguousarray(self.images)
        if (
            images.dtype != np.uint8
            or images.ndim != 4
            or (len(images), images.shape[3]) != (len(self.cameras), 3)
        ):
            raise InputError(
                f"A context needs RGB bytes of the shape ({len(self.cameras)} views, height, width, 3), and "
                f"has {images.dtype} of {images.shape}."
            )
        object.__setattr__(self, "images", images)

    def anchored(self, camera: Camera) -> Camera:
        return camera.seen_from(self.cameras[0])


class Labels(NamedTuple):
    """For each query. A surface outside the box has empty labels: no colour, depth or normal."""

    known: NDArray[np.bool_]
    """Whether the query is in the support, and the source knows its depth."""
    visible: NDArray[np.bool_]
    """Whether its surface is in the box, too."""
    colour: Floats
    depth: Floats
    normal: Floats
    """In the anchor's frame, and 0 where there is none."""

    def select(self, rays: np.ndarray) -> "Labels":
        return Labels(*(array[rays] for array in self))


@dataclass(frozen=True)
class Window:
    dataset: Dataset
    index: int

    @property
    def scene(self) -> str:
        return self.dataset.units[self._unit]

    @property
    def shape(self) -> Shape:
        return self.dataset["frames"].streams["depth"].row_shape

    @cached_property
    def context(self) -> Context:
        colour = self.dataset["frames"].streams["colour"]
        return Context(
            np.array([colour[row] for row in self._rows[:-1]]), list(map(self._camera, self._rows[:-1]))
        )

    @cached_property
    def target(self) -> Camera:
        """In the anchor's frame."""
        return self._camera(self._rows[-1]).seen_from(self._camera(self._rows[0]))

    def box(self, settings: Extent) -> Box:
        """The study's. Only the privileged control looks at the scene."""
        box = Box.declared(settings)
        if not settings["whole_scene"]:
            return box
        anchor = self._camera(self._rows[0])
        scenes = self.dataset["scenes"]
        hull = (scenes["hull"][np.searchsorted(scenes.unit, self._unit)] - anchor.position) @ anchor.rotation
        return replace(box, low=hull.min(axis=0) - _MARGIN, high=hull.max(axis=0) + _MARGIN)

    def measured(self, name: str) -> Array:
        """The target's `colour`, `depth` or `normal`, as the source has it."""
        return self.dataset["frames"].streams[name][self._rows[-1]]

    def labels(self, queries: Queries) -> Labels:
        depth = self.measured("depth").ravel().astype(np.float64)
        known = queries.support & ~np.isnan(depth)
        visible = known & (depth >= queries.near) & (depth <= queries.far)
        normal = (
            np.nan_to_num(self.measured("normal").reshape(-1, 3).astype(np.float64)) @ self.target.rotation.T
        )
        colour = self.measured("colour").reshape(-1, 3) / 255
        return Labels(
            known, visible, colour * visible[:, None], np.where(visible, depth, 0), normal * visible[:, None]
        )

    @property
    def _unit(self) -> int:
        return int(self.dataset["windows"].unit[self.index])

    @cached_property
    def _rows(self) -> list[int]:
        """A window numbers its frames within its scene, since masks drop the others."""
        first = np.searchsorted(self.dataset["frames"].unit, self._unit)
        return list(first + self.dataset["windows"]["frames"][self.index])

    def _camera(self, row: int) -> Camera:
        return Camera(self.dataset["frames"]["matrix"][row], self.dataset["frames"]["pose"][row])
