"""The table `returns`: each held-out episode's share of the estimates of a policy's value."""

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.horizon.consistency import Valuer
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.off_policy import fitted_q
from foldseal.studies.horizon.off_policy.visits import Visits
from foldseal.studies.horizon.off_policy.weights import Weights, weights_of
from foldseal.studies.horizon.offers import NONE
from foldseal.studies.horizon.settings import Task

_GROUPS = 5

_LEAST_PROPENSITY = 0.05
"""In times that of a uniform choice. A rarer candidate has no support."""

_STANDARD_ERRORS = 4

_COLUMNS = ("value", "value_fqe", "weight", "weight_squared", "steps", "unsupported", "choices")


class Settings(Task):
    discount: float


def logged(training: Dataset, task: Task) -> None:
    """The logging policy, whose episodes are the log's own."""


def evaluate(model: Valuer | None, held: Dataset, settings: Settings) -> dict[str, Columns]:
    """An episode's figures are in the row of its first step, which has `start`. The other rows are null."""
    log = Log.of(held)
    visits = Visits.of(log, settings["horizon"])
    figures: Columns = {}
    if len(visits):
        discount = settings["discount"]
        figures = _of_policy(model, log, visits, discount) if model else _of_log(log, visits, discount)
    item = np.arange(len(log.steps))
    table = {"item": item, "start": ~np.isin(log.steps["state"], log.steps["successor"])}
    for name in _COLUMNS:
        column = np.full(len(item), np.nan)
        column[visits.starts] = figures.get(name, np.nan)
        table[name] = np.ma.masked_invalid(column)
    return {"returns": table}


def _of_log(log: Log, visits: Visits, discount: float) -> Columns:
    """Where the log breaks off, the episodes that go on stand in for that one."""
    weights = weights_of(visits, 1.0 * (visits.step != NONE), np.zeros(len(visits), dtype=np.int64))
    value = visits.of_episodes(discount**visits.time * weights.choice * _rewards(log, visits))
    return {"value": value, "value_fqe": value} | _support(visits, weights, weights.is_lost)


def _of_policy(model: Valuer, log: Log, visits: Visits, discount: float) -> Columns:
    """The doubly robust estimate is Q at the start, plus each step's weighted error of Q."""
    offers, steps = log.offers, log.steps
    fitted = model.propensities(offers)
    is_known = np.isfinite(steps["propensity"])
    propensity = np.where(is_known, steps["propensity"], fitted[log.taken].clip(min=1e-12))
    group = steps.unit % _GROUPS
    valued = fitted_q.evaluate(model, log, visits, propensity, group, discount)

    agrees = (visits.step != NONE) & (log.taken[visits.step] == valued.choice)
    ratio = np.where(agrees, 1 / propensity[visits.step], 0)
    weights = weights_of(visits, ratio, group[visits.starts][visits.episode], valued.inputs)
    later = np.zeros(len(visits))
    later[visits.before[visits.time > 0]] = valued.value[visits.time > 0]
    errors = _rewards(log, visits) + discount * later - valued.value
    # Beyond a time limit the logging policy is credited with nothing, and so this one must not be either.
    weight = np.where(visits.is_cut_off, weights.arrival, weights.choice)
    correction = visits.of_episodes(discount**visits.time * weight * errors)
    at_start = valued.value[visits.time == 0]

    legal = np.bincount(offers.owner, offers.legal, len(offers.count))[visits.state]
    is_rare = fitted[valued.choice] * legal < _LEAST_PROPENSITY
    is_logged = (visits.step != NONE) & is_known[visits.step]
    is_rare |= is_logged & ~agrees & ((1 - propensity[visits.step]) * legal < _LEAST_PROPENSITY)
    unsupported = np.maximum(is_rare | weights.is_lost, is_logged * _shortfall((ratio + is_rare)[is_logged]))
    figures = {"value": at_start + correction} | _support(visits, weights, unsupported)
    if group.any():
        # The regressions err as the correction does. Less its mean, that adds their error to the interval.
        figures["value_fqe"] = at_start + correction - correction.mean()
    return figures


def _shortfall(ratios: Array) -> float:
    """The share of π's choices that μ never makes, by which the mean of π/μ is below 1 beyond luck."""
    if not len(ratios):
        return 0.0
    error = np.sqrt((ratios.var() + ratios.max() ** 2 / len(ratios)) / len(ratios))
    return max(1 - ratios.mean() - _STANDARD_ERRORS * error, 0.0) if ratios.any() else 0.0


def _rewards(log: Log, visits: Visits) -> Array:
    return np.where(visits.step == NONE, 0, log.steps["reward"][visits.step])


def _support(visits: Visits, weights: Weights, unsupported: Array) -> Columns:
    """An episode that is cut off has no value of its own, so all its choices count as unsupported."""
    sums = {
        "weight": weights.choice,
        "weight_squared": weights.choice**2,
        "steps": np.ones(len(visits)),
        "unsupported": weights.arrival
        * np.where(visits.is_cut_off, visits.time + visits.steps_left, unsupported),
        "choices": weights.arrival * np.where(visits.is_cut_off, visits.steps_left, 1),
    }
    return {name: visits.of_episodes(values) for name, values in sums.items()}
