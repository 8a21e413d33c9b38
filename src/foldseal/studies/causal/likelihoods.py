"""The negative log-likelihood of a node whose terms are all linear, as a convex function of one *point*.

It is summed over the rows that have the node's value, in float64.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import block_diag
from scipy.special import expit, log_expit, log_softmax

from foldseal.statistics.scores import Mask
from foldseal.studies.causal.categories import Categories
from foldseal.studies.causal.cutpoints import FAR, Cutpoints
from foldseal.studies.causal.mixed import Mixed
from foldseal.studies.causal.node import Node
from foldseal.studies.causal.transforms import Affine, Bernstein
from foldseal.studies.causal.values import Floats, Values, rows_of

LEAST_STEP = 1e-12


class Likelihood(ABC):
    """A point is the node's intercept and then its weights. A subclass sets `start` and `least`."""

    start: Floats
    least: Floats
    """What each coordinate must not go below."""

    def __init__(self, node: Node, values: Values) -> None:
        self.node = node
        self.rows = np.flatnonzero(~np.isnan(values[node.name]))
        known = rows_of(values, self.rows)
        self._own = known[node.name]
        self._x = node.linear.features(known, {}) if node.linear else np.zeros((len(self.rows), 0))

    @abstractmethod
    def loss(self, point: Floats) -> float: ...

    @abstractmethod
    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian."""

    @abstractmethod
    def along(self, point: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """The first and the second derivative of each row's term, in that direction."""

    def point(self) -> Floats:
        """Where the node now is."""
        weights = [self.node.linear.weight.flatten()] if self.node.linear else []
        return torch.cat([self._from_theta(self.node.theta), *weights]).numpy(force=True)

    @torch.no_grad()
    def move_to(self, point: Floats) -> None:
        intercept, weights = torch.from_numpy(point).tensor_split([len(self.node.theta)])
        self.node.theta.copy_(self._to_theta(intercept))
        if self.node.linear:
            self.node.linear.weight.copy_(weights.view_as(self.node.linear.weight))

    def _from_theta(self, theta: torch.Tensor) -> torch.Tensor:
        return theta

    def _to_theta(self, intercept: torch.Tensor) -> torch.Tensor:
        return intercept


def likelihood_of(node: Node, values: Values) -> Likelihood:
    return _Multinomial(node, values) if isinstance(node.outcome, Categories) else _Cumulative(node, values)


class _Forms(NamedTuple):
    """Rows whose terms depend on the point through two affine forms, a and b.

    They are the ends of the latent's interval or, for a value that has a density, u and h′.
    """

    rows: Mask
    first: Floats
    second: Floats
    constants: Floats
    are_ends: bool

    def at(self, point: Floats) -> Floats:
        return np.add([self.first @ point, self.second @ point], self.constants)

    def loss(self, point: Floats) -> float:
        a, b = self.at(point)
        if self.are_ends:
            return -float(np.sum(log_expit(b) + log_expit(-a) + np.log(-np.expm1(a - b))))
        return -float(np.sum(log_expit(a) + log_expit(-a) + np.log(b)))

    def derivatives(self, point: Floats) -> tuple[list[tuple[Floats, Floats]], list[tuple[Floats, Floats]]]:
        """Each form with each row's slope along it, and each form with each row's curvature."""
        a, b = self.at(point)
        first, second = self.first, self.second
        if not self.are_ends:
            slopes = [(first, 2 * expit(a) - 1), (second, -1 / b)]
            return slopes, [(first, 2 * expit(a) * expit(-a)), (second, b**-2)]
        pull = np.exp(a - b) / -np.expm1(a - b)
        slopes = [(first, expit(a) + pull), (second, -expit(-b) - pull)]
        curvatures = [(first, expit(a) * expit(-a)), (second, expit(b) * expit(-b))]
        return slopes, [*curvatures, (second - first, pull * (1 + pull))]


class _Cumulative(Likelihood):
    """Of an ordinal or a continuous node. Its intercept is an offset, then steps, and then any jumps."""

    def __init__(self, node: Node, values: Values) -> None:
        super().__init__(node, values)
        rising = node.outcome.smooth if isinstance(node.outcome, Mixed) else node.outcome
        assert isinstance(rising, Cutpoints | Bernstein | Affine)
        self._rising = rising
        self._forms = self._of_levels(rising) if isinstance(rising, Cutpoints) else self._of_numbers(rising)
        size = node.outcome.size
        self.start = np.zeros(size + self._x.shape[1])
        self.least = np.full(len(self.start), -np.inf)
        self.start[1:size], self.least[1:size] = 4 / size, LEAST_STEP

    def loss(self, point: Floats) -> float:
        return sum(forms.loss(point) for forms in self._forms)

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        found = [forms.derivatives(point) for forms in self._forms]
        gradient = np.sum([slope @ form for slopes, _ in found for form, slope in slopes], axis=0)
        return gradient, np.sum(
            [(form.T * bend) @ form for _, bends in found for form, bend in bends], axis=0
        )

    def along(self, point: Floats, direction: Floats) -> tuple[Floats, Floats]:
        first, second = np.zeros((2, len(self.rows)))
        for forms in self._forms:
            slopes, bends = forms.derivatives(point)
            first[forms.rows] = sum(slope * (form @ direction) for form, slope in slopes)
            second[forms.rows] = sum(bend * (form @ direction) ** 2 for form, bend in bends)
        return first, second

    def _of_levels(self, cutpoints: Cutpoints) -> list[_Forms]:
        features = cutpoints.features(self._own)
        lower, upper = (np.hstack([features[:, side, :-1], -self._x]) for side in (0, 1))
        return [_Forms(np.ones(len(lower), dtype=bool), lower, upper, FAR * features[..., -1].T, True)]

    def _of_numbers(self, transform: Bernstein | Affine) -> list[_Forms]:
        outcome, x = self.node.outcome, self._x
        jumps = outcome.jumps(self._own) if isinstance(outcome, Mixed) else np.zeros((len(x), 2, 1))
        is_atom = (jumps[:, 0] != jumps[:, 1]).any(axis=1)
        basis, ones = transform.basis(self._own), np.ones((len(x), 1))

        def u(rows: Mask, side: int) -> Floats:
            return np.hstack([ones[rows], basis[rows, 0], jumps[rows, side, :-1], x[rows]])

        h = u(~is_atom, 0)
        slope = np.zeros_like(h)
        slope[:, 1 : transform.size] = basis[~is_atom, 1]
        return [
            _Forms(~is_atom, h, slope, np.zeros((2, 1)), False),
            _Forms(is_atom, u(is_atom, 0), u(is_atom, 1), FAR * jumps[is_atom, :, -1].T, True),
        ]

    def _from_theta(self, theta: torch.Tensor) -> torch.Tensor:
        offset, steps, jumps = theta.tensor_split([1, self._rising.size])
        return torch.cat([offset, self._rising.to_steps(steps), jumps.exp()])

    def _to_theta(self, intercept: torch.Tensor) -> torch.Tensor:
        offset, steps, jumps = intercept.tensor_split([1, self._rising.size])
        return torch.cat([offset, self._rising.from_steps(steps), jumps.log()])


class _Multinomial(Likelihood):
    """Of a nominal node. Its weights run level by level."""

    def __init__(self, node: Node, values: Values) -> None:
        super().__init__(node, values)
        levels, columns = node.outcome.size, self._x.shape[1]
        self._design = np.hstack([np.ones((len(self.rows), 1)), self._x])
        self._chosen = node.outcome.features(self._own)
        weights = levels + np.arange(levels * columns).reshape(levels, columns)
        self._places = np.column_stack([np.arange(levels), weights])
        """(levels, 1 + columns): where each level's offset and weights lie in a point."""
        self.start = np.zeros(self._places.size)
        self.least = np.full(self._places.size, -np.inf)

    def loss(self, point: Floats) -> float:
        return -float(np.sum(self._chosen * log_softmax(self._logits(point), axis=1)))

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        design, order = self._design, np.argsort(self._places.ravel())
        chances = np.exp(log_softmax(self._logits(point), axis=1))[:, 1:]
        gradient = ((chances - self._chosen[:, 1:]).T @ design).ravel()
        weighted = chances[:, :, None] * design[:, None]
        flat = weighted.reshape(len(design), -1)
        hessian = block_diag(*(level.T @ design for level in weighted.swapaxes(0, 1))) - flat.T @ flat
        return gradient[order], hessian[np.ix_(order, order)]

    def along(self, point: Floats, direction: Floats) -> tuple[Floats, Floats]:
        chances, moves = np.exp(log_softmax(self._logits(point), axis=1)), self._logits(direction)
        centred = moves - (chances * moves).sum(axis=1, keepdims=True)
        return -(self._chosen * centred).sum(axis=1), (chances * centred**2).sum(axis=1)

    def _logits(self, point: Floats) -> Floats:
        return np.pad(self._design @ point[self._places].T, ((0, 0), (1, 0)))
