"""The structural equations behind the generated data. They share nothing with the flow but its questions."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_ndtr, logsumexp

from foldseal.studies.causal.values import Floats, Values, count
from foldseal.studies.causal.variables import Variable

Function = Callable[[Floats], Floats]


class Noise(NamedTuple):
    log_density: Function
    logit: Function
    """Of the distribution function."""
    rate: float | None = None
    """If it is logistic: 1 over its scale."""

    def quantile(self, u: Floats) -> Floats:
        """At the logit `u`, by bisection."""
        x = np.zeros_like(u)
        for halving in range(54):
            x += np.sign(u - self.logit(x)) * 32 * 0.5**halving
        return x


def normal(*components: tuple[float, float]) -> Noise:
    """A mixture with equal weights, of (mean, standard deviation)."""
    mean, sd = np.array(components).T[..., None]
    constant = np.log(sd * len(components) * math.sqrt(2 * math.pi))

    def logit(x: Floats) -> Floats:
        below, above = (np.logaddexp.reduce(log_ndtr(sign * (x - mean) / sd)) for sign in (1, -1))
        return np.asarray(below - above)

    return Noise(lambda x: logsumexp(-(((x - mean) / sd) ** 2) / 2 - constant, axis=0), logit)


def logistic(rate: float) -> Noise:
    return Noise(
        lambda x: math.log(rate) + log_expit(rate * x) + log_expit(-rate * x), lambda x: rate * x, rate
    )


def laplace(scale: float) -> Noise:
    return Noise(
        lambda x: -np.abs(x) / scale - math.log(2 * scale),
        lambda x: np.sign(x) * (np.abs(x) / scale + np.log(2 - np.exp(-np.abs(x) / scale))),
    )


@dataclass(frozen=True)
class Equation:
    """location(parents) + noise. With `cuts`, the node is the count of those that this sum exceeds."""

    name: str
    noise: Noise
    parents: Collection[str] = ()
    location: Callable[..., Floats | float] = lambda: 0.0
    cuts: tuple[float, ...] = ()
    borrowed: Collection[str] = ()

    @property
    def variable(self) -> Variable:
        return Variable(len(self.cuts) + 1 if self.cuts else None)

    def seen(self, own: Floats) -> NDArray[np.bool_]:
        return np.isfinite(own)

    def log_prob(self, values: Values) -> Floats:
        if not self.cuts:
            return self.noise.log_density(values[self.name] - self._location(values))
        lower, upper = self.latent(values)
        return np.asarray(np.log(expit(upper) - expit(lower)))

    def latent(self, values: Values) -> tuple[Floats, Floats]:
        lower = upper = values[self.name]
        if self.cuts:
            lower, upper = np.array([-1e9, *self.cuts, 1e9])[lower.astype(int) + np.array([[0], [1]])]
        location = self._location(values)
        return self.noise.logit(lower - location), self.noise.logit(upper - location)

    def generate(self, values: Values, u: Floats) -> Floats:
        total = self._location(values) + (u / self.noise.rate if self.noise.rate else self.noise.quantile(u))
        return np.searchsorted(self.cuts, total).astype(np.float64) if self.cuts else total

    def shift(self, values: Values) -> Floats | None:
        if self.noise.rate is None:
            return None
        rate = self.noise.rate if self.cuts else -self.noise.rate
        return np.full(count(values), rate * self._location(values))

    def coefficient(self, parent: str, term: str) -> tuple[float, bool] | None:
        """The shift for a unit of `parent`, if that is the same everywhere."""
        probes = dict(
            zip(self.parents, np.random.default_rng(0).normal(size=(len(self.parents), 8)), strict=True)
        )
        if parent not in probes or self.noise.rate is None:
            return None
        before, after = (self.shift(probes | {parent: probes[parent] + step}) for step in (0, 1))
        change = np.asarray(after) - np.asarray(before)
        return (round(float(change.mean()), 12), True) if np.ptp(change) < 1e-9 else None

    def _location(self, values: Values) -> Floats | float:
        return self.location(*(values[name] for name in self.parents))


FUNCTIONS: dict[str, Function] = {
    "linear": lambda x: -0.3 * x,
    "atan": lambda x: 0.75 * np.arctan(5 * (x + 0.12)),
    "sin": lambda x: 2 * np.sin(3 * x) + x,
    "exp": lambda x: 0.5 * np.exp(x),
}


def equations(generator: str, function: str | None = None) -> dict[str, Equation]:
    f = FUNCTIONS[function or "linear"]
    gauss = normal((0, 1))
    peaked = laplace(1 / math.sqrt(2))
    corner = [
        Equation("x1", normal((0.25, 0.1), (0.73, 0.05))),
        Equation("x2", logistic(5), ["x1"], lambda x1: -0.4 * x1),
    ]
    both = ["x1", "x2"]
    systems = {
        "triangle": [*corner, Equation("x3", logistic(0.63), both, lambda x1, x2: (0.2 * x1 + f(x2)) / 0.63)],
        "triangle-mixed": [
            *corner,
            Equation("x3", logistic(1), both, lambda x1, x2: -0.2 * x1 - f(x2), (-2, 0.42, 1.02)),
        ],
        "vaca": [
            Equation("x1", normal((-2, math.sqrt(1.5)), (1.5, 1))),
            Equation("x2", gauss, ["x1"], lambda x1: -x1),
            Equation("x3", gauss, both, lambda x1, x2: x1 + 0.25 * x2),
        ],
        "carefl": [
            *(Equation(name, peaked) for name in both),
            Equation("x3", peaked, both, lambda x1, x2: x1 + 0.5 * x2**3),
            Equation("x4", peaked, both, lambda x1, x2: -x2 + 0.5 * x1**2),
        ],
        "varying": [
            *(Equation(name, gauss) for name in (*both, "x3")),
            Equation("t", logistic(1), both, lambda x1, x2: 0.4 * x1 + 0.4 * x2, (0,)),
            Equation(
                "y",
                logistic(2),
                [*both, "x3", "t"],
                lambda x1, x2, x3, t: -(0.5 * x1**2 + x2 - 0.5 * x3 + (-1 + 0.8 * x2 - 0.6 * x3) * t) / 2,
            ),
        ],
        "centring": [
            Equation("x", gauss),
            Equation("t", logistic(1), ["x"], lambda x: 2 * x, (0,)),
            Equation("y", logistic(2), ["x", "t"], lambda x, t: (t - 1.2 * x**2) / 2),
        ],
    }
    return {equation.name: equation for equation in systems[generator]}
