"""The encoder that a config describes, and the one way in which any encoder is called."""

import inspect
from collections.abc import Callable

from torch import nn

from foldseal.errors import InputError
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.encoders.contract import as_state
from foldseal.studies.scene.encoders.format_3 import VarianceEncoder
from foldseal.studies.scene.encoders.stereo import StereoEncoder
from foldseal.studies.scene.renderer import State
from foldseal.studies.scene.settings import Config
from foldseal.studies.scene.windows import Context

Constructor = Callable[..., nn.Module]

_BUILT_IN: dict[str, Constructor] = {"stereo": StereoEncoder, "variance": VarianceEncoder}


def encoder_of(config: Config, model: Constructor | None = None) -> nn.Module:
    """With new weights. `model` is the user's own class, if the config names one."""
    make, grid = model or _BUILT_IN[config["encoder"]], tuple(config["grid"])
    try:
        inspect.signature(make).bind(grid, **config["arguments"])
    except TypeError as error:
        raise InputError(
            f'"{config["encoder"]}" must take the grid, and then its model_options by name: {error}.'
        ) from error
    encoder = make(grid, **config["arguments"])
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
    return as_state(encoder(context, box), config["encoder"], box, tuple(config["grid"]))
