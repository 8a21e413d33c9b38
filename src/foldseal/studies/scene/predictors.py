"""A frozen encoder with the renderer, and the baseline that ignores the images."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast

import numpy as np
import torch

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.scene.box import Box, Queries
from foldseal.studies.scene.cameras import Camera, Shape, unit
from foldseal.studies.scene.encoder import Encoder
from foldseal.studies.scene.renderer import State, render_all
from foldseal.studies.scene.settings import Config, Extent, Task
from foldseal.studies.scene.windows import Context
from foldseal.training.networks import frozen
from foldseal.training.snapshots import Snapshot


class View(NamedTuple):
    """For each query, or each pixel. Normals are in the anchor's frame."""

    visibility: Array
    depth: Array
    colour: Array
    normal: Array
    log_variance: Array


class Predictor(Protocol):
    @property
    def config(self) -> Extent:
        """Its bounds, as `Window.box` takes them."""

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        """What the `queries` of `target` meet within `box`. All three are in the anchor's frame."""


@dataclass(frozen=True)
class Reconstructor:
    """A frozen encoder, as `foldseal.load` gives it: from posed images to any other view of their scene."""

    encoder: Encoder

    @property
    def config(self) -> Config:
        return self.encoder.config

    @torch.no_grad()
    def state(self, context: Context, box: Box | None = None) -> State:
        """The grids of density, colour and variance over `box`, which by default is the study's.

        Raises:
            InputError: if the images do not have the resolution of those in training.
        """
        if (given := list(context.images.shape[1:3])) != self.config["resolution"]:
            raise InputError(
                f"The model was trained on images of {self.config['resolution']}, and these are {given}. "
                "Resize them."
            )
        state: State = self.encoder(context, box or Box.declared(self.config))
        return state

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        return View(*(tensor.numpy(force=True) for tensor in render_all(self.state(context, box), queries)))

    def view(self, context: Context, camera: Camera, shape: Shape) -> View:
        """Images of this height and width, for a camera in the context's world.

        Colour, from 0 to 1, and normals are (height, width, 3). The others are (height, width), and depth is
        in metres along each ray.
        """
        box = Box.declared(self.config)
        target = context.anchored(camera)
        found = self.answer(context, box, target, box.queries(target, shape))
        return View(*(array.reshape(*shape, *array.shape[1:]) for array in found))


def load(snapshot: Snapshot) -> Reconstructor:
    """The snapshot's encoder, frozen, with the renderer."""
    return Reconstructor(frozen(Encoder(cast(Config, snapshot.config)), snapshot))


@dataclass(frozen=True)
class MeanDepth:
    """Each pixel's mean depth, colour and normal over the training frames."""

    config: Extent
    means: dict[str, Array]

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        depth = self.means["depth"].ravel()
        inside = 1.0 * ((depth >= queries.near) & (depth <= queries.far))
        normal = np.nan_to_num(unit(self.means["normal"].reshape(-1, 3))) @ target.rotation.T
        return View(
            inside, depth, inside[:, None] * self.means["colour"].reshape(-1, 3) / 255, normal, 0 * depth
        )


def mean_depth(training: Dataset, task: Task) -> MeanDepth:
    """The baseline that ignores the context. A pixel that no frame knows gets the mean of all pixels."""
    means = {}
    for name, stream in training["frames"].streams.items():
        total = np.zeros(stream.row_shape)
        count = np.zeros(stream.row_shape)
        for image in stream:
            total = total + np.nan_to_num(image)
            count = count + ~np.isnan(image)
        means[name] = np.where(count > 0, total / count.clip(1), total.sum() / max(count.sum(), 1))
    return MeanDepth({**task, "whole_scene": False}, means)
