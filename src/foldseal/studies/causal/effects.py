"""What each held row adds to the doubly robust estimate of an average effect, and to the checks on it.

With T the treatment, e its propensity, and μ the flow's mean outcome under each treatment, that is

    μ₁ − μ₀ + (T/e − (1 − T)/(1 − e))·(Y − μ_T).

Its bias is a product of the errors of e and μ (Robins, Rotnitzky and Zhao, 1994; Chernozhukov et al., 2018).
"""

from dataclasses import replace

import numpy as np

from foldseal.studies.causal import mechanisms as causes
from foldseal.studies.causal.classical import NEWTON, Newton
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.questions import Query, Setting
from foldseal.studies.causal.trial import Trial
from foldseal.studies.causal.values import Floats, Values, count, rows_of
from foldseal.training.loop import fit

_DRAWS = 32
"""For each row, where a mean has to be simulated."""

_AT_ONCE = 4096


def propensities(mechanisms: Mechanisms, treatment: str, values: Values) -> Floats:
    return causes.probability(mechanisms, treatment, values, count(values), (1, 1))


def is_estimable(mechanisms: Mechanisms, query: Query, treatment: str) -> bool:
    """Not if the outcome comes before the treatment, or if centring rules the intervention out."""
    own = causes.ancestry(mechanisms, query.node)
    is_distorted = causes.false_edge(own, causes.moved_by(mechanisms, [treatment]), [treatment])
    return query.node not in causes.ancestry(mechanisms, treatment) and not is_distorted


def effect_rows(
    mechanisms: Mechanisms, query: Query, treatment: str, held: Values, whole: Values
) -> dict[str, Floats]:
    """By the columns of the table `effects`. `whole` has the `held` rows and those that were trained on."""
    treated, outcome = held[treatment], held[query.node]
    chance, everyone = (propensities(mechanisms, treatment, rows) for rows in (held, whole))
    bounded = chance.clip(causes.least_chance(everyone.mean()), 1 - causes.least_chance(1 - everyone.mean()))
    is_poor = chance != bounded
    weight = treated / bounded - (1 - treated) / (1 - bounded)
    under = [_means(mechanisms, query, held, {treatment: level}) for level in (0.0, 1.0)]
    expected = np.where(treated == 1, under[1], under[0])

    is_known = ~np.isnan(outcome)
    if query.what == "probability":
        outcome = ((outcome >= query.span[0]) & (outcome <= query.span[1])).astype(np.float64)
    residual, stretch = outcome - expected, np.ones(len(outcome))
    squared = residual**2
    if np.isnan(whole[query.node]).any():
        # Each known outcome stands in for the missing ones of rows with such parents.
        of_being_known = _chance_of_being_known(mechanisms, query.node, held, whole)
        least = causes.least_chance(np.mean(~np.isnan(whole[query.node])))
        stretch = 1 / of_being_known.clip(min=least)
        is_poor |= of_being_known < least
        given_parents = _means(mechanisms, query, held, {})
        residual = given_parents - expected + np.where(is_known, stretch * (outcome - given_parents), 0)
        squared = np.where(is_known, stretch * squared, 0)

    # A placebo that goes to each row with its propensity, averaged over all the ways that it could fall.
    placebo = (chance - everyone.mean()).round(12) * residual / max(np.mean(everyone * (1 - everyone)), 1e-12)
    sign = 2 * query.fixed[treatment] - 1
    return {
        "effect": sign * (under[1] - under[0] + weight * residual),
        "placebo": sign * placebo,
        "poor_overlap": is_poor,
        "squared_residual": squared,
        "squared_weight": stretch * weight**2,
    }


def _means(mechanisms: Mechanisms, query: Query, held: Values, do: Setting) -> Floats:
    """Each row's mean outcome, given all of the row that `do` does not change."""
    query = replace(query, do=do, against=None)
    table = {name: column for name, column in held.items() if name != query.node} or {"": held[query.node]}
    pieces = (rows_of(table, slice(start, start + _AT_ONCE)) for start in range(0, count(held), _AT_ONCE))
    trials = (Trial(mechanisms, query, piece, _DRAWS * count(piece), 0) for piece in pieces)
    return np.concatenate([next(trial.of_rows()) for trial in trials])


def _chance_of_being_known(mechanisms: Mechanisms, outcome: str, held: Values, whole: Values) -> Floats:
    """By a logistic regression on the outcome's parents. It is too simple to need cross-fitting."""
    parents = list(mechanisms[outcome].parents)
    roots = {name: {"levels": mechanisms[name].variable.levels} for name in parents}
    model = Model({**roots, outcome: {"levels": 2, "linear": parents}})
    known = {**whole, outcome: 1.0 * ~np.isnan(whole[outcome])}
    model.learn_only([outcome])
    model.calibrate_on(known)
    fit(Newton(model, known), NEWTON)
    return propensities(model.mechanisms(), outcome, held)
