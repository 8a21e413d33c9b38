"""One node given its parents: an intercept, shifts, and a transform or cutpoints."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.studies.causal.cutpoints import Cutpoints
from foldseal.studies.causal.dag import NodeSpec
from foldseal.studies.causal.support import Support
from foldseal.studies.causal.terms import Builder, ComplexShift, Inputs, LinearShift, Shift, VaryingShift
from foldseal.studies.causal.transforms import Affine, Bernstein, Spline, Transform
from foldseal.studies.causal.values import Values

Features = Sequence[Tensor]
"""For some rows: those of each network of the intercept, of each shift, and last of the node's value."""


class Node(nn.Module):
    theta: Tensor
    """A simple intercept. Under a complex one it is the fixed start that the networks add to."""

    def __init__(self, name: str, declared: NodeSpec, builder: Builder) -> None:
        super().__init__()
        self.name = name
        self.outcome = _outcome(declared)
        self.support = Support(declared["levels"])
        size = self.outcome.size
        self.nets = []
        if intercept := declared["intercept"]:
            parents = intercept["parents"]
            groups = [[parent] for parent in parents] if intercept["additive"] else [parents]
            self.nets = [builder.network(group, intercept, size) for group in groups]
            self.register_buffer("theta", torch.zeros(size))
        else:
            self.theta = nn.Parameter(torch.zeros(size))
        self.linear = LinearShift(declared["linear"], builder.levels) if declared["linear"] else None
        complex_shifts = [ComplexShift(term, builder) for term in declared["complex"]]
        self.varying = [VaryingShift(term, builder) for term in declared["varying"]]
        self.shifts: list[Shift] = [*filter(None, [self.linear]), *complex_shifts, *self.varying]
        self.terms = nn.ModuleList([*self.nets, *complex_shifts, *self.varying])

    @torch.no_grad()
    def calibrate(self, values: Values, domain: str, marginal_init: bool) -> None:
        own = values[self.name]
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
        return self.tensor(self.outcome.features(values[self.name]))

    def features(self, values: Values, propensities: Values) -> list[Tensor]:
        return [*self.of_parents(values, propensities), self.of_itself(values)]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.theta)

    def condition(self, features: Features) -> tuple[Tensor, Tensor | float]:
        """Theta, and the sum of the shifts."""
        theta = sum((net(inputs) for net, inputs in zip(self.nets, features, strict=False)), self.theta)
        shifts = [term(inputs) for term, inputs in zip(self.shifts, features[len(self.nets) :], strict=False)]
        return theta, sum(shifts[1:], shifts[0]) if shifts else 0.0

    def log_prob(self, features: Features) -> Tensor:
        theta, shift = self.condition(features)
        return self.outcome.log_prob(theta, features[-1], shift)

    def coefficients(self) -> Mapping[str, tuple[float, float]]:
        return {label: figures for term in self.shifts for label, figures in term.coefficients().items()}


def _outcome(declared: NodeSpec) -> Transform | Cutpoints:
    if declared["levels"]:
        return Cutpoints(declared["levels"])
    if declared["parameters"]:  # only a Bernstein polynomial has any, and it always does
        return Bernstein(declared["parameters"])
    return Spline() if declared["transform"] == "spline" else Affine()
