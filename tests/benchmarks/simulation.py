"""Simulated studies with models that fit in closed form, judged by foldseal's own statistics."""

from dataclasses import dataclass

import numpy as np

from foldseal.statistics import pseudo_values
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.scores import Scores

CLASS = ("target",)
ESTIMATES = {
    "rmse": Estimate("rmse", "squared_error", "root-mean/2", better="lower"),
    "mae": Estimate("mae", "absolute_error", better="lower", bounds=(0, None)),
    "median": Estimate("median", "absolute_error", "median/2", better="lower", bounds=(0, None)),
    "accuracy": Estimate("accuracy", "correct", better="higher"),
    "balanced": Estimate("balanced", "correct", "class-mean/2", given=CLASS, better="higher"),
    "auc": Estimate("auc", "auc", "ranking/1", given=CLASS, better="higher"),
    "precision": Estimate(
        "precision", "precision", "optimistic-ranking/1", given=(*CLASS, "optimism"), better="higher"
    ),
}
_PRECISION = {
    "precision": pseudo_values.of_average_precision,
    "optimism": pseudo_values.optimism_of_average_precision,
}


@dataclass(frozen=True)
class Design:
    rows: int
    folds: int = 5
    group: int = 1
    """Rows in a unit."""
    repeats: int = 1
    seeds: int = 1
    """With several, only the first fold is held out, as under a declared split."""

    @property
    def unit(self):
        return np.arange(self.rows) // self.group

    def normal(self, rng, columns):
        """Standard normal columns. Half the variance is shared within a unit."""
        own = rng.normal(size=(self.rows, columns))
        return own if self.group == 1 else (own + rng.normal(size=own.shape)[self.unit]) / 2**0.5

    def held(self, rng):
        """For each view, the rows that it holds out."""
        units = self.unit[-1] + 1
        dealt = [(rng.permutation(units) % self.folds)[self.unit] for _ in range(self.repeats)]
        views = [np.flatnonzero(fold == number) for fold in dealt for number in range(self.folds)]
        return views[:1] if self.seeds > 1 else views

    def scores(self, views, predict, target, metric, seeds=None):
        """`predict` takes the held rows, and is called once for each fit."""
        parts = []
        for view, held in enumerate(views):
            for seed in range(seeds or self.seeds):
                labels = {"fold": view, "seed": seed, "repeat": view // self.folds}
                part = {name: np.full(len(held), label) for name, label in labels.items()}
                parts.append(part | {"item": held} | _scored(predict(held), target[held], metric))
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        rows["unit"] = self.unit[rows["item"]]
        return Scores(rows, view=rows["fold"], repeat=rows["repeat"] if self.repeats > 1 else None)

    def __str__(self):
        rows = f"{self.rows:,} rows" + (f" in units of {self.group}" if self.group > 1 else "")
        if self.seeds > 1:
            return f"{rows}, one split, {self.seeds} seeds"
        return f"{rows}, {self.folds} folds" + (f", {self.repeats} repeats" if self.repeats > 1 else "")


def _scored(prediction, target, metric):
    """Classes are −1 and 1."""
    if metric in ("auc", "precision"):
        measures = {"auc": pseudo_values.of_auc} if metric == "auc" else _PRECISION
        unranked = np.full(len(target), np.nan)
        ranked = {
            name: of(prediction, target > 0) if np.ptp(target) else unranked for name, of in measures.items()
        }
        return ranked | {"target": (target > 0).astype(int)}
    if metric in ("accuracy", "balanced"):
        return {"correct": 1.0 * ((prediction > 0) == (target > 0)), "target": (target > 0).astype(int)}
    return {"squared_error": (prediction - target) ** 2, "absolute_error": np.abs(prediction - target)}


def ridge(features, target, shrinkage=0.0):
    """Least squares with an intercept, fitted to all but the rows that it is asked about."""
    design = np.column_stack([features, np.ones(len(target))])
    penalty = np.diag([shrinkage * len(target) + 1e-6] * features.shape[1] + [0])
    gram, moments = design.T @ design + penalty, design.T @ target

    def predict(held):
        out = design[held]
        return out @ np.linalg.solve(gram - out.T @ out, moments - out.T @ target[held])

    return predict


def constant(target):
    return ridge(np.empty((len(target), 0)), target)


def commonest(target):
    """The constant, as the table kind scores its class: the commonest of all the rows."""
    return lambda held: np.full(len(held), 1.0 if target.sum() > 0 else -1.0)


def random_features(features, target, rng, width):
    """A network whose hidden layer keeps its random start. Each fit draws its own."""

    def predict(held):
        start = rng.normal(size=(features.shape[1] + 1, width)) / 2
        return ridge(np.maximum(features @ start[1:] + start[0], 0), target, 1e-3)(held)

    return predict
