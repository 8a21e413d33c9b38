"""How alike two arms are, row by row. Sealed bundles name the rules, so none may change."""

from collections.abc import Callable, Sequence

import numpy as np

from foldseal.coding import codes
from foldseal.files import Json
from foldseal.statistics.bootstrap import Floats
from foldseal.statistics.estimates import Agreement, Estimate
from foldseal.statistics.estimation import Rows, matching

_RULES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "ratio/1": lambda ours, theirs: ours[0] / theirs[0],
    "relative/1": lambda ours, theirs: np.abs(ours[0] / theirs[0] - 1),
    "distance/1": lambda ours, theirs: np.linalg.norm(ours - theirs, axis=0),
}


def measure(agreement: Agreement, keys: Sequence[str], ours: Rows, theirs: Rows) -> Json:
    """The median `value`, over the `n` rows where the rule gives a number."""
    sides = []
    for rows in (ours, theirs):
        chosen = matching(
            Estimate("", agreement.columns[0], "mean/1", agreement.table, agreement.where),
            rows,
            agreement.columns,
        )
        chosen = chosen[
            np.argsort(codes([rows[name][chosen] for name in ("seed", "item", *keys)], len(chosen)))
        ]
        sides.append(np.array([rows[name][chosen] for name in agreement.columns], dtype=np.float64))
    with np.errstate(divide="ignore", invalid="ignore"):
        found = _RULES[agreement.rule](*sides)
    found = found[np.isfinite(found)]
    return {"name": agreement.name, "value": float(np.median(found)) if len(found) else None, "n": len(found)}
