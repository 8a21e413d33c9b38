"""A fitted node as a mechanism: in float64, on NumPy arrays."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from foldseal.studies.causal.mechanisms import pmf
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.values import Floats, Values, count
from foldseal.studies.causal.variables import Variable


@dataclass(frozen=True)
class Fitted:
    node: Node
    parents: Collection[str]
    """With those of its centred treatments, on which their propensities depend."""
    borrowed: Collection[str]
    treatments: dict[str, "Fitted"] = field(default_factory=dict)
    """Those that it centres."""

    @classmethod
    def of(cls, node: Node, parents: Collection[str], earlier: dict[str, "Fitted"]) -> "Fitted":
        treatments = {term.name: earlier[term.name] for term in node.varying if term.centred}
        all_parents = sorted(
            {*parents, *(name for treatment in treatments.values() for name in treatment.parents)}
        )
        exact = copy.deepcopy(node).to("cpu", torch.float64).requires_grad_(False)
        return cls(exact, all_parents, set(all_parents).difference(parents), treatments)

    @property
    def variable(self) -> Variable:
        return self.node.variable

    def seen(self, own: Floats) -> NDArray[np.bool_]:
        return self.node.support.holds(own)

    def propensities(self, values: Values) -> Values:
        return {name: pmf(self.treatments, name, values, count(values))[:, 1] for name in self.treatments}

    def log_prob(self, values: Values) -> Floats:
        """0 where its value is missing."""
        return np.where(
            np.isnan(values[self.node.name]), 0, self.node.log_prob(self._features(values)).numpy()
        )

    def latent(self, values: Values) -> tuple[Floats, Floats]:
        features = self._features(values)
        theta, shift = self.node.condition(features)
        lower, upper = self.node.outcome.latent(theta, features[-1], shift)
        return lower.numpy(), upper.numpy()

    def generate(self, values: Values, u: Floats) -> Floats:
        theta, shift = self.node.condition(self.node.of_parents(values, self.propensities(values)))
        return self.node.outcome.generate(theta, torch.tensor(u), shift).numpy()

    def shift(self, values: Values) -> Floats | None:
        if self.node.nets or self.variable.nominal:
            return None
        shift = self.node.condition(self.node.of_parents(values, self.propensities(values)))[1]
        return np.broadcast_to(np.asarray(shift), count(values))

    def coefficient(self, parent: str, term: str) -> tuple[float, bool] | None:
        if (figures := self.node.coefficients().get(term)) is None:
            return None
        vague = self.node.linear.vague() if self.node.linear else ()
        return figures[0], term not in vague

    def design(self, values: Values) -> dict[str, Floats]:
        """What each linear weight and each β₀ multiplies."""
        propensities = self.propensities(values)
        return {
            name: column
            for term in self.node.shifts
            for name, column in term.design(values, propensities).items()
        }

    @torch.enable_grad()
    def scores(self, values: Values) -> dict[str, Floats]:
        """Each row's gradient of the log-likelihood, for the columns of `design`."""
        features = self._features(values)
        theta, shift = self.node.condition(features)
        nudge = torch.zeros(count(values), dtype=torch.float64, requires_grad=True)
        (slope,) = torch.autograd.grad(
            self.node.outcome.log_prob(theta, features[-1], shift + nudge).sum(), nudge
        )
        slope[np.isnan(values[self.node.name])] = 0
        return {name: column * slope.numpy() for name, column in self.design(values).items()}

    def _features(self, values: Values) -> list[torch.Tensor]:
        return self.node.features(values, self.propensities(values))
