"""How parents enter a node: through its intercept, or through a shift."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.studies.causal.dag import ComplexSpec, NetworkSpec, VaryingSpec
from foldseal.studies.causal.values import Floats, Values
from foldseal.studies.causal.variables import Variable, Variables
from foldseal.training.coarsening import rounded_outward

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "silu": nn.SiLU}


class Inputs(nn.Module):
    """Parents as scaled columns: a continuous one as itself, an ordinal one as indicators of its levels."""

    offset: Tensor
    scale: Tensor

    def __init__(
        self, parents: Sequence[str], variables: Variables, scaling: str, first_level: int = 0
    ) -> None:
        super().__init__()
        self.scaling = scaling
        self.columns: list[tuple[str, int | None]] = []
        for name in parents:
            count = variables[name].levels
            self.columns += (
                [(name, level) for level in range(first_level, count)] if count else [(name, None)]
            )
        self.labels = [label(name, variables[name], level) for name, level in self.columns]
        self.register_buffer("offset", torch.zeros(len(self.columns), dtype=torch.float64))
        self.register_buffer("scale", torch.ones(len(self.columns), dtype=torch.float64))

    def raw(self, values: Values) -> Floats:
        columns = [values[name] if level is None else values[name] == level for name, level in self.columns]
        return np.column_stack(columns).astype(np.float64)

    def calibrate(self, values: Values) -> None:
        if self.scaling != "raw":
            raw = self.raw(values)
            standard = self.scaling == "standard"
            low, high = rounded_outward(raw.min(axis=0), raw.max(axis=0))
            offset, scale = (raw.mean(axis=0), raw.std(axis=0)) if standard else (low, high - low)
            is_level = np.array([level is not None for _, level in self.columns])
            self.offset.copy_(torch.from_numpy(offset))
            self.scale.copy_(torch.from_numpy(np.where(is_level | (scale == 0), 1, scale)))

    def scaled(self, values: Values) -> Floats:
        return np.asarray((self.raw(values) - self.offset.numpy(force=True)) / self.scale.numpy(force=True))


def label(parent: str, variable: Variable, level: int | None) -> str:
    """Of a column: such as `age`, or `treated[1]`."""
    return parent if level is None else f"{parent}[{variable.name_of(level)}]"


def towards(column: str, node: Variable, level: int) -> str:
    """Of a column's weight for one level of a nominal node, such as `age → green`."""
    return f"{column} → {node.name_of(level)}" if node.nominal else column


@dataclass(frozen=True)
class Builder:
    """What all the networks of a flow share."""

    variables: Variables
    init: str
    activation: str
    inputs: str

    def network(self, parents: Sequence[str], declared: NetworkSpec, outputs: int) -> "Network":
        inputs = Inputs(parents, self.variables, self.inputs)
        sizes = [len(inputs.columns), *declared["hidden"]]
        layers = [*(nn.Linear(*pair) for pair in pairwise(sizes)), nn.Linear(sizes[-1], outputs, bias=False)]
        for parameter in chain.from_iterable(layer.parameters() for layer in layers):
            if self.init == "normal":
                nn.init.normal_(parameter, std=0.05)
            elif self.init == "glorot" and parameter.dim() == 2:
                nn.init.xavier_uniform_(parameter)
            elif self.init == "glorot":
                nn.init.zeros_(parameter)
        activation = _ACTIVATIONS[declared["activation"] or self.activation]()
        return Network(", ".join(parents), inputs, layers, activation, declared["penalty"])


class Network(nn.Module):
    def __init__(
        self, name: str, inputs: Inputs, layers: Sequence[nn.Linear], activation: nn.Module, penalty: float
    ) -> None:
        super().__init__()
        self.name = name
        self.inputs = inputs
        self.activation = activation
        self.penalty = penalty
        self.hidden = nn.ModuleList(layers[:-1])
        self.output = layers[-1]

    def forward(self, scaled: Tensor) -> Tensor:
        x = scaled
        for layer in self.hidden:
            x = self.activation(layer(x))
        output: Tensor = self.output(x)
        return output.to(scaled.dtype)  # only the layers may run in bfloat16

    def cost(self) -> Tensor:
        """What it adds to the summed negative log-likelihood."""
        weights = torch.cat([parameter.flatten() for parameter in self.parameters()])
        return weights.square().sum().mul(self.penalty)


class LinearShift(nn.Module):
    """w·x, with level 0 as the reference. The weights are kept for standardised columns, which Adam needs.

    A nominal node has a row of weights for each of its levels but the first.
    """

    std_error: Tensor

    def __init__(self, parents: Sequence[str], variables: Variables, node: Variable) -> None:
        super().__init__()
        self.name = ", ".join(parents)
        self.inputs = Inputs(parents, variables, "standard", first_level=1)
        levels = range(1, (node.levels or 0) if node.nominal else 2)
        self.labels = [towards(column, node, level) for level in levels for column in self.inputs.labels]
        weight = torch.zeros(len(levels), len(self.inputs.columns)).squeeze(0)
        self.weight = nn.Parameter(weight)
        self.register_buffer("std_error", torch.full_like(weight, torch.nan, dtype=torch.float64))

    def features(self, values: Values, propensities: Values) -> Floats:
        return self.inputs.scaled(values)

    def forward(self, features: Tensor) -> Tensor:
        return ((features if self.weight.dim() == 1 else features[:, None]) * self.weight).sum(dim=-1)

    def design(self, values: Values, propensities: Values) -> dict[str, Floats]:
        return dict(zip(self.inputs.labels, self.inputs.raw(values).T, strict=True))

    def coefficients(self) -> dict[str, tuple[float, float]]:
        """The estimate and its standard error, in the parent's own units."""
        figures = torch.stack([self.weight, self.std_error], dim=-1) / self.inputs.scale[:, None]
        return dict(zip(self.labels, map(tuple, figures.reshape(-1, 2).tolist()), strict=True))

    def vague(self) -> list[str]:
        """The columns whose weight, per standard deviation or per level, has a standard error over 10."""
        return list(compress(self.labels, (self.std_error > 10).flatten().tolist()))


class ComplexShift(nn.Module):
    def __init__(self, declared: ComplexSpec, builder: Builder, outputs: int) -> None:
        super().__init__()
        self.net = builder.network(declared["parents"], declared, outputs)
        self.name = self.net.name

    def features(self, values: Values, propensities: Values) -> Floats:
        return self.net.inputs.scaled(values)

    def forward(self, features: Tensor) -> Tensor:
        shift: Tensor = self.net(features).squeeze(1)
        return shift

    def design(self, values: Values, propensities: Values) -> dict[str, Floats]:
        return {}

    def coefficients(self) -> dict[str, tuple[float, float]]:
        return {}


class VaryingShift(nn.Module):
    """(β₀ + b(modifiers))·T.

    A continuous T counts from its training mean, and a centred one from its propensity.
    """

    mean: Tensor
    """What has been moved from the network into β₀."""

    def __init__(self, declared: VaryingSpec, builder: Builder) -> None:
        super().__init__()
        self.name = declared["treatment"]
        self.centred = declared["centred"]
        scaling = "raw" if builder.variables[self.name].levels else "standard"
        self.treatment = Inputs([self.name], builder.variables, scaling, first_level=1)
        (self.label,) = self.treatment.labels
        self.net = builder.network(declared["modifiers"], declared, 1)
        nn.init.zeros_(self.net.output.weight)
        self.beta0 = nn.Parameter(torch.zeros(()))
        self.register_buffer("mean", torch.zeros(()))

    def features(self, values: Values, propensities: Values) -> Floats:
        treatment = self.design(values, propensities)[self.label] / self.treatment.scale.item()
        return np.column_stack([treatment, self.net.inputs.scaled(values)])

    def forward(self, features: Tensor) -> Tensor:
        return self._standardised(features[:, 1:]) * features[:, 0]

    def coefficient(self, modifiers: Tensor) -> Tensor:
        return self._standardised(modifiers) / self.treatment.scale

    def _standardised(self, modifiers: Tensor) -> Tensor:
        varying: Tensor = self.net(modifiers).squeeze(1)
        return varying + (self.beta0 - self.mean)

    @torch.no_grad()
    def recentre(self, features: Tensor) -> None:
        """Make β₀ the mean coefficient of these rows. No coefficient changes."""
        mean = self.net(features[:, 1:]).mean()
        self.beta0.add_(mean - self.mean)
        self.mean.copy_(mean)

    def design(self, values: Values, propensities: Values) -> dict[str, Floats]:
        origin = propensities[self.name] if self.centred else self.treatment.offset.item()
        return {self.label: values[self.name] - origin}

    def coefficients(self) -> dict[str, tuple[float, float]]:
        return {self.label: (self.beta0.item() / self.treatment.scale.item(), np.nan)}


Shift = LinearShift | ComplexShift | VaryingShift
