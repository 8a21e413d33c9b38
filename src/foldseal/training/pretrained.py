"""What is saved of the user's own module: all of it, but for frozen weights from a declared input."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import TypeVar

import torch
from torch import Tensor, nn

from foldseal import digests
from foldseal.errors import InputError

Model = TypeVar("Model", bound=nn.Module)


@torch.no_grad()
def make_savable(
    model: Model, make: Callable[[], Model], probe: Callable[[Model], Tensor], name: str, *, pretrained: bool
) -> dict[str, str]:
    """Check the user's own module before it trains, and leave any `pretrained` weights out of its state.

    What is scored is a new instance from `make` with the fitted state, so that must be all there is to it.
    Returns what `leave_out` is to be given when the model is loaded.

    Raises:
        InputError: Such an instance answers the `probe` otherwise.
    """
    with torch.random.fork_rng(devices=[]):
        twin = make().eval()
        probe(twin)  # a lazy layer takes its shape
        outputs = probe(model.eval())
        given = _given_by_constructor(model, twin) if pretrained else {}
        twin.load_state_dict(model.state_dict())
        if not torch.allclose(probe(twin), outputs, atol=1e-6, equal_nan=True):
            raise InputError(
                f'Two instances of "{name}" with one state_dict give different outputs, so the fitted model '
                "could not be saved. Use register_buffer for its tensors and ModuleList for its lists of "
                "layers, and draw nothing at random in eval mode."
            )
    if given:
        leave_out(model, given)
    return given


def _given_by_constructor(model: nn.Module, twin: nn.Module) -> dict[str, str]:
    """The digest of each parameter that two new instances, made at random, have in common."""
    others = twin.state_dict()
    return {
        name: _digest(tensor)
        for name, tensor in model.state_dict(keep_vars=True).items()
        if isinstance(tensor, nn.Parameter) and torch.equal(tensor, others[name])
    }


def leave_out(model: nn.Module, given: Mapping[str, str]) -> None:
    """From now on `state_dict` lacks those of the `given` parameters that are frozen and unchanged.

    `load_state_dict` keeps the model's own in their place, and raises `InputError` if those are others.
    """

    def is_as_given(name: str) -> bool:
        return _digest(model.get_parameter(name)) == given[name]

    def drop(_module: nn.Module, state: MutableMapping[str, Tensor], *_: object) -> None:
        for name in given:
            if not model.get_parameter(name).requires_grad and is_as_given(name):
                del state[name]

    def fill(_module: nn.Module, state: MutableMapping[str, Tensor], *_: object) -> None:
        for name in (name for name in given if name not in state):
            if not is_as_given(name):
                raise InputError(
                    f'The frozen tensor "{name}" was not saved, since the model\'s constructor gave it. Now '
                    "the constructor gives another. It must follow from options.inputs alone."
                )
            state[name] = model.get_parameter(name).detach()

    model.register_state_dict_post_hook(drop)  # type: ignore[no-untyped-call]
    model.register_load_state_dict_pre_hook(fill)  # type: ignore[no-untyped-call]


def _digest(tensor: Tensor) -> str:
    return digests.of_bytes(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
