"""What the torch models of a table share, whatever they are given for a row."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.data.dataset import Array, Block
from foldseal.errors import InputError
from foldseal.studies.table.columns import column, look_up, weights_of
from foldseal.studies.table.config import Config
from foldseal.studies.table.losses import Truth
from foldseal.studies.table.settings import Options
from foldseal.training.devices import home_of, placed
from foldseal.training.networks import Scaler


class Targets(NamedTuple):
    values: Tensor
    """(rows, 1) in the target's own units, or (rows,) of classes' indices."""
    weights: Tensor | None
    """(rows,), with a mean of 1."""

    @classmethod
    def of(cls, rows: Block, config: Config, options: Options) -> Self:
        values, weights = column(rows, options["target"]), weights_of(rows, options)
        values = look_up(values, config["classes"]) if "classes" in config else values[:, None]
        device = home_of(options["device"])
        return cls(
            torch.tensor(values, device=device),
            None if weights is None else torch.tensor(weights / weights.mean(), device=device),
        )


class Supervised(nn.Module):
    """Its `net` gives the standardised target, or the classes' logits."""

    net: nn.Module

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.outputs = len(config["classes"]) if "classes" in config else 1
        self.target = Scaler(1)

    @property
    def single_precision(self) -> nn.Module:
        """The part that needs no float64."""
        return self.net

    def to_device(self, device: str) -> Self:
        return placed(self, device, self.single_precision)

    def learn_scale(self, targets: Targets) -> None:
        if self.outputs == 1:
            self.target.fit(targets.values)

    def truth(self, targets: Targets) -> Truth:
        """What the output is compared with. A number stays in float64."""
        values, weights = targets
        values = (values - self.target.mean) / self.target.scale if self.outputs == 1 else values
        return (values,) if weights is None else (values, weights)

    def checked(self, output: object, rows: int) -> Tensor:
        """That of the user's module, as (rows, outputs)."""
        if isinstance(output, Tensor) and output.shape == (rows, self.outputs):
            return output
        if isinstance(output, Tensor) and output.shape == (rows,) and self.outputs == 1:
            return output[:, None]
        found = (
            f"the shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
        )
        raise InputError(f"The model gave {found} for {rows} rows. It must give (rows, {self.outputs}).")

    def response(self, output: Tensor) -> Array:
        """As `Predictor.respond` gives it."""
        is_number = self.outputs == 1
        response = self.target.invert(output)[:, 0] if is_number else output.double().log_softmax(dim=1)
        return np.asarray(response.numpy(force=True))
