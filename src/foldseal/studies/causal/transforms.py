"""Continuous nodes: u = h(x) + s, with h increasing in t = (x − low)/(high − low).

A `theta` is (size,) for a simple intercept and (rows, size) for a complex one. `log_prob` also takes several
nodes at once: (nodes, size), with features and shifts that begin with (rows, nodes).
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from zuko.transforms import MonotonicRQSTransform

from foldseal.errors import InputError
from foldseal.studies.causal.values import Floats
from foldseal.training.coarsening import rounded_outward

_SPAN = 2 * math.log(19)
"""From logit 0.05 to logit 0.95."""


_HALVINGS = 12
_CHORDS = 3
"""Within so narrow a bracket, each step along the chord gains two or three digits."""


def log_density(u: Tensor, log_slope: Tensor) -> Tensor:
    return torch.add(log_slope - u, softplus(-u), alpha=-2)


class Transform(nn.Module, ABC):
    size: int
    domain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("domain", torch.tensor([0.0, 1.0], dtype=torch.float64))

    def calibrate(self, name: str, x: Floats, domain: str) -> None:
        low, high = np.quantile(x, [0.05, 0.95] if domain == "quantiles" else [0, 1])
        if low == high:
            ends = "5% and 95% quantiles" if domain == "quantiles" else "minimum and maximum"
            raise InputError(
                f'The {ends} of "{name}" are both {low:g}, so it has no continuous distribution. Give it '
                "levels, or leave it out."
            )
        self.domain.copy_(
            torch.tensor(np.array(rounded_outward(low, high, 256 if domain == "quantiles" else 16)))
        )

    def log_prob(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> Tensor:
        h, log_slope = self.evaluate(theta, features)
        return log_density(h + shift, log_slope)

    def latent(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> tuple[Tensor, Tensor]:
        """The ends of the latents that give these values. Here they are one point."""
        u = self.evaluate(theta, features)[0] + shift
        return u, u

    def generate(self, theta: Tensor, u: Tensor, shift: Tensor | float) -> Tensor:
        low, high = self.domain[0], self.domain[1]
        return low + (high - low) * self.invert(theta, u - shift)

    def features(self, x: Floats) -> Floats:
        """All that `evaluate` needs of x. It does not change during a fit, so it is computed once."""
        t, width = self._scaled(x)
        return np.column_stack([t, np.full(len(t), -math.log(width))])

    @abstractmethod
    def start(self, x: Floats) -> Tensor:
        """The theta of a line from logit 0.05 to logit 0.95."""

    @abstractmethod
    def evaluate(self, theta: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """h(x) and log h′(x)."""

    @abstractmethod
    def invert(self, theta: Tensor, h: Tensor) -> Tensor:
        """t"""

    def _scaled(self, x: Floats) -> tuple[Floats, float]:
        low, high = self.domain.tolist()
        return (x - low) / (high - low), high - low


class Affine(Transform):
    """h = θ₀ + exp(θ₁)·t"""

    size = 2

    def start(self, x: Floats) -> Tensor:
        return torch.tensor([-_SPAN / 2, math.log(_SPAN)])

    def evaluate(self, theta: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        offset, log_slope = theta.unbind(-1)
        t, log_scale = features.unbind(-1)
        return offset + log_slope.exp() * t, log_slope + log_scale

    def invert(self, theta: Tensor, h: Tensor) -> Tensor:
        return (h - theta[..., 0]) / theta[..., 1].exp()

    def basis(self, x: Floats) -> Floats:
        t, width = self._scaled(x)
        return np.column_stack([t, np.full(len(t), 1 / width)])[..., None]

    def from_steps(self, steps: Tensor) -> Tensor:
        return steps.log()

    def to_steps(self, theta: Tensor) -> Tensor:
        return theta.exp()


class Bernstein(Transform):
    """A polynomial whose coefficients rise by the steps softplus(θₖ), with θ₀ midway between its ends.

    So h is θ₀ plus a sum of fixed rising functions, one for each step. Beyond [0, 1] it follows its tangent.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def start(self, x: Floats) -> Tensor:
        steps = torch.full((self.size - 1,), _SPAN / (self.size - 1))
        return torch.cat([torch.zeros(1), self.from_steps(steps)])

    def basis(self, x: Floats) -> Floats:
        """(rows, 2, steps): what a unit of each step adds to h(x), and to h′(x)."""
        t, width = self._scaled(x)
        degree = self.size - 1
        inside = t.clip(0, 1)
        rise = _polynomials(inside, degree)[:, :0:-1].cumsum(axis=1)[:, ::-1] - 0.5
        slope = degree * _polynomials(inside, degree - 1)
        return np.stack([rise + (t - inside)[:, None] * slope, slope / width], axis=1)

    features = basis

    def from_steps(self, steps: Tensor) -> Tensor:
        return steps + (-(-steps).expm1()).log()

    def to_steps(self, theta: Tensor) -> Tensor:
        return softplus(theta)

    def evaluate(self, theta: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        offset, rest = theta.split_with_sizes([1, self.size - 1], dim=-1)
        rise, slope = (features * softplus(rest).unsqueeze(-2)).sum(dim=-1).unbind(-1)
        return rise + offset.squeeze(-1), slope.log()

    def invert(self, theta: Tensor, h: Tensor) -> Tensor:
        degree = self.size - 1
        steps = softplus(theta[..., 1:])
        first = theta[..., :1] - steps.sum(dim=-1, keepdim=True) / 2
        coefficients = torch.cat([first, first + steps.cumsum(dim=-1)], dim=-1)
        weighted = (coefficients * torch.from_numpy(_binomials(degree))).movedim(-1, 0).contiguous()
        t = _root(weighted, h)
        below = (h - coefficients[..., 0]) / (degree * steps[..., 0])
        above = (h - coefficients[..., -1]) / (degree * steps[..., -1])
        return torch.where(below < 0, below, torch.where(above > 0, 1 + above, t))


class Spline(Transform):
    """θ₀ + exp(θ₁)·S(t − ½), with S a rational-quadratic spline (Durkan et al., 2019), straight outside."""

    _BINS = 8
    size = 2 + 3 * _BINS - 1

    def start(self, x: Floats) -> Tensor:
        return torch.tensor([0, math.log(_SPAN), *[0] * (self.size - 2)])

    def evaluate(self, theta: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        bent, log_slope = self._spline(theta).call_and_ladj(features[..., 0] - 0.5)
        return theta[..., 0] + theta[..., 1].exp() * bent, theta[..., 1] + log_slope + features[..., 1]

    def invert(self, theta: Tensor, h: Tensor) -> Tensor:
        t: Tensor = self._spline(theta).inv((h - theta[..., 0]) / theta[..., 1].exp()) + 0.5
        return t

    def _spline(self, theta: Tensor) -> MonotonicRQSTransform:
        return MonotonicRQSTransform(*torch.split(theta[..., 2:], self._BINS, dim=-1), bound=0.5)


def _root(weighted: Tensor, h: Tensor) -> Tensor:
    """The t in [0, 1] at which a rising polynomial is nearest to h. A shared one is tabulated."""
    width = 0.5**_HALVINGS
    if weighted.dim() == 1:
        table = _value(weighted, torch.linspace(0, 1, 2**_HALVINGS + 1, dtype=h.dtype))
        cell = torch.searchsorted(table[1:-1], h.contiguous())
        left, below, above = cell.to(h.dtype) * width, table[cell], table[cell + 1]
    else:
        left = torch.zeros_like(h)
        for halving in range(1, _HALVINGS + 1):
            left.add_(_value(weighted, left + 0.5**halving) < h, alpha=0.5**halving)
        below, above = _value(weighted, left), _value(weighted, left + width)
    run = width / (above - below).clamp(min=1e-300)
    t = (left + (h - below) * run).clamp(left, left + width)
    for _ in range(_CHORDS):
        t = (t + (h - _value(weighted, t)) * run).clamp(left, left + width)
    return t


def _value(weighted: Tensor, t: Tensor) -> Tensor:
    """Of the polynomial whose coefficients, each times its binomial, run along the first axis."""
    value, power, rest = weighted[0].expand_as(t).clone(), torch.ones_like(t), 1 - t
    for coefficient in weighted[1:]:
        value.mul_(rest).addcmul_(power.mul_(t), coefficient)
    return value


def _binomials(degree: int) -> Floats:
    return np.array([math.comb(degree, k) for k in range(degree + 1)], dtype=np.float64)


def _polynomials(t: Floats, degree: int) -> Floats:
    """(rows, degree + 1)"""
    rising = np.vander(t, degree + 1, increasing=True)
    falling = np.vander(1 - t, degree + 1)
    return np.asarray(_binomials(degree) * rising * falling, dtype=np.float64)
