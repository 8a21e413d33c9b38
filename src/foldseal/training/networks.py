"""Pieces of networks that several kinds use."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

from foldseal.training.devices import placed, require_device
from foldseal.training.snapshots import Snapshot

Model = TypeVar("Model", bound=nn.Module)


def mlp(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """Linear layers with ReLU between them. With no hidden layer it is a linear map."""
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise([inputs, *hidden, outputs]):
        layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Scaler(nn.Module):
    """Standardises columns. Its statistics are buffers, so they travel with the model's weights."""

    mean: Tensor
    scale: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        # In float64: a column of timestamps has no digits left for its spread in float32.
        self.register_buffer("mean", torch.zeros(columns, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(columns, dtype=torch.float64))

    def fit(self, values: Tensor) -> None:
        """values: (rows, columns), from the training view. NaN is missing, and left out."""
        self.fit_columns(values.T)

    def fit_columns(self, columns: Iterable[Tensor]) -> None:
        """They need not be equally long."""
        for index, column in enumerate(columns):
            if len(known := column[~column.isnan()].double()):
                self.mean[index] = known.mean()
                self.scale[index] = known.std(correction=0) if known.max() > known.min() else 1

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.scale).float()

    def invert(self, standardised: Tensor) -> Tensor:
        return standardised * self.scale + self.mean


def frozen(model: Model, snapshot: Snapshot, net: nn.Module | None = None) -> Model:
    """`model` with the weights of `snapshot` and on its device, for inference. `placed` explains `net`."""
    require_device(snapshot.device, "The device to predict on")
    model.load_state_dict({name: torch.tensor(weights) for name, weights in snapshot.weights.items()})
    return placed(model, snapshot.device, net).eval().requires_grad_(False)
