"""The likelihood of all nodes, lowered by minibatches."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from foldseal.studies.causal.model import Model
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.terms import Network
from foldseal.studies.causal.values import Values, count
from foldseal.training.adam import AdamW
from foldseal.training.devices import device_of
from foldseal.training.gradient import GradientLearner


def adam(model: Model, rate: float) -> AdamW:
    return AdamW(model.parameters(), rate)


def mean_nll(model: Model, values: Values) -> float:
    return -float(np.sum([mechanism.log_prob(values).mean() for mechanism in model.mechanisms().values()]))


def descent(
    model: Model, values: Values, propensities: Values, optimizer: torch.optim.Optimizer, batch_size: int
) -> GradientLearner:
    objective = _Objective(model, values, propensities)
    return GradientLearner(
        model, optimizer, objective.loss, count(values), batch_size, metrics=objective.settle
    )


def watcher(model: Model, values: Values, propensities: Values) -> Callable[[], Tensor]:
    """It gives the mean negative log-likelihood of those rows, as the model then is."""
    rows = torch.arange(count(values), device=device_of(model))
    return partial(_Objective(model, values, propensities).nll, rows)


class _Objective:
    """A small batch costs by the operation, so nodes with one form of simple intercept go together."""

    def __init__(self, model: Model, values: Values, propensities: Values) -> None:
        self._nodes = model.learning
        self._values = values
        self._propensities = propensities
        modules = (module for node in self._nodes for module in node.modules())
        self._penalised = [net for net in modules if isinstance(net, Network) and net.penalty]
        groups: dict[object, list[Node]] = {}
        for node in self._nodes:
            is_alone = node.nets or node.variable.nominal or node.variable.atoms
            form = node.name if is_alone else (type(node.outcome), node.outcome.size)
            groups.setdefault(form, []).append(node)
        self._groups = list(groups.values())

    # These wait for the first batch, since a warm start brings a calibration of its own.
    @cached_property
    def _of_parents(self) -> dict[str, list[Tensor]]:
        for linear in filter(None, (node.linear for node in self._nodes)):
            linear.std_error.fill_(torch.nan)  # those of a classical fit end with the first update
        return {node.name: node.of_parents(self._values, self._propensities) for node in self._nodes}

    @cached_property
    def _of_groups(self) -> list[Tensor]:
        return [
            torch.stack([node.of_itself(self._values) for node in group], dim=1) for group in self._groups
        ]

    @cached_property
    def _known(self) -> list[Tensor | None]:
        """For each group that lacks any values, (rows, nodes): 1 where a node's term counts."""
        known = [~np.isnan([self._values[node.name] for node in group]).T for group in self._groups]
        return [None if own.all() else self._nodes[0].tensor(own) for own in known]

    def loss(self, rows: Tensor) -> Tensor:
        return sum((net.cost() / count(self._values) for net in self._penalised), self.nll(rows))

    def nll(self, rows: Tensor) -> Tensor:
        totals = []
        unshifted = self._of_groups[0].new_zeros(len(rows))
        for group, own, known in zip(self._groups, self._of_groups, self._known, strict=True):
            batches = (
                [features.index_select(0, rows) for features in self._of_parents[node.name]] for node in group
            )
            thetas, shifts = zip(*map(Node.condition, group, batches), strict=True)
            shift = torch.stack([term if isinstance(term, Tensor) else unshifted for term in shifts], dim=1)
            terms = group[0].outcome.log_prob(torch.stack(thetas, dim=-2), own.index_select(0, rows), shift)
            totals.append((terms if known is None else terms * known.index_select(0, rows)).sum())
        return sum(totals[1:], totals[0]) * (-1 / len(rows))

    def settle(self) -> dict[str, float]:
        """After an epoch: make β₀ the mean effect."""
        for node in self._nodes:
            for term, own in zip(reversed(node.varying), reversed(self._of_parents[node.name]), strict=False):
                term.recentre(own)
        return {}
