"""The user's own module, before it trains."""

from collections.abc import Callable

import torch

from foldseal.errors import InputError
from foldseal.studies.table.config import Config
from foldseal.studies.table.settings import Options
from foldseal.studies.table.supervised import Supervised
from foldseal.training.pretrained import given_by_constructor, leave_out

PROBED = 16
"""The rows that are enough to try a model on."""


@torch.no_grad()
def make_savable(
    model: Supervised, make: Callable[[], Supervised], probe: object, config: Config, options: Options
) -> None:
    """Leave its frozen pretrained weights out of its state, and note those in `config`.

    What is scored is a new instance from `make` with the fitted state, so that must be all there is to it.

    Raises:
        InputError: Such an instance gives other outputs for the inputs `probe`.
    """
    with torch.random.fork_rng(devices=[]):
        twin = make().to_device(options["device"]).eval()
        twin(probe)  # a lazy layer takes its shape
        outputs = model.eval()(probe)
        given = given_by_constructor(model, twin) if options["inputs"] else {}
        twin.load_state_dict(model.state_dict())
        if not torch.allclose(twin(probe), outputs, atol=1e-6, equal_nan=True):
            raise InputError(
                f'Two instances of "{config["model"]}" with one state_dict give different outputs, so the '
                "fitted model could not be saved. Use register_buffer for its tensors and ModuleList for its "
                "lists of layers, and draw nothing at random in eval mode."
            )
    if given:
        config["pretrained"] = given
        leave_out(model, given)
