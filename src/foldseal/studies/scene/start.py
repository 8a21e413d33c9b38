"""An encoder before it trains, with the config that rebuilds it."""

import torch
from torch import Tensor, nn

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.provenance.importing import resolve
from foldseal.studies.scene.encoders.building import encoder_of, state_of
from foldseal.studies.scene.encoders.contract import finite
from foldseal.studies.scene.encoders.stereo import StereoEncoder
from foldseal.studies.scene.settings import Config, Options
from foldseal.studies.scene.sweep import Depths
from foldseal.studies.scene.windows import Window
from foldseal.training.pretrained import make_savable


def start(training: Dataset, options: Options) -> tuple[nn.Module, Config]:
    """On its device.

    Raises:
        InputError: The user's own encoder gives no state, cannot learn, or could not be saved.
    """
    window = Window(training, 0)
    name = options["model"]
    built_in = {
        "width": options["width"],
        "blocks": options["blocks"],
        "context_depth": options["context_depth"],
    }
    config: Config = {
        "encoder": name or "stereo",
        "arguments": options["model_options"] if name else built_in,
        "grid": options["grid"],
        "bounds": options["bounds"],
        "max_range": options["max_range"],
        "whole_scene": options["whole_scene"],
        "context_depth": options["context_depth"],
        "resolution": list(window.shape),
    }

    def make() -> nn.Module:
        return encoder_of(config, resolve(name) if name else None).to(options["device"])

    def probe(own: nn.Module) -> Tensor:
        return finite(
            state_of(own, config, window.given(config), window.box(config)), config["encoder"]
        ).fields

    encoder = make()
    if not any(parameter.requires_grad for parameter in encoder.parameters()):
        raise InputError(f'"{name}" has no parameter to train. Leave at least one of them unfrozen.')
    if isinstance(encoder, StereoEncoder):
        encoder.usual.copy_(torch.tensor(Depths.of(training)))
    if name and (given := make_savable(encoder, make, probe, name, pretrained=bool(options["inputs"]))):
        config["pretrained"] = given
    return encoder, config
