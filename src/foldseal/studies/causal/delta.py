"""Standard errors of whatever a classical fit answers: the delta method, with a sandwich over whole units.

An answer is differentiated along the axes of each node's likelihood. That gives each unit's influence on it,
and the squares of those add up to its variance, however the rows of a unit depend on one another.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array, Codes
from foldseal.studies.causal.fitted import Fitted
from foldseal.studies.causal.likelihoods import LEAST_STEP, Likelihood, likelihood_of
from foldseal.studies.causal.values import Floats, Values

_STRIDE = 0.5
"""In standard errors. A short one would hardly change which levels are drawn."""

_PINNED = 0.25
"""A step of fewer standard errors is held where it is, as one at its bound of 0 must be."""

_FLAT = 0.01
"""Along an axis of less curvature, the data determine nothing."""

_OFF_THE_MAXIMUM = 0.01
"""In standard errors."""


class Spread(NamedTuple):
    std_error: float | None
    units: float
    """How many of equal weight it rests on, in effect."""


def effective_units(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights, dtype=np.float64).sum())


class _Bowl(NamedTuple):
    """A node's negative log-likelihood about its minimum."""

    likelihood: Likelihood
    point: Floats
    axes: Floats
    """(axes, coordinates). Each is one standard error long."""
    distance: float
    """From the point to the minimum, in standard errors."""

    @classmethod
    def of(cls, likelihood: Likelihood) -> "_Bowl":
        point = np.maximum(likelihood.point(), likelihood.least)
        gradient, hessian = likelihood.derivatives(point)
        room = point - likelihood.least
        free = np.flatnonzero(room > 1000 * LEAST_STEP)
        while True:
            scale = np.maximum(hessian.diagonal()[free], 1) ** -0.5
            curvatures, directions = np.linalg.eigh(scale[:, None] * hessian[np.ix_(free, free)] * scale)
            axes = scale[:, None] * directions / np.sqrt(np.maximum(curvatures, 1e-14))
            if (ratios := room[free] / np.linalg.norm(axes, axis=1)).min() >= _PINNED:
                break
            free = np.delete(free, ratios.argmin())
        whole = np.zeros((len(free), len(point)))
        whole[:, free] = axes.T
        whole = whole[np.square(whole).sum(axis=1) < 1 / _FLAT]
        return cls(likelihood, point, whole, float(np.linalg.norm(whole @ gradient)))

    def slopes(self, figures: Callable[[], Floats]) -> Iterator[Floats]:
        """Of those figures, along each axis."""
        room = self.point - self.likelihood.least
        for axis in self.axes:
            stride = min(_STRIDE, 0.8 * np.min(room[axis != 0] / np.abs(axis[axis != 0])))
            sides = []
            for move in (stride, -stride):
                self.likelihood.move_to(self.point + move * axis)
                sides.append(figures())
            yield (sides[0] - sides[1]) / (2 * stride)
        self.likelihood.move_to(self.point)


class Delta:
    """For linear `mechanisms`, and the rows that they were fitted to, which lie in independent `groups`."""

    def __init__(self, mechanisms: Mapping[str, Fitted], values: Values, groups: Codes) -> None:
        self._bowls = {name: _Bowl.of(likelihood_of(own.node, values)) for name, own in mechanisms.items()}
        self._groups = groups
        self._sizes = np.bincount(groups)

    @property
    def applies(self) -> bool:
        """Whether the mechanisms are at the maximum of the likelihood of these rows."""
        return all(bowl.distance < _OFF_THE_MAXIMUM for bowl in self._bowls.values())

    def spreads(
        self, figures: Callable[[], Floats], nodes: Iterable[str], of_rows: Iterable[Floats | None]
    ) -> Iterator[Spread]:
        """One for each of the `figures`, which follow from the mechanisms of those `nodes`.

        Args:
            of_rows: For each figure that is a mean over the fitted rows, what it is the mean of.
        """
        bowls = [bowl for name in nodes if len((bowl := self._bowls[name]).axes)]
        slopes = [np.array(list(bowl.slopes(figures))) for bowl in bowls]
        for index, own in enumerate(of_rows):
            influence, weight = np.zeros((2, len(self._groups)))
            if own is not None:
                influence += (own - own.mean()) / len(own)
                weight += np.mean(influence**2)
            for bowl, slope in zip(bowls, slopes, strict=True):
                rows = bowl.likelihood.rows
                first, second = bowl.likelihood.along(bowl.point, slope[:, index] @ bowl.axes)
                influence[rows] -= first * np.sqrt(len(rows) / max(len(rows) - len(bowl.axes), 1))
                weight[rows] += second
            yield self._spread(np.bincount(self._groups, influence), np.bincount(self._groups, weight))

    def _spread(self, influence: Array, weight: Array) -> Spread:
        """A fit leans towards a heavy unit, whose influence therefore looks smaller than it is.

        This undoes that as a jackknife would.
        """
        if weight.sum() < 1e-150:
            return Spread(0.0, effective_units(self._sizes))
        shares = weight / weight.sum()
        variance = np.sum((influence / np.maximum(1 - shares, 1e-9)) ** 2)
        return Spread(float(np.sqrt(variance)), effective_units(shares))
