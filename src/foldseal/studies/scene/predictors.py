"""What is asked of a predictor, and a frozen encoder with the renderer as one."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast

import torch
from torch import nn

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.scene.box import Box, Queries
from foldseal.studies.scene.cameras import Camera, Shape
from foldseal.studies.scene.encoders.building import Constructor, encoder_of, state_of
from foldseal.studies.scene.renderer import State, render_all
from foldseal.studies.scene.settings import Access, Config
from foldseal.studies.scene.windows import Context
from foldseal.training.networks import frozen
from foldseal.training.pretrained import leave_out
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
    def config(self) -> Access:
        """What `Window.box` and `Window.given` are to give it."""

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        """What the `queries` of `target` meet within `box`. All are in the anchor's frame."""


@dataclass(frozen=True)
class Reconstructor:
    """A frozen encoder, as `foldseal.load` gives it: from posed images to any other view of their scene."""

    encoder: nn.Module
    config: Config

    @torch.no_grad()
    def state(self, context: Context, box: Box | None = None) -> State:
        """The grids of density, colour and variance over `box`, which by default is the study's.

        Raises:
            InputError: if the images do not have the resolution of those in training, or depths are missing.
        """
        if (shape := list(context.images.shape[1:3])) != self.config["resolution"]:
            raise InputError(
                f"The model was trained on images of {self.config['resolution']}, and these are {shape}. "
                "Resize them."
            )
        given = context.for_encoder(with_depth=self.config["context_depth"])
        return state_of(self.encoder, self.config, given, box or Box.declared(self.config))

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


def load(snapshot: Snapshot, model: Constructor | None = None) -> Reconstructor:
    """The snapshot's encoder, frozen, with the renderer. `model` is the user's own class, if it had one."""
    stored = snapshot.config
    if "encoder" not in stored:  # format 3
        arguments = {name: stored[name] for name in ("width", "blocks")}
        stored = stored | {"encoder": "variance", "arguments": arguments, "context_depth": False}
    config = cast(Config, stored)
    encoder = encoder_of(config, model)
    if "pretrained" in config:
        leave_out(encoder, config["pretrained"])
    return Reconstructor(frozen(encoder, snapshot), config)
