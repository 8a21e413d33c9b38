"""A model between a table's rows and the standardised target, or the classes' logits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Required, TypedDict, cast

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.data.dataset import Array, Block
from foldseal.errors import InputError
from foldseal.studies.table.encoding import BATCH, Encoding, Inputs
from foldseal.studies.table.linear import Linear
from foldseal.studies.table.losses import Loss
from foldseal.studies.table.network import Network
from foldseal.studies.table.predictor import Predictor
from foldseal.studies.table.scaling import BoundedScaler
from foldseal.training.networks import Scaler, frozen, mlp
from foldseal.training.snapshots import Snapshot

VERSION = 2
"""Of a model's `config`. Those in bundles of formats 1 to 3 name none: they are plain and unbounded."""


class Config(TypedDict, total=False):
    """What rebuilds a model, beside its tensors. It has `hidden`, or else `model` and `model_options`."""

    version: int
    features: Required[Sequence[str]]
    categories: Mapping[str, list[str]]
    gaps: Sequence[str]
    cycles: Mapping[str, list[str]]
    """Those four are the fields of its `Encoding`. An empty one is left out."""
    classes: list[str]
    """Absent from a regression."""
    hidden: list[int]
    model: str
    model_options: dict[str, object]


class Examples(NamedTuple):
    table: Tensor
    """As `Encoding.table` gives it."""
    target: Tensor
    """(rows, 1) in the target's own units, or (rows,) of classes' indices."""


class Model(nn.Module):
    def __init__(self, config: Config, model: Callable[..., nn.Module] | None = None) -> None:
        """`model` is the user's own, which `config` only names."""
        super().__init__()
        self.encoding = Encoding(
            config["features"], config.get("categories", {}), config.get("gaps", ()), config.get("cycles", {})
        )
        self.outputs = len(config["classes"]) if "classes" in config else 1
        self.inputs = BoundedScaler(len(self.encoding.numeric))
        self.target = Scaler(1)
        if model is not None:
            self.net: nn.Module = model(self.encoding.width, self.outputs, **config["model_options"])
        elif "version" not in config:
            self.net = mlp(self.encoding.width, config["hidden"], self.outputs)
        elif config["hidden"]:
            self.net = Network(self.encoding, config["hidden"], self.outputs)
        else:
            self.net = Linear(self.encoding, self.outputs)

    def encode(self, table: Tensor) -> Inputs:
        """Only the linear model extrapolates without bound, as least squares does."""
        standardise = self.inputs.unbounded if isinstance(self.net, Linear) else self.inputs.bounded
        return self.encoding.inputs(table, standardise(table[:, : len(self.encoding.numeric)]))

    def encode_all(self, table: Tensor) -> Inputs:
        """The same, with no more in memory than the result and one batch."""
        whole = Inputs(*(part.new_empty(len(table), part.shape[1]) for part in self.encode(table[:1])))
        for start in range(0, len(table), BATCH):
            for place, part in zip(whole, self.encode(table[start : start + BATCH]), strict=True):
                place[start : start + BATCH] = part
        return whole

    def standardised(self, target: Tensor) -> Tensor:
        """What the output is compared with. A number stays in float64."""
        return (target - self.target.mean) / self.target.scale if self.outputs == 1 else target

    def forward(self, table: Tensor) -> Tensor:
        """(rows, outputs)"""
        return self.respond(self.encode(table))

    def respond(self, inputs: Inputs) -> Tensor:
        """(rows, outputs)"""
        rows = len(inputs.numbers)
        if isinstance(self.net, Linear | Network):
            return self.net.forward(inputs)
        output: Tensor = self.net(self.encoding.expand(inputs))
        if output.shape == (rows,) and self.outputs == 1:
            return output[:, None]
        if output.shape != (rows, self.outputs):
            raise InputError(
                f"The model gave the shape {tuple(output.shape)} for {rows} rows. It must give "
                f"(rows, {self.outputs})."
            )
        return output

    def in_batches(self, table: Tensor) -> Tensor:
        return torch.cat([self(batch) for batch in torch.split(table, BATCH)])

    @torch.no_grad()
    def mean_loss(self, examples: Examples, loss: Loss) -> Tensor:
        return loss(self.in_batches(examples.table), self.standardised(examples.target))


def load(snapshot: Snapshot, model: Callable[..., nn.Module] | None = None) -> Predictor:
    """Rebuild a frozen model of any format. `model` is the user's own class, if the arm had one."""
    config = cast(Config, snapshot.config)
    classes = config.get("classes")
    has_bounds = "version" in config
    if not has_bounds:
        unbounded = {"inputs.reach": np.full_like(snapshot.weights["inputs.mean"], np.inf)}
        snapshot = replace(snapshot, weights={**snapshot.weights, **unbounded})
    fitted = frozen(Model(config, model), snapshot)
    encoding = fitted.encoding

    def respond(rows: Block) -> Array:
        output = fitted.in_batches(encoding.table(rows))
        response = output.double().log_softmax(dim=1) if classes else fitted.target.invert(output)[:, 0]
        return np.asarray(response.numpy())

    def outlying(rows: Block) -> Array:
        batches = torch.split(encoding.table(rows)[:, : len(encoding.numeric)], BATCH)
        return np.asarray(torch.cat(list(map(fitted.inputs.outlying, batches))).numpy())

    far = outlying if has_bounds else None
    return Predictor(
        respond, classes, encoding.features, encoding.categories, far, temporal=tuple(encoding.cycles)
    )
