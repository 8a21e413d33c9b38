"""One node given its parents: an intercept, shifts, and a transform or cutpoints."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.studies.causal.categories import Categories
from foldseal.studies.causal.cutpoints import Cutpoints
from foldseal.studies.causal.dag import NodeSpec
from foldseal.studies.causal.mixed import Mixed
from foldseal.studies.causal.support import Support
from foldseal.studies.causal.terms import Builder, ComplexShift, Inputs, LinearShift, Shift, VaryingShift
from foldseal.studies.causal.transforms import Affine, Bernstein, Spline, Transform
from foldseal.studies.causal.values import Values
from foldseal.studies.causal.variables import Variable

Features = Sequence[Tensor]
"""For some rows: those of each network of the intercept, of each shift, and last of the node's value."""


class Node(nn.Module):
    theta: Tensor
    """A simple intercept. Under a complex one it is the fixed start that the networks add to."""

    def __init__(self, name: str, declared: NodeSpec, builder: Builder) -> None:
        super().__init__()
        self.name = name
        self.variable = variable = builder.variables[name]
        self.outcome = _outcome(declared, variable)
        self.support = Support(variable.levels)
        size = self.outcome.size
        self.nets = []
        if intercept := declared["intercept"]:
            parents = intercept["parents"]
            groups = [[parent] for parent in parents] if intercept["additive"] else [parents]
            self.nets = [builder.network(group, intercept, size) for group in groups]
            self.register_buffer("theta", torch.zeros(size))
        else:
            self.theta = nn.Parameter(torch.zeros(size))
        self.linear = (
            LinearShift(declared["linear"], builder.variables, variable) if declared["linear"] else None
        )
        complex_shifts = [
            ComplexShift(term, builder, size if variable.nominal else 1) for term in declared["complex"]
        ]
        self.varying = [VaryingShift(term, builder) for term in declared["varying"]]
        self.shifts: list[Shift] = [*filter(None, [self.linear]), *complex_shifts, *self.varying]
        self.terms = nn.ModuleList([*self.nets, *complex_shifts, *self.varying])

    @torch.no_grad()
    def calibrate(self, values: Values, domain: str, marginal_init: bool) -> None:
        own = values[self.name][~np.isnan(values[self.name])]
        self.outcome.calibrate(self.name, own, domain)
        self.support.calibrate(own)
        for module in self.modules():
            if isinstance(module, Inputs):
                module.calibrate(values)
        if marginal_init:
            self.theta.copy_(self.outcome.start(own))

    def of_parents(self, values: Values, propensities: Values) -> list[Tensor]:
        features = [net.inputs.scaled(values) for net in self.nets]
        features += [term.features(values, propensities) for term in self.shifts]
        return list(map(self.tensor, features))

    def of_itself(self, values: Values) -> Tensor:
        """A missing value gets those of a known one, so that its term is finite until it is left out."""
        own = values[self.name]
        stand_in = np.nan_to_num(own[np.isnan(own).argmin()])
        return self.tensor(self.outcome.features(np.where(np.isnan(own), stand_in, own)))

    def features(self, values: Values, propensities: Values) -> list[Tensor]:
        return [*self.of_parents(values, propensities), self.of_itself(values)]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.theta)

    def condition(self, features: Features) -> tuple[Tensor, Tensor | float]:
        """Theta, and the sum of the shifts. A nominal node's shifts are in its theta."""
        theta = sum((net(inputs) for net, inputs in zip(self.nets, features, strict=False)), self.theta)
        shifts = [term(inputs) for term, inputs in zip(self.shifts, features[len(self.nets) :], strict=False)]
        if self.variable.nominal:
            return sum(shifts, theta), 0.0
        return theta, sum(shifts[1:], shifts[0]) if shifts else 0.0

    def log_prob(self, features: Features) -> Tensor:
        theta, shift = self.condition(features)
        return self.outcome.log_prob(theta, features[-1], shift)

    def coefficients(self) -> Mapping[str, tuple[float, float]]:
        return {label: figures for term in self.shifts for label, figures in term.coefficients().items()}


def _outcome(declared: NodeSpec, variable: Variable) -> Transform | Mixed | Cutpoints | Categories:
    if variable.levels:
        return Categories(variable.levels) if variable.nominal else Cutpoints(variable.levels)
    transform: Transform
    if declared["parameters"]:  # only a Bernstein polynomial has any, and it always does
        transform = Bernstein(declared["parameters"])
    else:
        transform = Spline() if declared["transform"] == "spline" else Affine()
    return Mixed(transform, variable) if variable.atoms else transform
