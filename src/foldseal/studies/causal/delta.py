"""Standard errors of whatever a classical fit answers: the delta method, with a sandwich over whole units.

An answer is differentiated along the axes of each node's likelihood. That gives each unit's influence on it,
and the squares of those add up to its variance, however the rows of a unit depend on one another.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array, Codes
from foldseal.studies.causal.bowl import Bowl, Figures
from foldseal.studies.causal.fitted import Fitted
from foldseal.studies.causal.likelihoods import likelihood_of
from foldseal.studies.causal.values import Floats, Values

_ROUNDING = 1e-6

_OFF_THE_MAXIMUM = 0.01
"""In standard errors."""


class Spread(NamedTuple):
    std_error: float | None
    units: float
    """How many of equal weight it rests on, in effect. With none, the data do not determine it."""


def effective_units(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights, dtype=np.float64).sum())


class Delta:
    """For linear `mechanisms`, and the rows that they were fitted to, which lie in independent `groups`."""

    def __init__(self, mechanisms: Mapping[str, Fitted], values: Values, groups: Codes) -> None:
        self._bowls = {name: Bowl.of(likelihood_of(own.node, values)) for name, own in mechanisms.items()}
        self._groups = groups
        self._sizes = np.bincount(groups)

    @property
    def applies(self) -> bool:
        """Whether the mechanisms are at the maximum of the likelihood of these rows."""
        return all(bowl.distance < _OFF_THE_MAXIMUM for bowl in self._bowls.values())

    def spreads(
        self, figures: Figures, nodes: Sequence[str], of_rows: Iterable[Floats | None]
    ) -> Iterator[Spread]:
        """One for each of the `figures`, which follow from the mechanisms of those `nodes`.

        Args:
            of_rows: For each figure that is a mean over the fitted rows, what it is the mean of.
        """
        excursions = [own for name in nodes for own in self._bowls[name].excursions(figures)]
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
            std_error, units = self._spread(
                np.bincount(self._groups, influence), np.bincount(self._groups, weight)
            )
            if any(own.is_free and own.change[index] > max(std_error, _ROUNDING) for own in excursions):
                yield Spread(None, 0)
            else:
                yield Spread(math.hypot(std_error, *(own.change[index] / 1.96 for own in excursions)), units)

    def _spread(self, influence: Array, weight: Array) -> tuple[float, float]:
        """A fit leans towards a heavy unit, whose influence therefore looks smaller than it is.

        This undoes that as a jackknife would.
        """
        if weight.sum() < 1e-150:
            return 0.0, effective_units(self._sizes)
        shares = weight / weight.sum()
        variance = np.sum((influence / np.maximum(1 - shares, 1e-9)) ** 2)
        return float(np.sqrt(variance)), effective_units(shares)
