"""A model's values on held-out steps, against the rewards, their own targets, and the exact Q at h = 2."""

from functools import lru_cache
from typing import Protocol

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.horizon.choosers import Truth
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.settings import Task


class Valuer(Protocol):
    """A `Runtime`, for the modules that baselines run too and that must not import torch."""

    horizons: range
    lookahead: int
    discount: float

    def score(self, offers: Offers, steps_left: int) -> tuple[Array, Array]: ...

    def rate(self, offers: Offers, steps_left: int, truth: Truth | None = None) -> Array: ...

    def allowed(self, offers: Offers) -> Array: ...

    def propensities(self, offers: Offers) -> Array: ...

    def standardised(self, offers: Offers, rows: Array) -> Array: ...


def score(model: Valuer, held: Dataset, settings: Task) -> dict[str, Columns]:
    """The table `scores`: the reward error, Bellman error and saturation of each held step."""
    return {"scores": consistency(model, Log.of(held))["values"]}


def consistency(model: Valuer, log: Log) -> dict[str, Columns]:
    """The tables `values` and `q2`, with a row for each step, and nulls where it has no target.

    A frozen model has no target network, so its targets are y = r + γ·max Q(s′, ·, h − 1).
    """
    offers, steps = log.offers, log.steps
    scored = lru_cache(3)(lambda steps_left: model.score(offers, steps_left))
    row = np.where(log.rewarded, log.taken, -1)

    def of_chosen(values: Array) -> Array:
        return np.append(values.astype(np.float64), np.nan)[row]

    def target(steps_left: int) -> Array:
        if steps_left == 1:
            return steps["reward"]
        later = np.where(model.allowed(offers), scored(steps_left - 1)[0], -np.inf)
        return log.backed_up(offers.best(later), model.discount)

    own = log.reach.clip(1, model.lookahead)
    bellman, saturation = np.zeros((2, len(steps)))
    for steps_left in np.unique(own).tolist():
        values, outer = map(of_chosen, scored(steps_left))
        here = own == steps_left
        bellman[here] = np.abs(values - target(steps_left))[here]
        saturation[here] = outer[here]
    columns = {
        "reward_error": np.abs(of_chosen(scored(1)[0]) - steps["reward"]),
        "bellman_error": bellman,
        "saturation": saturation,
    }
    exact = recursive = predicted = np.full(len(steps), np.nan)
    if model.lookahead >= 2:
        exact = _exact_q2(log, model.discount)
        recursive = target(2)
        predicted = of_chosen(scored(2)[0])
    certified = {"exact": exact, "target": recursive, "prediction": predicted}
    tables = {
        "values": columns,
        "q2": {name: np.where(np.isnan(exact), np.nan, column) for name, column in certified.items()},
    }
    items = {"item": np.arange(len(steps))}
    return {
        table: items | {name: np.ma.masked_invalid(column) for name, column in rows.items()}
        for table, rows in tables.items()
    }


def _exact_q2(log: Log, discount: float) -> Array:
    """r + γ·max r′ where the episode goes on and all legal candidates are labelled, now and next; or NaN."""
    best = log.offers.best(log.rewards)
    steps = log.steps
    whole = np.isfinite(best[steps["state"]]) & np.isfinite(best[steps["successor"]])
    return np.where(whole & ~steps["terminal"] & (log.reach >= 2), log.backed_up(best, discount), np.nan)
