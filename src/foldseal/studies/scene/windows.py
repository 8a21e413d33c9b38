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
from foldseal.studies.scene.frames import known, nearest
from foldseal.studies.scene.settings import Access

_MARGIN = 0.25
"""Metres, around a whole scene."""


@dataclass(frozen=True)
class Context:
    """The posed images from which a scene is reconstructed.

    Raises:
        InputError: unless there is one image of RGB bytes for each camera, and any depths have their shape.
    """

    images: Array
    """(views, height, width, 3) bytes."""
    cameras: list[Camera]
    """In the world. The first is the anchor."""
    depths: Array | None = None
    """(views, height, width), in metres along each ray, with NaN or 0 for unknown. Most models get none."""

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
        if self.depths is not None:
            depths = np.asarray(self.depths)
            if depths.dtype.kind != "f" or depths.shape != images.shape[:3]:
                raise InputError(
                    f"A context's depths must be floats in metres, of the shape {images.shape[:3]}, and are "
                    f"{depths.dtype} of {depths.shape}."
                )
            object.__setattr__(self, "depths", known(depths))

    def for_encoder(self, *, with_depth: bool) -> "Context":
        """In the anchor's frame, so with no trace of the world's own axes.

        Raises:
            InputError: if depths are wanted, and there are none.
        """
        if with_depth and self.depths is None:
            raise InputError("The model was trained with context_depth, so the context needs its depths.")
        return Context(
            self.images, list(map(self.anchored, self.cameras)), self.depths if with_depth else None
        )

    def depths_at(self, shape: Shape) -> Array:
        return np.array([nearest(depth, shape) for depth in np.asarray(self.depths)])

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
    def context_with_depth(self) -> Context:
        depth = self.dataset["frames"].streams["depth"]
        return replace(self.context, depths=np.array([depth[row] for row in self._rows[:-1]]))

    def given(self, settings: Access) -> Context:
        """All that a predictor gets of the window, beside its box."""
        with_depth = settings["context_depth"]
        return (self.context_with_depth if with_depth else self.context).for_encoder(with_depth=with_depth)

    @cached_property
    def target(self) -> Camera:
        """In the anchor's frame."""
        return self._camera(self._rows[-1]).seen_from(self._camera(self._rows[0]))

    def box(self, settings: Access) -> Box:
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
        is_known = queries.support & ~np.isnan(depth)
        visible = is_known & (depth >= queries.near) & (depth <= queries.far)
        normal = (
            np.nan_to_num(self.measured("normal").reshape(-1, 3).astype(np.float64)) @ self.target.rotation.T
        )
        colour = self.measured("colour").reshape(-1, 3) / 255
        return Labels(
            is_known,
            visible,
            colour * visible[:, None],
            np.where(visible, depth, 0),
            normal * visible[:, None],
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
