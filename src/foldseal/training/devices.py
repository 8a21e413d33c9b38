"""Putting a model on the device that a study names."""

from functools import partial
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from foldseal.errors import InputError
from foldseal.format.options import DEVICES
from foldseal.training.state import map_tensors

Model = TypeVar("Model", bound=nn.Module)

_WITHOUT_FLOAT64 = "mps"


def require_device(device: str, setting: str) -> None:
    """Raise `InputError` if torch lacks it here."""
    sort, _, index = device.partition(":")
    if sort not in DEVICES or not (index or "0").isdecimal():
        raise InputError(f'{setting} is "{device}". Give "cpu", "cuda", "mps", or a GPU such as "cuda:1".')
    if sort != "cpu" and int(index or 0) >= getattr(torch, sort).device_count():
        raise InputError(f'{setting} is "{device}", but torch finds no such device here. Use "cpu".')


def home_of(device: str) -> str:
    """Where a fit on that device keeps its data, and whatever it holds in float64."""
    return "cpu" if device == _WITHOUT_FLOAT64 else device


def placed(model: Model, device: str, net: nn.Module | None = None) -> Model:
    """On the device. `net` is its part in float32, if the rest needs float64 and may have to stay at home."""
    if net is None or home_of(device) == device:
        return model.to(device)
    net.to(device)
    if not getattr(net, "_is_bridged", False):
        vars(net)["_is_bridged"] = True
        net.register_forward_pre_hook(partial(_there, device), with_kwargs=True)
        net.register_forward_hook(_back)
    return model


def device_of(model: nn.Module) -> torch.device:
    """Where it takes its inputs."""
    return next(chain(model.buffers(), model.parameters())).device


def _there(device: str, net: nn.Module, arguments: Any, keywords: Any) -> Any:
    given: list[Tensor] = []
    map_tensors((arguments, keywords), given.append)
    vars(net)["_callers_device"] = given[0].device
    return map_tensors((arguments, keywords), lambda tensor: tensor.to(device))


def _back(net: nn.Module, _: object, output: object) -> Any:
    return map_tensors(output, lambda tensor: tensor.to(vars(net)["_callers_device"]))
