"""Figures straight from `Scores`, for the tests and the simulations."""

from foldseal.statistics.arithmetic import Estimator
from foldseal.statistics.contrasts import Comparison
from foldseal.statistics.evidence import Observed


def estimate_whole(estimate, scores, intervals, chance=None):
    estimator = Estimator(intervals)
    ours, rival = (side and Observed(side, intervals) for side in (scores, chance))
    figure = estimator.of(estimate).whole(estimate, ours, rival)
    estimator.finish()
    return figure


def estimate_groups(estimate, scores, intervals):
    estimator = Estimator(intervals)
    figures = estimator.groups(estimate, Observed(scores, intervals))
    estimator.finish()
    return figures


def judge_contrast(contrast, estimate, ours, theirs, chance=None, *, intervals, family=1):
    estimator = Estimator(intervals)
    observed = {id(side): Observed(side, intervals) for side in (ours, theirs, chance) if side}
    sides = (observed.get(id(side)) for side in (ours, theirs, chance))
    outcome = estimator.of(estimate).contrast(Comparison(contrast, estimate, *sides, intervals, family))
    estimator.finish()
    return outcome
