"""How often the intervals of causal answers hold the truth, and how wide they are.

Each simulation goes through the functions that a study's jobs call: five folds, and for networks 20 refits.
"""

from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, logit, ndtr

from foldseal.data.dataset import Block, Dataset
from foldseal.data.halves import halved
from foldseal.data.masks import keep
from foldseal.statistics.answer_intervals import Doubt
from foldseal.statistics.answers import AnswerTable
from foldseal.statistics.pooled_answers import pool
from foldseal.studies.causal.answers import answer
from foldseal.studies.causal.cross_fitted import cross_fitted
from foldseal.studies.causal.dag import SETTINGS
from foldseal.studies.causal.kind import CAUSAL
from foldseal.studies.causal.learner import learner
from foldseal.studies.causal.questions import parse_query
from foldseal.studies.causal.variables import variables_of
from foldseal.training.loop import fit

SEEDS = range(200)
ROWS, FOLDS, REFITS = 600, 5, 20
GRID = np.array([-1.0, 0, 1])
QUERIES = {
    "effect": {"mean": "y", "do": {"t": 1}, "against": {"t": 0}, "over": "training"},
    "curve": {"mean": "y", "do": {"x": GRID.tolist(), "t": 0}},
    "odds": {"odds_ratio": "y", "parent": "t"},
}
ADAM = {"epochs": 200, "batch_size": 1024, "learning_rate": 0.08, "device": "cpu", "precision": "float32"}


class Case(NamedTuple):
    is_complex: bool = False
    units: int = ROWS
    """With fewer than rows, a unit shares its treatment, half the variance of x, and a third of its noise."""
    least: float | None = None
    """Outcomes below it are raised to it."""
    treated: int | None = None
    """So many units, in place of about half."""

    def outcome(self, x, t, latent):
        y = (np.sin(2 * x) + x / 2 if self.is_complex else x) + t + latent / 2
        return y if self.least is None else np.maximum(y, self.least)

    def draw(self, rng):
        unit = np.arange(ROWS) % self.units
        centre, shared = rng.normal(size=(2, self.units))
        x = (centre[unit] + rng.normal(size=ROWS)) / 2**0.5
        confounder = np.bincount(unit, x) / np.bincount(unit)
        t = 1.0 * (rng.uniform(size=self.units) < expit(confounder * (self.units == ROWS)))[unit]
        t = t if self.treated is None else 1.0 * (unit < self.treated)
        latent = logit(ndtr(shared[unit] / 3**0.5 + rng.normal(size=ROWS) * (2 / 3) ** 0.5))
        return unit, {"x": x, "t": t, "y": self.outcome(x, t, latent)}

    def truths(self):
        latent, x = logit((np.arange(4000) + 0.5) / 4000), np.linspace(-5, 5, 201)[:, None]
        gains = (self.outcome(x, 1, latent) - self.outcome(x, 0, latent)).mean(axis=1)
        effect = np.average(gains, weights=np.exp(-(x[:, 0] ** 2) / 2))
        curve = self.outcome(GRID[:, None], 0, latent).mean(axis=1)
        of_curve = {f"curve at {at:g}": value for at, value in zip(GRID, curve, strict=True)}
        return {"effect": effect, "doubly robust": effect, **of_curve, "odds": np.exp(-2)}

    def options(self):
        shift = {"complex": {"parents": "x", "hidden": [16, 16], "activation": "silu"}, "linear": "t"}
        y = (shift if self.is_complex else {"linear": ["x", "t"]}) | {"bounds": [self.least, None]}
        dag = {"x": {}, "t": {"levels": 2, "linear": "x"}, "y": y}
        defaults = {name: schema["default"] for name, schema in SETTINGS.items()}
        return CAUSAL.for_options({"dag": dag, "method": None, **defaults, **ADAM})


CASES = {
    "linear": Case(),
    "linear, 30 units": Case(units=30),
    "linear, a third at a bound": Case(least=-0.2),
    "linear, 5 of 30 units treated": Case(units=30, treated=5),
    "complex": Case(is_complex=True),
    "complex, 30 units": Case(is_complex=True, units=30),
}


def simulate(case, seed):
    """By question: (value, low, high)."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    unit, values = case.draw(np.random.default_rng(seed))
    data, options = (
        Dataset(tuple(map(str, range(case.units))), {"rows": Block(unit, values)}, "rows"),
        case.options(),
    )
    settings = {"variables": options["variables"], "queries": QUERIES, "draws": 2**12, "seed": 0}
    views, folds = [], []

    def fitted(view):
        training = learner(view, None, options)
        fit(training.learner, *training.phases)
        return training.learner.model, AnswerTable.holding(answer(training.learner.model, view, settings))

    def of_fold(rows, _):
        views.append(keep(data, set(map(str, unit[rows]))))
        model, answers = fitted(views[-1])
        folds.append([answers])
        return model

    query = parse_query(QUERIES["effect"], variables_of(options["variables"]))
    robust = cross_fitted(of_fold, query, "t", values, unit, FOLDS, 0.95).loc["doubly_robust"]
    halves = (halved(views[half % FOLDS], half) for half in range(REFITS))
    refits = [fitted(view)[1] for view in halves] if case.is_complex else None
    pooled = pool(folds, doubt=Doubt(0.95, 1 - 1 / FOLDS, refits))
    found = {"effect": pooled["effect"], "doubly robust": robust, "odds": pooled["odds"]}
    found |= {f"curve at {point.at:g}": point for point in pooled["curve"].points}
    return {name: (own.value, own.low, own.high) for name, own in found.items()}


def coverage(folder):
    yield f"{len(SEEDS)} simulations: share covered; median width; that over 3.92 × the RMSE"
    with ProcessPoolExecutor(2) as workers:
        for name, case in CASES.items():
            found = list(workers.map(simulate, [case] * len(SEEDS), SEEDS))
            for question, truth in case.truths().items():
                own = pd.DataFrame(
                    [one[question] for one in found], columns=["value", "low", "high"], dtype=float
                )
                covered, width = (
                    ((own.low <= truth) & (truth <= own.high)).mean(),
                    (own.high - own.low).median(),
                )
                error = ((own.value - truth) ** 2).mean() ** 0.5
                yield f"{name}, {question}: {covered:.1%}; {width:.3f}; {width / 3.92 / error:.2f}"
