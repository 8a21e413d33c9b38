"""Fitted Q evaluation: the frozen policy's values, learned anew from held-out steps.

The policy has chosen whatever the noise of its training steps flattered, so those steps would overrate it.
Each group of held-out units is therefore valued by regressions on the other groups.
"""

from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.consistency import Valuer
from foldseal.studies.horizon.log import UNLIMITED, Log
from foldseal.studies.horizon.off_policy.ridge import fit_without_each
from foldseal.studies.horizon.off_policy.visits import Visits
from foldseal.studies.horizon.offers import NONE

_UNITS = 96
"""Of a hidden layer whose weights are drawn, and never trained."""

_OWN_SCALE = 3
"""The penalty then bears on the scorer's own value less than on any unit."""

_MOST_WEIGHT = 20
"""Of a step in a regression, in times the median."""


class Valued(NamedTuple):
    """For each visit."""

    choice: Array
    """The row of the candidate that the policy takes."""
    value: Array
    """Q of that choice, by the regression that did not see the visit's unit."""
    inputs: Array
    """What the regressions are given of it."""


def evaluate(
    model: Valuer, log: Log, visits: Visits, propensity: Array, group: Array, discount: float
) -> Valued:
    """Q(s, π(s), h) regresses to r + γ·Q(s′, π(s′), h − 1), for h = 1, 2, … in turn.

    It does so on the steps that took the policy's choice, each weighted as if the log had always done so.
    `propensity` and `group` are those of each step.
    """
    offers, steps = log.offers, log.steps
    valued = Valued(
        np.full(len(visits), NONE), np.zeros(len(visits)), np.zeros((len(visits), 1 + _UNITS), np.float32)
    )
    clock = _clock(log)
    later = np.zeros((len(offers.count), group.max() + 1))
    group_of_visit = group[visits.starts][visits.episode]
    for steps_left in range(1, visits.steps_left.max() + 1):
        ratings = model.rate(offers, steps_left)
        choice = offers.first_best(ratings)
        features = np.hstack([model.standardised(offers, choice), clock])
        inputs = _inputs(features, np.where(choice == NONE, 0, ratings[choice]))

        agrees = log.rewarded & (log.reach >= steps_left) & (log.taken == choice[steps["state"]])
        state, successor = steps["state"][agrees], steps["successor"][agrees]
        goes_on = ~steps["terminal"][agrees] & (successor != NONE)
        targets = steps["reward"][agrees, None] + discount * goes_on[:, None] * later[successor]
        weight = 1 / propensity[agrees]
        weight = weight.clip(max=_MOST_WEIGHT * np.median(weight)) if len(weight) else weight
        regressions = fit_without_each(inputs[state], targets, weight, group[agrees])
        later = regressions(inputs) * (choice != NONE)[:, None]

        here = np.flatnonzero(visits.steps_left == steps_left)
        valued.choice[here] = choice[visits.state[here]]
        valued.value[here] = later[visits.state[here], group_of_visit[here]]
        valued.inputs[here] = inputs[visits.state[here]]
    return valued


def _clock(log: Log) -> Array:
    """(states, 1) if a clock ends the logged episodes, since the rewards may then depend on it."""
    steps_left = log.steps["steps_left"]
    clock = np.zeros((len(log.offers.count), int((steps_left != UNLIMITED).any())), np.float32)
    clock[log.steps["state"]] = 4 / steps_left.clip(min=1)[:, None] - 1
    return clock


def _inputs(features: Array, own: Array) -> Array:
    """The scorer's own value brings in what only it can read, such as images."""
    own = (own - own.mean()) / (own.std() or 1)
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(features.shape[1], _UNITS)) / np.sqrt(max(features.shape[1], 1))
    of_own, bias = rng.normal(size=(2, _UNITS)) / 2
    hidden = features.clip(-5, 5) @ weights.astype(np.float32) + (np.outer(own, of_own) + bias).astype(
        np.float32
    )
    return np.column_stack([_OWN_SCALE * own, hidden.clip(min=0)])
