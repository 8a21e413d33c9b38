"""The built-in MLP: a fitted linear model, and a few small networks that each learn what it misses."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.inputs import Inputs
from foldseal.studies.table.linear import Linear
from foldseal.studies.table.losses import Loss, Truth

_MEMBERS = 4
_WAVES = 4
"""For each numeric feature, cosines of learned frequency and phase. They let a small network bend sharply."""
_SQUASHED = 3
"""No input of the members goes beyond this."""
_RESTRAINT = 3
"""The penalty on the mean squared correction, against the summed loss. Few rows stay near the linear fit."""


class Network(nn.Module):
    gain: Tensor
    """The scale of the members' corrections. For a regression it is that of the linear model's errors."""

    def __init__(self, encoding: Encoding, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.encoding = encoding
        self.linear = Linear(encoding, outputs)
        self.register_buffer("gain", torch.ones(()))
        numeric = len(encoding.numeric)
        self.frequency = nn.Parameter(torch.randn(numeric, _WAVES))
        self.phase = nn.Parameter(2 * math.pi * torch.rand(numeric, _WAVES))
        widths = [encoding.width + outputs + numeric * _WAVES, *hidden]
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise(widths):
            layers += [_Layers(fan_in, fan_out, bound=fan_in**-0.5), nn.ReLU()]
        self.members = nn.Sequential(*layers, _Layers(widths[-1], outputs, bound=0))

    def forward(self, inputs: Inputs) -> Tensor:
        """(rows, outputs)"""
        start, corrections = self._parts(inputs)
        return start + corrections.mean(dim=0)

    def training_loss(self, inputs: Inputs, truth: Truth, loss: Loss, training_rows: int) -> Tensor:
        """Each member answers for its own output, so that they err apart and their mean gains by it."""
        start, corrections = self._parts(inputs)
        misfit = loss((start + corrections).flatten(0, 1), *(torch.cat([part] * _MEMBERS) for part in truth))
        return misfit + _RESTRAINT / training_rows * corrections.square().sum(dim=2).mean()

    def _parts(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The linear model's (rows, outputs), and the members' (members, rows, outputs)."""
        start = self.linear(inputs).float()
        features = torch.cat([inputs.expanded(self.encoding), start], dim=1)
        features = features * (1 + (features / _SQUASHED).square()).rsqrt()
        numbers = features[:, : len(self.frequency), None]
        waves = torch.addcmul(self.phase, numbers, self.frequency).cos().flatten(1)
        shared = torch.cat([features, waves], dim=1).expand(_MEMBERS, -1, -1)
        return start, self.gain * self.members(shared)


class _Layers(nn.Module):
    """A linear layer of each member, as one batched product. The weights start uniform within `bound`."""

    def __init__(self, fan_in: int, fan_out: int, bound: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(_MEMBERS, fan_in, fan_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(_MEMBERS, 1, fan_out).uniform_(-bound, bound))

    def forward(self, features: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, features, self.weight)
