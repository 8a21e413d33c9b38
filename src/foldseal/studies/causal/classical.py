"""Maximum likelihood for a flow whose terms are all linear, by Newton's method in float64.

A node's log-likelihood is concave in its offset, its steps and its weights, so the maximum is global. A
step may be 0 there, which softplus would reach only in the limit. So the steps themselves are solved for,
within their bound.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from foldseal.errors import InputError, TrainingError
from foldseal.studies.causal.dag import not_linear
from foldseal.studies.causal.likelihoods import likelihood_of
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.values import Floats, Values, count
from foldseal.training.loop import FULL_GRADIENT_NORM, Phase
from foldseal.training.selection import VALIDATION_LOSS
from foldseal.training.state import State, map_tensors

_TOLERANCE = 1e-8
_MOST_STEPS = 200
NEWTON = Phase(1, name="newton", tolerance=_TOLERANCE)

_LARGEST = 1e5
"""A parameter beyond this is on its way to infinity, where a density has no maximum."""
_FLAT = 1e-12
"""A curvature below this leaves a direction undetermined."""


def require_linear(model: Model) -> None:
    if cause := not_linear(model.dag):
        raise InputError(f"The classical fit needs a dag whose terms are all linear, but {cause}.")


@dataclass
class Newton:
    """A learner whose one epoch is the whole fit, so that no selection rule can take a step on the way."""

    model: Model
    values: Values
    validation_loss: Callable[[], float] | None = None

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        problems = [_Problem(node, self.values) for node in self.model.learning]
        points = [problem.solve() for problem in problems]  # all of them, before any node is changed
        losses, norms = zip(*map(_Problem.adopt, problems, points), strict=True)
        metrics = {"loss": sum(losses), FULL_GRADIENT_NORM: max(norms)}
        return metrics | ({VALIDATION_LOSS: self.validation_loss()} if self.validation_loss else {})

    def state(self) -> State:
        return {"model": self.model.state_dict()}

    def restore(self, state: State) -> None:
        self.model.load_state_dict(map_tensors(state["model"], torch.as_tensor))


class _Problem:
    """One node's mean negative log-likelihood, to be minimised within the bounds of its steps."""

    def __init__(self, node: Node, values: Values) -> None:
        self._node = node
        self._likelihood = likelihood_of(node, values)
        self._rows = len(self._likelihood.rows)
        self._share = self._rows / count(values)
        self._least = self._likelihood.least

    def solve(self) -> Floats:
        point = self._likelihood.start
        for _ in range(_MOST_STEPS):
            gradient, hessian, scale, free = self._scaled(point)
            if np.linalg.norm(gradient[free]) <= _TOLERANCE and np.abs(point).max() < _LARGEST:
                return point
            point = self._step(point, gradient, hessian, scale)
        raise TrainingError(
            f'The classical fit of "{self._node.name}" has not converged in {_MOST_STEPS} steps. Its parents '
            "may determine it exactly."
        )

    @torch.no_grad()
    def adopt(self, point: Floats) -> tuple[float, float]:
        """Give the node this point, with standard errors. Returns its loss a row, and the gradient's norm."""
        gradient, hessian, scale, free = self._scaled(point)
        self._likelihood.move_to(point)
        if linear := self._node.linear:
            own = slice(-linear.weight.numel(), None)
            curvatures, directions = np.linalg.eigh(hessian[np.ix_(free, free)])
            weights = directions[own] ** 2
            flat = curvatures < _FLAT
            variance = weights[:, ~flat] @ (1 / curvatures[~flat]) / self._rows
            variance[weights[:, flat].sum(axis=1) > 1e-6] = np.inf
            linear.std_error.copy_(torch.from_numpy(np.sqrt(variance) * scale[own]).view_as(linear.weight))
        return self._share * self._loss(point), float(np.linalg.norm(gradient[free]))

    def _loss(self, point: Floats) -> float:
        return self._likelihood.loss(point) / self._rows

    def _scaled(self, point: Floats) -> tuple[Floats, Floats, Floats, np.ndarray]:
        """The derivatives in units where no curvature is over 1, those units, and what no bound holds."""
        gradient, hessian = (total / self._rows for total in self._likelihood.derivatives(point))
        scale = np.maximum(hessian.diagonal(), 1) ** -0.5
        return (
            scale * gradient,
            scale[:, None] * hessian * scale,
            scale,
            (point > 2 * self._least) | (gradient < 0),
        )

    def _step(self, point: Floats, gradient: Floats, hessian: Floats, scale: Floats) -> Floats:
        """To the minimum of the quadratic model within the bounds, or as far that way as lowers the loss."""
        root = cholesky(hessian + _FLAT * np.eye(len(point)))
        target = -solve_triangular(root, gradient, trans="T")
        move = lsq_linear(root, target, ((self._least - point) / scale, np.inf), method="bvls", tol=1e-15).x
        before = self._loss(point)
        for share in 0.5 ** np.arange(60):
            tried = np.maximum(point + share * scale * move, self._least)
            if self._loss(tried) <= before + 1e-4 * share * (gradient @ move) + 1e-14 * max(abs(before), 1):
                return np.asarray(tried)
        return point
