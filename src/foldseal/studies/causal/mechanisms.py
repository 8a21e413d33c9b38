"""Sampling, intervening and abducting, on any set of mechanisms: a fitted flow's or a generator's."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from foldseal.studies.causal.values import Floats, Values
from foldseal.studies.causal.variables import Variable

RARE = 1e-3
"""A value is rare for a row if, given its parents, that level or that tail has a smaller probability."""

MOST_UNSUPPORTED = 0.2
"""An intervention is an extrapolation if its value is rare for a greater share of the rows."""


_KNOTS = 65
_LATENTS = np.linspace(-12, 12, 97)


class Mechanism(Protocol):
    """How one node follows from its parents and a standard logistic latent."""

    @property
    def parents(self) -> Collection[str]: ...

    @property
    def variable(self) -> Variable: ...

    @property
    def borrowed(self) -> Collection[str]:
        """Those of its `parents` that only a propensity depends on. The DAG has no such edge."""

    def seen(self, own: Floats) -> NDArray[np.bool_]:
        """Whether the data have anything near these values."""

    def log_prob(self, values: Values) -> Floats: ...

    def latent(self, values: Values) -> tuple[Floats, Floats]:
        """The ends of the latents that give its values."""

    def generate(self, values: Values, u: Floats) -> Floats: ...

    def shift(self, values: Values) -> Floats | None:
        """None if the parents do more than shift the latent."""

    def coefficient(self, parent: str, term: str) -> tuple[float, bool] | None:
        """That of the parent's `term`, such as `treated[1]`, with whether the data determine it."""


Mechanisms = Mapping[str, Mechanism]
"""Each after its parents."""


def simulate(
    mechanisms: Mechanisms, latents: Values, fixed: Mapping[str, Floats | float], rows: int
) -> dict[str, Floats]:
    """The `fixed` nodes, and those that have `latents`."""
    values = {}
    for name, mechanism in mechanisms.items():
        if name in fixed:
            values[name] = np.broadcast_to(fixed[name], rows).astype(np.float64)
        elif name in latents:
            values[name] = mechanism.generate(values, latents[name])
    return values


def abduct(mechanism: Mechanism, values: Values, uniform: Floats) -> Floats:
    """The latents. Where many give a value, as they do a level, it is their quantile `uniform`."""
    lower, upper = mechanism.latent(values)
    if (is_one := lower == upper).all():
        return upper
    # In logarithms, and for both tails, so that an improbable level still gets a latent of its own.
    weights = np.log([1 - uniform, uniform])
    below, above = (np.logaddexp(*(weights + log_expit([sign * lower, sign * upper]))) for sign in (1, -1))
    return np.where(is_one, upper, below - above)


def pmf(mechanisms: Mechanisms, name: str, values: Values, rows: int) -> Floats:
    """(rows, levels)"""
    levels = range(mechanisms[name].variable.levels or 0)
    return np.exp([mechanisms[name].log_prob({**values, name: np.full(rows, float(k))}) for k in levels]).T


def probability(
    mechanisms: Mechanisms, name: str, values: Values, rows: int, span: tuple[float, float]
) -> Floats:
    """That the node lies within `span`, both ends included, given each row's parents."""
    mechanism = mechanisms[name]
    least, most = span
    if levels := mechanism.variable.levels:
        least, most = max(np.ceil(least), 0), min(np.floor(most), levels - 1)

    def below(end: float, side: int) -> Floats:
        if np.isinf(end):
            return np.full(rows, float(end > 0))
        return np.asarray(expit(mechanism.latent({**values, name: np.full(rows, float(end))})[side]))

    return below(most, 1) - below(least, 0) if least <= most else np.zeros(rows)


def least_chance(mean: float | np.floating) -> float:
    """A row has poor overlap if its probability of a treatment is smaller, given the `mean` of all rows'."""
    return max(min(0.01, float(mean) / 10), 1e-12)


def shifted_means(mechanism: Mechanism, values: Values) -> Floats:
    """A continuous node's mean in each row, where the parents only shift its latent.

    The mean is a smooth function of the shift, so it is found by quadrature at some shifts and interpolated.
    """
    shifts = np.asarray(mechanism.shift(values))
    knots = np.unique(np.quantile(shifts, np.linspace(0, 1, _KNOTS)))
    latents = (_LATENTS - (knots - shifts[0])[:, None]).ravel()
    first_row = {name: np.full(len(latents), values[name][0]) for name in mechanism.parents}
    weights = expit(_LATENTS) * expit(-_LATENTS)
    means = mechanism.generate(first_row, latents).reshape(len(knots), -1) @ weights / weights.sum()
    return np.asarray(np.interp(shifts, knots, means))


def unsupported(mechanisms: Mechanisms, values: Values, names: Iterable[str]) -> dict[str, float]:
    """For each of these nodes, the share of the rows for which its value is rare, or beyond the data."""
    shares = {}
    for name in names:
        mechanism = mechanisms[name]
        own = values[name]
        lower, upper = mechanism.latent(values)
        chance = np.where(lower < upper, expit(upper) - expit(lower), expit(-np.abs(upper)))
        shares[name] = float(np.mean((chance < RARE) | ~mechanism.seen(own)))
    return shares


def moved_by(mechanisms: Mechanisms, names: Iterable[str]) -> set[str]:
    """These nodes and their descendants."""
    found = set(names)
    for name, mechanism in mechanisms.items():
        if not found.isdisjoint(mechanism.parents):
            found.add(name)
    return found


def ancestry(mechanisms: Mechanisms, node: str | None, given: Collection[str] = ()) -> Mechanisms:
    """Those that `node` and the `given` nodes follow from, with themselves. By default, all."""
    needed = set(mechanisms) if node is None else {node, *given}
    for name in reversed(list(mechanisms)):
        if name in needed:
            needed.update(mechanisms[name].parents)
    return {name: mechanism for name, mechanism in mechanisms.items() if name in needed}


def false_edge(mechanisms: Mechanisms, moved: Collection[str], fixed: Collection[str]) -> str | None:
    """Why setting the `fixed` nodes, and so changing those `moved`, would act where the DAG does not."""
    for name, mechanism in mechanisms.items():
        if name not in fixed and (changed := set(moved).intersection(mechanism.borrowed)):
            parent = min(changed)
            return (
                f'This intervention changes "{parent}", which reaches "{name}" through the propensity of a '
                f'centred term although it is no parent. Give "{name}" a term for it, or do not centre.'
            )
    return None


def extrapolated(shares: Mapping[str, float]) -> list[str]:
    return [name for name, share in shares.items() if share > MOST_UNSUPPORTED]
