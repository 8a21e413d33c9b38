"""The start distribution, and results weighted by it."""

import math
import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from foldseal.errors import InputError
from foldseal.reachability.rounding import ROUNDOFF, Bounds, Floats, States, enclose


@dataclass(frozen=True, eq=False)
class Start:
    states: States
    """Those with any mass."""
    weights: Floats
    """Each within `ROUNDINGS` of exact."""
    missing: float
    roundoff: float
    """What the weights as given lacked of 1, if they were normalised."""

    ROUNDINGS = 2

    @classmethod
    def of(cls, start: ArrayLike, states: int) -> "Start":
        """From one state's number, or a distribution. What that lacks of 1, beyond roundoff, is missing."""
        given = np.asarray(start)
        if given.ndim == 0 and given.dtype.kind in "iu":
            if not 0 <= operator.index(given) < states:
                raise InputError(f"There is no state {given} to start in: the last is {states - 1}.")
            return cls(np.array([given], dtype=np.uint32), np.ones(1), 0.0, 0.0)
        if given.shape != (states,) or given.dtype.kind not in "biuf":
            raise InputError(f"The start must be a state's number, or {states} probabilities.")
        support = np.flatnonzero(given != 0).astype(np.uint32)
        weights = given[support].astype(np.float64)
        if len(faulty := support[~((weights >= 0) & (weights <= 2))]):
            state = faulty[0]
            raise InputError(f"The start distribution gives state {state} the probability {given[state]}.")
        deficit = math.fsum(np.append(-weights, 1))
        if abs(deficit) <= ROUNDOFF:
            return cls(support, weights / (1 - deficit), 0.0, deficit)
        if deficit < 0:
            raise InputError(
                f"The start distribution sums to {1 - deficit}, over 1. Normalise it in float64."
            )
        return cls(support, weights, deficit, 0.0)

    def weigh(self, lower: Floats, upper: Floats, of_missing: float) -> Bounds:
        """Bounds on the expectation of a probability that each state bounds. Exact 0 and 1 stay exact."""
        weights, low, high = self.weights, lower[self.states], upper[self.states]
        if self.missing:
            weights, low, high = (
                np.append(weights, self.missing),
                np.append(low, of_missing),
                np.append(high, of_missing),
            )
        least, most = enclose(
            (weights * low).sum(), (weights * high).sum(), len(weights) + self.ROUNDINGS, len(weights)
        )
        return Bounds(float(max(least, low.min())), float(min(most, high.max())))

    def clipped(self, result: float) -> float:
        """By how much `result` would exceed 1 under the weights as given."""
        return max(result - 1 - result * self.roundoff, 0.0)
