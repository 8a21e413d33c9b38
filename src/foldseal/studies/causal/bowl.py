"""A node's negative log-likelihood about its minimum: the ways in which its parameters could be wrong."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from foldseal.studies.causal.likelihoods import LEAST_STEP, Likelihood
from foldseal.studies.causal.values import Floats

Figures = Callable[[], Floats]
"""Some answers, as the node now gives them."""

_STRIDE = 0.5
"""In standard errors. A short one would hardly change which levels are drawn."""

_PINNED = 0.25
"""A step of fewer standard errors is held where it is, as one at its bound of 0 must be."""

_HUGE = 10.0
"""A standard error, or a step, that only a lack of data can cause."""

_RISE = 3.7
"""Of the loss, at the end of a 95% interval for a risk without any event: −log 0.025."""

_FARTHEST = 40.0
_PLAUSIBLE = 5.0
"""How far a parameter is moved that the data leave free."""


class Excursion(NamedTuple):
    change: Floats
    """The most by which each figure moves along one axis."""
    is_free: bool
    """Whether the data bound that axis on neither side."""


class Bowl(NamedTuple):
    likelihood: Likelihood
    point: Floats
    axes: Floats
    """(axes, coordinates): those along which the loss is a parabola. Each is one standard error long."""
    flats: Floats
    """The others, of length 1, such as that of a level which no row has, or which has no event."""
    distance: float
    """From the point to the minimum, in standard errors."""

    @classmethod
    def of(cls, likelihood: Likelihood) -> "Bowl":
        point = np.maximum(likelihood.point(), likelihood.least)
        gradient, hessian = likelihood.derivatives(point)
        room = point - likelihood.least
        free = np.flatnonzero(room > 1000 * LEAST_STEP)
        while True:
            scale = np.maximum(hessian.diagonal()[free], 1) ** -0.5
            curvatures, directions = np.linalg.eigh(scale[:, None] * hessian[np.ix_(free, free)] * scale)
            axes = scale[:, None] * directions / np.sqrt(np.maximum(curvatures, 1e-14))
            ratios = np.where(room[free] < _HUGE, room[free] / np.linalg.norm(axes, axis=1), np.inf)
            if ratios.min() >= _PINNED:
                break
            free = np.delete(free, ratios.argmin())
        whole = np.zeros((len(free), len(point)))
        whole[:, free] = axes.T
        lengths = np.linalg.norm(whole, axis=1)
        curved, flats = whole[lengths < _HUGE], (whole / lengths[:, None])[lengths >= _HUGE]
        if likelihood.node.variable.levels:  # a step between cutpoints is all that a level has
            flats = np.vstack([flats, np.delete(np.eye(len(point)), free, axis=0)])
        return cls(likelihood, point, curved, flats, float(np.linalg.norm(curved @ gradient)))

    def slopes(self, figures: Figures) -> Iterator[Floats]:
        """Along each of its `axes`."""
        room = self.point - self.likelihood.least
        for axis in self.axes:
            stride = min(_STRIDE, 0.8 * np.min(room[axis != 0] / np.abs(axis[axis != 0])))
            yield (self._at(stride * axis, figures) - self._at(-stride * axis, figures)) / (2 * stride)

    def excursions(self, figures: Figures) -> Iterator[Excursion]:
        """Along each of its `flats`, as far as the data allow."""
        for axis in self.flats:
            reaches = [self._reach(axis), -self._reach(-axis)]
            if is_free := min(map(abs, reaches)) >= _FARTHEST:
                reaches = [_PLAUSIBLE, -_PLAUSIBLE]
            changes = [self._at(reach * axis, figures) - figures() for reach in reaches]
            yield Excursion(np.abs(changes).max(axis=0), is_free)

    def _reach(self, axis: Floats) -> float:
        """How far one can go before the loss has risen by `_RISE`, by bisection."""
        most = self.likelihood.loss(self.point) + _RISE
        if self.likelihood.loss(self._moved(_FARTHEST * axis)) <= most:
            return _FARTHEST
        reach = 0.0
        for halving in range(1, 20):
            further = reach + _FARTHEST * 0.5**halving
            reach = further if self.likelihood.loss(self._moved(further * axis)) <= most else reach
        return reach

    def _moved(self, move: Floats) -> Floats:
        return np.maximum(self.point + move, self.likelihood.least)

    def _at(self, move: Floats, figures: Figures) -> Floats:
        self.likelihood.move_to(self._moved(move))
        found = figures()
        self.likelihood.move_to(self.point)
        return found
