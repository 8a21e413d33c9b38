"""The user's own module, before it trains."""

from collections.abc import Callable

from foldseal.studies.table.config import Config
from foldseal.studies.table.settings import Options
from foldseal.studies.table.supervised import Supervised
from foldseal.training import pretrained

PROBED = 16
"""The rows that are enough to try a model on."""


def make_savable(
    model: Supervised, make: Callable[[], Supervised], probe: object, config: Config, options: Options
) -> None:
    """Try it on the inputs `probe`, and note in `config` which pretrained weights its state leaves out."""
    given = pretrained.make_savable(
        model,
        lambda: make().to_device(options["device"]),
        lambda instance: instance(probe),
        str(config["model"]),
        pretrained=bool(options["inputs"]),
    )
    if given:
        config["pretrained"] = given
