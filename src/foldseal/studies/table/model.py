"""A model between a table's encoded rows and the standardised target, or the classes' logits."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.data.dataset import Array, Block
from foldseal.studies.table.config import Config, encoding_of
from foldseal.studies.table.inputs import BATCH, Inputs
from foldseal.studies.table.linear import Linear
from foldseal.studies.table.losses import Loss
from foldseal.studies.table.network import Network
from foldseal.studies.table.predictor import Predictor
from foldseal.studies.table.ranges import Ranges
from foldseal.studies.table.scaling import BoundedScaler
from foldseal.studies.table.supervised import Supervised, Targets
from foldseal.training.networks import frozen, mlp
from foldseal.training.pretrained import leave_out
from foldseal.training.snapshots import Snapshot


class Examples(NamedTuple):
    table: Tensor
    """As `Encoding.table` gives it."""
    targets: Targets


class Model(Supervised):
    def __init__(self, config: Config, model: Callable[..., nn.Module] | None = None) -> None:
        """`model` is the user's own, which `config` only names."""
        super().__init__(config)
        self.encoding = encoding_of(config)
        self.inputs = BoundedScaler(len(self.encoding.numeric))
        if model is not None:
            self.net = model(self.encoding.width, self.outputs, **config["model_options"])
        elif "version" not in config:
            self.net = mlp(self.encoding.width, config["hidden"], self.outputs)
        elif config["hidden"]:
            self.net = Network(self.encoding, config["hidden"], self.outputs)
        else:
            self.net = Linear(self.encoding, self.outputs)

    @property
    def single_precision(self) -> nn.Module:
        if isinstance(self.net, Linear):
            return nn.Identity()
        return self.net.members if isinstance(self.net, Network) else self.net

    def table(self, rows: Block) -> Tensor:
        return torch.from_numpy(self.encoding.table(rows)).to(self.inputs.mean.device)

    def encode(self, table: Tensor) -> Inputs:
        """Only the linear model extrapolates without bound, as least squares does."""
        standardise = self.inputs.unbounded if isinstance(self.net, Linear) else self.inputs.bounded
        return Inputs.of(self.encoding, table, standardise(table[:, : len(self.encoding.numeric)]))

    def encode_all(self, table: Tensor) -> Inputs:
        """The same, with no more in memory than the result and one batch."""
        whole = Inputs(*(part.new_empty(len(table), part.shape[1]) for part in self.encode(table[:1])))
        for start in range(0, len(table), BATCH):
            for place, part in zip(whole, self.encode(table[start : start + BATCH]), strict=True):
                place[start : start + BATCH] = part
        return whole

    def forward(self, table: Tensor) -> Tensor:
        """(rows, outputs)"""
        return self.respond(self.encode(table))

    def respond(self, inputs: Inputs) -> Tensor:
        """(rows, outputs)"""
        if isinstance(self.net, Linear | Network):
            return self.net.forward(inputs)
        return self.checked(self.net(inputs.expanded(self.encoding)), len(inputs.numbers))

    def in_batches(self, table: Tensor) -> Tensor:
        return torch.cat([self(batch) for batch in torch.split(table, BATCH)])

    @torch.no_grad()
    def mean_loss(self, examples: Examples, loss: Loss) -> Tensor:
        return loss(self.in_batches(examples.table), *self.truth(examples.targets))


def load(snapshot: Snapshot, model: Callable[..., nn.Module] | None = None) -> Predictor:
    """Rebuild a frozen model of any format. `model` is the user's own class, if the arm had one."""
    config = cast(Config, snapshot.config)
    has_bounds = "version" in config
    if not has_bounds:
        unbounded = {"inputs.reach": np.full_like(snapshot.weights["inputs.mean"], np.inf)}
        snapshot = replace(snapshot, weights={**snapshot.weights, **unbounded})
    fitted = Model(config, model)
    leave_out(fitted, config.get("pretrained", {}))
    frozen(fitted, snapshot, fitted.single_precision)

    def respond(rows: Block) -> Array:
        return fitted.response(fitted.in_batches(fitted.table(rows)))

    return Predictor.of(config, respond, Ranges.among(snapshot.weights) if has_bounds else None)
