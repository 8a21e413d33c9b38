"""Verdicts that take more than one threshold. Sealed bundles name the rules, so none may change."""

from collections.abc import Callable

import numpy as np

from foldseal.coding import codes
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import paired
from foldseal.statistics.scores import Scores
from foldseal.statistics.sums import unit_mean

Baseline = Callable[[str], Scores]
"""The scores of the baseline with this name."""


def judge(check: Json, scores: Scores, baseline: Baseline) -> Json:
    """The outcome for the arm with `scores`: what was `observed`, the units `left_out`, and `passed`."""
    stated = {name: check[name] for name in ("name", "rule", "against", "limits")}
    return stated | _RULES[check["rule"]](check, scores, baseline)


def _screen(check: Json, scores: Scores, baseline: Baseline) -> Json:
    """A loss, with units weighing equally, is `at_most` this, and below the baseline's by the `margin`."""
    (column,), limits, rows = check["columns"], check["limits"], scores.rows
    pair = paired(Estimate(check["name"], column, table=check["table"]), scores, baseline(check["against"]))
    if pair is None:
        raise InputError(f"{check['against']} has {column} for other items than the arms have.")
    available = set(rows["unit"][pair[0].layout.index])
    loss = gain = None
    if available:
        means = [(unit_mean(side), side.layout.unit) for side in pair]
        loss, rival = (mean.value(mean.totals(unit)) for mean, unit in means)
        gain = None if loss is None or rival is None else rival - loss
    return {
        "observed": {"column": column, "value": loss, "gain": gain, "units": len(available)},
        "left_out": sorted(set(rows["unit"]) - available),
        "passed": None not in (loss, gain) and loss <= limits["at_most"] and gain >= limits["margin"],
    }


def _certificate(check: Json, scores: Scores, baseline: Baseline) -> Json:
    """Wherever the exact value is known, each column is within `atol` + `rtol`·|exact| of it, for every seed.

    At least so many `units` must each have so many such `rows`.
    """
    rows, keys = scores.rows, scores.keys
    limits, known = check["limits"], ~np.isnan(rows[check["against"]])
    exact, unit = rows[check["against"]][known], rows["unit"][known]
    item = codes([rows[name][known] for name in ("item", *keys)], len(exact))
    names, counts = np.unique(unit[np.unique(item, return_index=True)[1]], return_counts=True)
    enough = set(names[counts >= limits["rows"]])
    failing, largest = {}, {}
    for column in check["columns"]:
        error = np.abs(rows[column][known] - exact)
        failing[column] = len(set(item[~(error <= limits["atol"] + limits["rtol"] * np.abs(exact))]))
        largest[column] = float(np.nanmax(error)) if np.isfinite(error).any() else None
    return {
        "observed": {"rows": int(counts.sum()), "units": len(enough), "failing": failing, "largest": largest},
        "left_out": sorted(set(rows["unit"]) - enough),
        "passed": len(enough) >= limits["units"] and not any(failing.values()),
    }


_RULES = {"screen/1": _screen, "certificate/1": _certificate}
