"""Verdicts that take more than one threshold. Sealed bundles name the rules, so none may change."""

from collections.abc import Callable, Sequence

import numpy as np

from foldseal.coding import codes
from foldseal.files import Json
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import Rows, itemize, matching, scored_rows
from foldseal.statistics.reducers import point
from foldseal.statistics.sums import SUMS

Baseline = Callable[[str], Rows]
"""The rows of the baseline with this name."""


def judge(check: Json, keys: Sequence[str], rows: Rows, baseline: Baseline) -> Json:
    """The outcome for the arm with these `rows`: what was `observed`, the units `left_out`, and `passed`."""
    stated = {name: check[name] for name in ("name", "rule", "against", "limits")}
    return stated | _RULES[check["rule"]](check, keys, rows, baseline)


def _screen(check: Json, keys: Sequence[str], rows: Rows, baseline: Baseline) -> Json:
    """A loss, with units weighing equally, is `at_most` this, and below the baseline's by the `margin`."""
    (column,), limits = check["columns"], check["limits"]
    estimate = Estimate(check["name"], column, "unit-mean/1", check["table"])
    sides = [
        (side, itemize(estimate, side, keys, matching(estimate, side)))
        for side in (rows, baseline(check["against"]))
    ]
    (_, items), both = sides[0], sides[0][1].complete & sides[1][1].complete
    available = set(rows["unit"][both[items.item]])
    loss = gain = None
    if available:
        loss, rival = (
            point(*SUMS[estimate.reducer](scored_rows(estimate, *side, both)[0])) for side in sides
        )
        gain = None if loss is None or rival is None else rival - loss
    return {
        "observed": {"column": column, "value": loss, "gain": gain, "units": len(available)},
        "left_out": sorted(set(rows["unit"]) - available),
        "passed": None not in (loss, gain) and loss <= limits["at_most"] and gain >= limits["margin"],
    }


def _certificate(check: Json, keys: Sequence[str], rows: Rows, baseline: Baseline) -> Json:
    """Wherever the exact value is known, each column is within `atol` + `rtol`·|exact| of it, for every seed.

    At least so many `units` must each have so many such `rows`.
    """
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
