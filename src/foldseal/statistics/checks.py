"""Verdicts that take more than one threshold. Sealed bundles name the rules, so none may change."""

from collections.abc import Callable

import numpy as np

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.integer_codes import codes
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import E
from foldseal.statistics.evidence import Observed, figures_of
from foldseal.statistics.tally import Tally, Totals, WithheldError

SCREEN, CERTIFICATE = "screen/1", "certificate/1"

Baseline = Callable[[str], Observed]
"""The scores of the baseline with this name."""


def judge(check: Json, ours: Observed, baseline: Baseline) -> Json:
    """The outcome for one arm: what was `observed`, the units `left_out`, and whether it `passed`."""
    outcome = {name: check[name] for name in ("name", "rule", "against", "limits")}
    outcome |= _RULES[check["rule"]](check, ours, baseline)
    return outcome | {"passed": passes(check, outcome["observed"])}


def passes(check: Json, observed: Json) -> bool:
    limits = check["limits"]
    if check["rule"] == CERTIFICATE:
        return observed["units"] >= limits["units"] and not any(observed["failing"].values())
    loss, gain = observed["value"], observed["gain"]
    return None not in (loss, gain) and loss <= limits["at_most"] and gain >= limits["margin"]


def screened(check: Json, ours: E, rival: E) -> Json:
    """What a screen observes: a loss, with units weighing equally, and how far it is below the baseline's."""
    estimate = _screen_estimate(check)
    if (pair := ours.paired(estimate, rival)) is None:
        raise InputError(f"{check['against']} has {estimate.column} for other items than the arms have.")

    def mean(tally: Tally) -> float:
        if not isinstance(tally.found, Totals):
            raise WithheldError
        return float(figures_of(estimate, tally.found.whole))

    units = pair[0].counts.units
    loss, gain = (mean(pair[0]), mean(pair[1]) - mean(pair[0])) if units else (None, None)
    return {"column": estimate.column, "value": loss, "gain": gain, "units": units}


def screen_name(check: Json) -> str:
    """That of its tallies."""
    return f"check {check['name']}"


def _screen(check: Json, ours: Observed, baseline: Baseline) -> Json:
    rival, unit = baseline(check["against"]), ours.scores.rows["unit"]
    observed, pair = screened(check, ours, rival), ours.paired_rows(_screen_estimate(check), rival)
    available = set(unit[pair[0].layout.index]) if pair else set()
    return {"observed": observed, "left_out": sorted(set(unit) - available)}


def _screen_estimate(check: Json) -> Estimate:
    (column,) = check["columns"]
    return Estimate(screen_name(check), column, "unit-mean/2", check["table"])


def _certificate(check: Json, ours: Observed, baseline: Baseline) -> Json:
    """Wherever the exact value is known, each column is within `atol` + `rtol`·|exact| of it, for every seed.

    At least so many `units` must each have so many such `rows`.
    """
    rows, keys = ours.scores.rows, ours.scores.keys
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
    }


_RULES = {SCREEN: _screen, CERTIFICATE: _certificate}
