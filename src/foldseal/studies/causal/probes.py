"""The tables behind the doubly robust estimates and the checks, for the held rows of one fit."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from foldseal.data.dataset import Array, Dataset
from foldseal.studies.causal import checks
from foldseal.studies.causal.effects import effect_rows, is_estimable, propensities
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.questions import Query, parse_queries
from foldseal.studies.causal.scores import Predictor
from foldseal.studies.causal.settings import Evaluate
from foldseal.studies.causal.values import Values, count
from foldseal.studies.causal.variables import variables_of

Table = dict[str, Array]

_BANDS = 10


def probe(predictor: Predictor, held: Dataset, settings: Evaluate, whole: Dataset) -> dict[str, Table]:
    mechanisms, rows = predictor.mechanisms(), held["rows"].arrays
    variables = variables_of(settings["variables"])
    tables = {checks.LATENTS: _latents(mechanisms, rows)}
    queries = parse_queries(settings["queries"], variables)
    if treatments := checks.treatments(queries, variables):
        effects = [
            _effects(mechanisms, name, queries[name], treatment, rows, whole["rows"].arrays)
            for name, treatment in treatments.items()
        ]
        tables[checks.EFFECTS] = {
            name: _masked(np.concatenate([own[name] for own in effects])) for name in effects[0]
        }
        tables[checks.PROPENSITIES] = _propensities(mechanisms, sorted(set(treatments.values())), rows)
    return tables


def _latents(mechanisms: Mechanisms, rows: Values) -> Table:
    """For each quantile, whether a row's latent is below it, less that quantile.

    Where an interval of latents gives the value, its share below the quantile counts.
    """
    names = sorted(mechanisms)
    lower, upper = expit([mechanisms[name].latent(rows) for name in names]).transpose(1, 2, 0)
    lower[np.isnan([rows[name] for name in names]).T] = np.nan
    table = _keyed(rows, "node", np.array(names, dtype=object))
    for column, quantile in checks.QUANTILES.items():
        below = ((quantile - lower) / np.maximum(upper - lower, 1e-300)).clip(0, 1)
        table[column] = _masked((below - quantile).ravel())
    return table


def _propensities(mechanisms: Mechanisms, treatments: Sequence[str], rows: Values) -> Table:
    """For each tenth of the propensities, whether a row of either level lies in it."""
    table = _keyed(rows, "propensity", (np.arange(_BANDS) + 0.5) / _BANDS)
    for name in treatments:
        band = np.minimum(propensities(mechanisms, name, rows) * _BANDS, _BANDS - 1).astype(int)
        is_within = (band[:, None] == np.arange(_BANDS)).ravel()
        for level in (0, 1):
            has_it = (rows[name] == level).repeat(_BANDS)
            within, among = checks.share_of(name, level)
            table |= {within: is_within & has_it, among: has_it}
    return table


def _effects(
    mechanisms: Mechanisms, name: str, query: Query, treatment: str, rows: Values, whole: Values
) -> Table:
    table = _keyed(rows, "query", np.array([name], dtype=object))
    if is_estimable(mechanisms, query, treatment):
        return table | effect_rows(mechanisms, query, treatment, rows, whole)
    unscored = np.full(count(rows), np.nan)
    return table | {
        "effect": unscored,
        "placebo": unscored,
        "poor_overlap": np.zeros(count(rows), dtype=bool),
        "squared_residual": unscored,
        "squared_weight": unscored,
    }


def _masked(column: Array) -> Array:
    """NaN counts as unscored."""
    return np.ma.MaskedArray(column, np.isnan(column)) if column.dtype.kind == "f" else column


def _keyed(rows: Values, key: str, values: Array) -> Table:
    """A row for each item and each of those values."""
    return {"item": np.arange(count(rows)).repeat(len(values)), key: np.tile(values, count(rows))}
