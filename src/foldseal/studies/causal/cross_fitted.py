"""The doubly robust estimate in a notebook, with the same arithmetic as a study's."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from foldseal.errors import InputError
from foldseal.format.comparisons import Intervals
from foldseal.integer_codes import Array, Codes
from foldseal.statistics.estimation import figure_of
from foldseal.statistics.evidence import Observed
from foldseal.statistics.scores import Mask, Scores
from foldseal.studies.causal.checks import effect_estimates
from foldseal.studies.causal.effects import effect_rows, is_estimable
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.questions import Query
from foldseal.studies.causal.values import Values, rows_of

_DRAWS = 2000


def cross_fitted(
    fitted_to: Callable[[Mask, int], Model],
    query: Query,
    treatment: str,
    values: Values,
    groups: Codes,
    folds: int,
    level: float,
) -> pd.DataFrame:
    """`fitted_to` gives a model of the marked rows, from a seed. Each fold holds out whole `groups`."""
    if (units := int(groups.max()) + 1) < folds:
        raise InputError(f"folds is {folds}, but the frame has only {units} unit(s).")
    fold = np.random.default_rng(0).permutation(units)[groups] % folds
    shares: list[dict[str, Array]] = []
    for number in range(folds):
        mechanisms = fitted_to(fold != number, number).mechanisms()
        if not is_estimable(mechanisms, query, treatment):
            raise InputError(
                f'In this dag, setting "{treatment}" has no effect on "{query.node}" to estimate.'
            )
        held = np.flatnonzero(fold == number)
        shares.append(
            {"item": held} | effect_rows(mechanisms, query, treatment, rows_of(values, held), values)
        )
    table: dict[str, Array] = {name: np.concatenate([share[name] for share in shares]) for name in shares[0]}
    item = table["item"]
    table |= {"unit": groups[item], "query": np.full(len(item), "")}
    intervals = Intervals(level, _DRAWS, 0)
    observed = Observed(
        Scores(table, view=fold[item], flags={"poor_overlap": table["poor_overlap"]}), intervals
    )
    rows = {}
    for estimate in effect_estimates(""):
        figure = figure_of(estimate, observed.tally(estimate), intervals)
        poor = figure.flagged.get("poor_overlap", 0)
        rows[estimate.name.removeprefix("_")] = (
            figure.value,
            figure.low,
            figure.high,
            poor,
            figure.withheld or "",
        )
    found = pd.DataFrame.from_dict(
        rows, "index", columns=["value", "low", "high", "poor_overlap", "withheld"]
    )
    return found.astype(dict.fromkeys(("value", "low", "high"), float))
