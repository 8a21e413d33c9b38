"""Maximum likelihood for a flow whose terms are all linear, by Newton's method in float64.

A node's log-likelihood is concave in its offset, its steps and its weights, so the maximum is global. A
step may be 0 there, which softplus would reach only in the limit. So the steps themselves are solved for,
within their bound.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit, log_expit

from foldseal.errors import InputError
from foldseal.studies.causal.cutpoints import FAR, Cutpoints
from foldseal.studies.causal.dag import not_linear
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.transforms import Affine, Bernstein
from foldseal.studies.causal.values import Floats, Values
from foldseal.training.loop import FULL_GRADIENT_NORM, Phase
from foldseal.training.selection import VALIDATION_LOSS
from foldseal.training.state import State, map_tensors

NEWTON = Phase(200, name="newton", tolerance=1e-8)

_LEAST_STEP = 1e-9
_FLAT = 1e-12
"""A curvature below this, as a share of the greatest, leaves a direction undetermined."""


def require_linear(model: Model) -> None:
    if cause := not_linear(model.dag):
        raise InputError(f"The classical fit needs a dag whose terms are all linear, but {cause}.")


@dataclass
class Newton:
    """A learner whose epoch is one step for each node."""

    model: Model
    values: Values
    validation_loss: Callable[[], float] | None = None

    def __post_init__(self) -> None:
        self._points: list[Floats] = []
        self._problems: list[_Problem] = []

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        self._problems = self._problems or [_Problem(node, self.values) for node in self.model.nodes.values()]
        self._points = self._points or [problem.start for problem in self._problems]
        loss = 0.0
        slopes: list[float] = []
        for place, problem in enumerate(self._problems):
            self._points[place] = point = problem.step(self._points[place])
            gradient, hessian = problem.derivatives(point)
            free = (point > 2 * problem.least) | (gradient < 0)
            problem.adopt(point, hessian, free)
            loss += problem.loss(point)
            slopes += gradient[free].tolist()
        metrics = {"loss": loss, FULL_GRADIENT_NORM: float(np.linalg.norm(slopes))}
        return metrics | ({VALIDATION_LOSS: self.validation_loss()} if self.validation_loss else {})

    def state(self) -> State:
        return {"model": self.model.state_dict(), "points": list(self._points)}

    def restore(self, state: State) -> None:
        self.model.load_state_dict(map_tensors(copy.deepcopy(state["model"]), torch.as_tensor))
        self._points, self._problems = list(state["points"]), []


class _Problem:
    """One node's mean negative log-likelihood, as a function of a point: (offset, steps, weights).

    It depends on the point through two linear forms for each row. They are u and h′ for a continuous node,
    and the ends of u's interval for an ordinal one.
    """

    def __init__(self, node: Node, values: Values) -> None:
        assert isinstance(node.outcome, Cutpoints | Bernstein | Affine)
        own, self._node, self._outcome = values[node.name], node, node.outcome
        x = node.linear.features(values, {}) if node.linear else np.zeros((len(own), 0))
        if isinstance(self._outcome, Cutpoints):
            features = self._outcome.features(own)
            self._forms = [np.hstack([features[:, side, :-1], -x]) for side in (0, 1)]
            self._constants = FAR * features[..., -1].T
        else:
            basis, ones = self._outcome.basis(own), np.ones((len(own), 1))
            self._forms = [np.hstack([ones, basis[:, 0], x]), np.hstack([0 * ones, basis[:, 1], 0 * x])]
            self._constants = np.zeros((2, 1))
        self._steps = slice(1, self._outcome.size)
        self.start, self.least = np.zeros(self._forms[0].shape[1]), np.full(self._forms[0].shape[1], -np.inf)
        self.start[self._steps], self.least[self._steps] = 4 / self._outcome.size, _LEAST_STEP

    def loss(self, point: Floats) -> float:
        a, b = self._at(point)
        if isinstance(self._outcome, Cutpoints):
            return -float(np.mean(log_expit(b) + log_expit(-a) + np.log(-np.expm1(a - b))))
        return -float(np.mean(log_expit(a) + log_expit(-a) + np.log(b)))

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        (a, b), (first, second) = self._at(point), self._forms
        if isinstance(self._outcome, Cutpoints):
            pull = np.exp(a - b) / -np.expm1(a - b)
            slopes, bend = (expit(a) + pull, -expit(-b) - pull), pull * (1 + pull)
            curvatures = [
                (first, expit(a) * expit(-a)),
                (second, expit(b) * expit(-b)),
                (second - first, bend),
            ]
        else:
            slopes = (2 * expit(a) - 1, -1 / b)
            curvatures = [(first, 2 * expit(a) * expit(-a)), (second, b**-2)]
        hessian = np.sum([(form.T * each) @ form for form, each in curvatures], axis=0)
        return (slopes[0] @ first + slopes[1] @ second) / len(a), hessian / len(a)

    def step(self, point: Floats) -> Floats:
        """To the minimum of the quadratic model within the bounds, or as far that way as lowers the loss."""
        gradient, hessian = self.derivatives(point)
        root = cholesky(hessian + _FLAT * max(hessian.max(), 1) * np.eye(len(point)))
        target = -solve_triangular(root, gradient, trans="T")
        move = lsq_linear(root, target, (self.least - point, np.inf), method="bvls", tol=1e-15).x
        before = self.loss(point)
        for share in 0.5 ** np.arange(40):
            tried = np.maximum(point + share * move, self.least)
            if self.loss(tried) <= before + 1e-4 * share * (gradient @ move) + 1e-14 * max(abs(before), 1):
                return np.asarray(tried)
        return point

    @torch.no_grad()
    def adopt(self, point: Floats, hessian: Floats, free: np.ndarray) -> None:
        """Give the node this point, with standard errors from the observed information."""
        found, node = torch.from_numpy(point), self._node
        node.theta.copy_(torch.cat([found[:1], self._outcome.from_steps(found[self._steps])]))
        if node.linear:
            curvatures, directions = np.linalg.eigh(hessian[np.ix_(free, free)])
            weights, flat = directions[-len(node.linear.weight) :] ** 2, curvatures < _FLAT * curvatures.max()
            variance = weights[:, ~flat] @ (1 / curvatures[~flat]) / len(self._forms[0])
            variance[weights[:, flat].sum(axis=1) > 1e-6] = np.inf
            node.linear.weight.copy_(found[self._steps.stop :])
            node.linear.std_error.copy_(torch.from_numpy(np.sqrt(variance)))

    def _at(self, point: Floats) -> Floats:
        return np.asarray([form @ point for form in self._forms] + self._constants)
