"""A network between the encoded features and the standardised target, or the classes' logits."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.data.dataset import Array, Block
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.predictor import Predictor
from foldseal.training.networks import Scaler, frozen, mlp
from foldseal.training.snapshots import Snapshot

BATCH = 8192
"""Rows at a time, where no gradient is taken."""


class Model(nn.Module):
    def __init__(self, config: Json, model: Callable[..., nn.Module] | None = None) -> None:
        """`model` is the user's own, which `config` only names."""
        super().__init__()
        self.encoding = Encoding.described(config)
        self.outputs = len(config["classes"]) if "classes" in config else 1
        self.inputs = Scaler(len(self.encoding.numeric))
        self.target = Scaler(1)
        if model is None:
            self.net: nn.Module = mlp(self.encoding.width, config["hidden"], self.outputs)
        else:
            self.net = model(self.encoding.width, self.outputs, **config["model_options"])

    def forward(self, table: Tensor) -> Tensor:
        """(rows, outputs)"""
        output: Tensor = self.net(self.encoding.expand(table, self.inputs))
        if output.shape == (len(table),) and self.outputs == 1:
            return output[:, None]
        if output.shape != (len(table), self.outputs):
            raise InputError(
                f"The model gave the shape {tuple(output.shape)} for {len(table)} rows. It must give "
                f"(rows, {self.outputs})."
            )
        return output


def load(snapshot: Snapshot, model: Callable[..., nn.Module] | None = None) -> Predictor:
    fitted, classes = frozen(Model(snapshot.config, model), snapshot), snapshot.config.get("classes")

    def respond(rows: Block) -> Array:
        output = torch.cat([fitted(batch) for batch in torch.split(fitted.encoding.table(rows), BATCH)])
        response = output.double().log_softmax(dim=1) if classes else fitted.target.invert(output)[:, 0]
        return np.asarray(response.numpy())

    return Predictor(respond, classes, fitted.encoding.features, fitted.encoding.categories)
