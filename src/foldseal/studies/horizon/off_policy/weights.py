"""How much each logged visit counts for a policy that was not the one to be logged."""

from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.off_policy.ridge import effective_count, fit_without_each
from foldseal.studies.horizon.off_policy.visits import Visits

_LEAST_SHARE = 0.1
"""Of the logged steps, that their products of ratios must be worth."""

_LEAST_TO_REGRESS = 50
"""Effective episodes at the first step. Fewer cannot show where the policy goes, and smoothing hides that."""


class Weights(NamedTuple):
    """For each visit."""

    arrival: Array
    """Of being there."""
    choice: Array
    """Of being there and taking the logged step."""
    is_lost: Array
    """Whether no episode took the policy's step at that time, so that nothing says what follows."""


def weights_of(visits: Visits, ratio: Array, group: Array, inputs: Array | None = None) -> Weights:
    """Products of each step's `ratio` π/μ, scaled at each time to keep the total of those that arrived.

    In long episodes such products come to rest on a few. They then give way, at each time, to their mean
    given the state's `inputs`. That is the ratio of the two policies' chances of being there, which is all
    that matters if the state decides what follows. Each `group` of visits has regressions of its own.
    """
    exact = _carried(visits, ratio, group, None)
    is_spread = effective_count(exact.choice) >= _LEAST_SHARE * len(visits)
    if inputs is None or is_spread or effective_count(exact.choice[visits.time == 0]) < _LEAST_TO_REGRESS:
        return exact
    return _carried(visits, ratio, group, inputs)


def _carried(visits: Visits, ratio: Array, group: Array, inputs: Array | None) -> Weights:
    onward = np.zeros((len(visits), group.max() + 1))
    weights = Weights(np.zeros(len(visits)), np.zeros(len(visits)), np.zeros(len(visits), dtype=bool))
    for time, now in enumerate(visits.by_time()):
        own = np.arange(len(now)), group[now]
        arrival = onward[visits.before[now]] if time else np.ones_like(onward[now])
        if not (mass := arrival[own].sum()):
            break
        if time and inputs is not None:
            smoothed = fit_without_each(inputs[now], arrival, np.ones(len(now)), group[now])(inputs[now])
            if smoothed[own].any():
                arrival = smoothed * mass / smoothed[own].sum()
        weights.arrival[now] = arrival[own]
        if taken := arrival[own] @ ratio[now]:
            onward[now] = arrival * ratio[now, None] * mass / taken
            weights.choice[now] = onward[now][own]
        else:
            onward[now] = arrival
            weights.is_lost[now] = True
    return weights
