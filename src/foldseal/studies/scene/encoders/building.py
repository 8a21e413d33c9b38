"""The encoder that a config describes, and the one way in which any encoder is called."""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from foldseal.errors import InputError
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.encoders.format_3 import VarianceEncoder
from foldseal.studies.scene.encoders.stereo import StereoEncoder
from foldseal.studies.scene.renderer import State
from foldseal.studies.scene.settings import Config
from foldseal.studies.scene.windows import Context

Constructor = Callable[..., nn.Module]

_BUILT_IN: dict[str, Constructor] = {"stereo": StereoEncoder, "variance": VarianceEncoder}


def encoder_of(config: Config, model: Constructor | None = None) -> nn.Module:
    """With new weights. `model` is the user's own class, if the config names one."""
    encoder = (model or _BUILT_IN[config["encoder"]])(tuple(config["grid"]), **config["arguments"])
    if not isinstance(encoder, nn.Module):
        raise InputError(
            f'"{config["encoder"]}" must give a torch module, and gives {type(encoder).__name__}.'
        )
    return encoder


def state_of(encoder: nn.Module, config: Config, context: Context, box: Box) -> State:
    """Its state for a context that `Context.for_encoder` has made.

    Raises:
        InputError: if what it returns is no state over `box` and the study's grid.
    """
    state = encoder(context, box)
    name = config["encoder"]
    if not isinstance(state, State):
        raise InputError(
            f'"{name}" must return a foldseal.studies.scene.renderer.State, and returns '
            f"{type(state).__name__}."
        )
    grid = tuple(config["grid"])
    for field, wanted in {"density": grid, "colour": (3, *grid), "log_variance": grid}.items():
        found = getattr(state, field)
        if not isinstance(found, Tensor) or found.shape != wanted:
            what = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
            raise InputError(f'The {field} of "{name}" must be a tensor of {wanted}, and is {what}.')
    if state.colour.min() < 0 or state.colour.max() > 1:
        raise InputError(f'The colour of "{name}" must lie from 0 to 1. End with a sigmoid.')
    if not np.array_equal([state.box.low, state.box.high], [box.low, box.high]):
        raise InputError(f'The state of "{name}" must have the box that it was given.')
    return state
