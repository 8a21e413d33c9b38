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
from scipy.special import expit, log_expit

from foldseal.errors import InputError, TrainingError
from foldseal.studies.causal.cutpoints import FAR, Cutpoints
from foldseal.studies.causal.dag import not_linear
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.transforms import Affine, Bernstein
from foldseal.studies.causal.values import Floats, Values
from foldseal.training.loop import FULL_GRADIENT_NORM, Phase
from foldseal.training.selection import VALIDATION_LOSS
from foldseal.training.state import State, map_tensors

_TOLERANCE = 1e-8
_MOST_STEPS = 200
NEWTON = Phase(1, name="newton", tolerance=_TOLERANCE)

_LARGEST = 1e5
"""A parameter beyond this is on its way to infinity, where a density has no maximum."""
_LEAST_STEP = 1e-12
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
        problems = [_Problem(node, self.values) for node in self.model.nodes.values()]
        points = [problem.solve() for problem in problems]  # all of them, before any node is changed
        losses, norms = zip(*map(_Problem.adopt, problems, points), strict=True)
        metrics = {"loss": sum(losses), FULL_GRADIENT_NORM: max(norms)}
        return metrics | ({VALIDATION_LOSS: self.validation_loss()} if self.validation_loss else {})

    def state(self) -> State:
        return {"model": self.model.state_dict()}

    def restore(self, state: State) -> None:
        self.model.load_state_dict(map_tensors(state["model"], torch.as_tensor))


class _Problem:
    """One node's mean negative log-likelihood, as a function of a point: (offset, steps, weights).

    It depends on the point through two linear forms for each row. They are u and h′ for a continuous node,
    and the ends of u's interval for an ordinal one.
    """

    def __init__(self, node: Node, values: Values) -> None:
        assert isinstance(node.outcome, Cutpoints | Bernstein | Affine)
        own = values[node.name]
        self._node = node
        self._outcome = node.outcome
        x = node.linear.features(values, {}) if node.linear else np.zeros((len(own), 0))
        if isinstance(self._outcome, Cutpoints):
            features = self._outcome.features(own)
            self._forms = [np.hstack([features[:, side, :-1], -x]) for side in (0, 1)]
            self._constants = FAR * features[..., -1].T
        else:
            basis = self._outcome.basis(own)
            ones = np.ones((len(own), 1))
            self._forms = [np.hstack([ones, basis[:, 0], x]), np.hstack([0 * ones, basis[:, 1], 0 * x])]
            self._constants = np.zeros((2, 1))
        self._steps = slice(1, self._outcome.size)
        self.start = np.zeros(self._forms[0].shape[1])
        self.least = np.full(self._forms[0].shape[1], -np.inf)
        self.start[self._steps] = 4 / self._outcome.size
        self.least[self._steps] = _LEAST_STEP

    def loss(self, point: Floats) -> float:
        a, b = self._at(point)
        if isinstance(self._outcome, Cutpoints):
            return -float(np.mean(log_expit(b) + log_expit(-a) + np.log(-np.expm1(a - b))))
        return -float(np.mean(log_expit(a) + log_expit(-a) + np.log(b)))

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        a, b = self._at(point)
        first, second = self._forms
        if isinstance(self._outcome, Cutpoints):
            pull = np.exp(a - b) / -np.expm1(a - b)
            slopes = (expit(a) + pull, -expit(-b) - pull)
            bend = pull * (1 + pull)
            curvatures = [
                (first, expit(a) * expit(-a)),
                (second, expit(b) * expit(-b)),
                (second - first, bend),
            ]
        else:
            slopes = (2 * expit(a) - 1, -1 / b)
            curvatures = [(first, 2 * expit(a) * expit(-a)), (second, b**-2)]
        hessian = np.sum([(form.T * curvature) @ form for form, curvature in curvatures], axis=0)
        return (slopes[0] @ first + slopes[1] @ second) / len(a), hessian / len(a)

    def solve(self) -> Floats:
        point = self.start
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
        """Give the node this point, with standard errors. Returns the loss and the gradient's norm there."""
        gradient, hessian, scale, free = self._scaled(point)
        found = torch.from_numpy(point)
        node = self._node
        node.theta.copy_(torch.cat([found[:1], self._outcome.from_steps(found[self._steps])]))
        if node.linear:
            curvatures, directions = np.linalg.eigh(hessian[np.ix_(free, free)])
            weights = directions[-len(node.linear.weight) :] ** 2
            flat = curvatures < _FLAT
            variance = weights[:, ~flat] @ (1 / curvatures[~flat]) / len(self._forms[0])
            variance[weights[:, flat].sum(axis=1) > 1e-6] = np.inf
            node.linear.weight.copy_(found[self._steps.stop :])
            node.linear.std_error.copy_(torch.from_numpy(np.sqrt(variance) * scale[self._steps.stop :]))
        return self.loss(point), float(np.linalg.norm(gradient[free]))

    def _scaled(self, point: Floats) -> tuple[Floats, Floats, Floats, np.ndarray]:
        """The derivatives in units where no curvature is over 1, those units, and what no bound holds."""
        gradient, hessian = self.derivatives(point)
        scale = np.maximum(hessian.diagonal(), 1) ** -0.5
        return (
            scale * gradient,
            scale[:, None] * hessian * scale,
            scale,
            (point > 2 * self.least) | (gradient < 0),
        )

    def _step(self, point: Floats, gradient: Floats, hessian: Floats, scale: Floats) -> Floats:
        """To the minimum of the quadratic model within the bounds, or as far that way as lowers the loss."""
        root = cholesky(hessian + _FLAT * np.eye(len(point)))
        target = -solve_triangular(root, gradient, trans="T")
        move = lsq_linear(root, target, ((self.least - point) / scale, np.inf), method="bvls", tol=1e-15).x
        before = self.loss(point)
        for share in 0.5 ** np.arange(60):
            tried = np.maximum(point + share * scale * move, self.least)
            if self.loss(tried) <= before + 1e-4 * share * (gradient @ move) + 1e-14 * max(abs(before), 1):
                return np.asarray(tried)
        return point

    def _at(self, point: Floats) -> Floats:
        return np.asarray([form @ point for form in self._forms] + self._constants)
