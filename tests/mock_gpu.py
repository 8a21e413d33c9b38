"""A stand-in for a GPU, which computes on the CPU and is as strict about devices as a real one.

What asks for "cuda" or "mps" gets a tensor that reports the meta device and holds a real one.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.optim import optimizer
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
META = torch.device("meta")

_COPYING = {aten.copy_, aten._to_copy}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
"""Their indices may be on the CPU."""


class OnDevice(torch.Tensor):
    has_float64 = True
    made = 0

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64 and not cls.has_float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype.")
        OnDevice.made += 1
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, **layout, dtype=values.dtype, device=META
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        return _compute(function, arguments, keywords or {})

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a tensor on a device to numpy. Use Tensor.cpu() first.")
        return self.held.detach().numpy().copy()

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, memo):
        copy = OnDevice(self.held.clone()).requires_grad_(self.requires_grad)
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __repr__(self):
        return f"OnDevice({self.held!r})"


def _compute(function, arguments, keywords):
    tensors = [own for own in tree_leaves((arguments, keywords)) if isinstance(own, torch.Tensor)]
    is_there = any(isinstance(own, OnDevice) for own in tensors)
    if is_there and function.overloadpacket not in _COPYING:
        checked = arguments[:1] + arguments[2:] if function.overloadpacket in _INDEXING else tensors
        if function.__name__.startswith("_foreach"):  # only the tensors at one place in the lists meet
            places = zip(*(own for own in arguments if isinstance(own, list | tuple)), strict=True)
            checked = [own for place in places if OnDevice in map(type, place) for own in place]
        if any(type(own) in (torch.Tensor, torch.nn.Parameter) and own.dim() for own in checked):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {function}.")
    wanted = keywords.get("device")
    if not is_there and wanted != META:
        return function(*arguments, **keywords)
    here, named = tree_map_only(OnDevice, lambda own: own.held, (arguments, keywords))
    result = function(*here, **named | ({"device": "cpu"} if wanted else {}))
    if wanted not in (None, META) or (
        function is aten.copy_.default and not isinstance(arguments[0], OnDevice)
    ):
        return result
    return return_and_correct_aliasing(
        function, arguments, keywords, tree_map_only(torch.Tensor, OnDevice, result)
    )


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return _compute(function, arguments, keywords or {})


class _Renaming(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = {
            name: _renamed(own) if name == "device" else own for name, own in (keywords or {}).items()
        }
        if function in (torch.Tensor.to, torch._C._nn._parse_to):
            arguments = tuple(map(_renamed, arguments))
        # These would make a real meta tensor, and drop the data.
        if function is torch.Tensor.__getitem__ and isinstance(arguments[1], list):
            arguments = arguments[0], torch.tensor(arguments[1])
        if function is torch.Tensor.new_tensor and isinstance(arguments[0], OnDevice):
            return torch.tensor(arguments[1], **{"dtype": arguments[0].dtype} | keywords).to(META)
        if function in (torch.tensor, torch.as_tensor) and keywords.get("device") == META:
            return function(*arguments, **keywords | {"device": None}).to(META)
        return function(*arguments, **keywords)


def _renamed(value):
    return META if isinstance(value, str) and value in ("cuda", "mps") else value


def _autocast(device_type, *arguments, **keywords):
    return torch.amp.autocast("cpu", *arguments, **keywords)


@contextmanager
def mock_gpu(device):
    """Forks of this process have it too."""
    swaps = torch.__future__.get_swap_module_params_on_conversion()
    torch.__future__.set_swap_module_params_on_conversion(True)  # a module keeps its parameters' identities
    try:
        with (
            mock.patch.object(OnDevice, "has_float64", device != "mps"),
            mock.patch.object(getattr(torch, device), "device_count", return_value=1),
            mock.patch.object(torch.cuda, "get_rng_state_all", list),
            mock.patch.object(
                optimizer, "_get_fused_kernels_supported_devices", return_value=["cpu", "meta"]
            ),
            mock.patch.object(torch, "autocast", _autocast),
            _Renaming(),
            _Factories(),
        ):
            yield
    finally:
        torch.__future__.set_swap_module_params_on_conversion(swaps)
