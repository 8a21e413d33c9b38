"""How often a 95% interval holds the truth, and how wide it is."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import norm

from foldseal.format.comparisons import Contrast, Intervals
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.scores import Scores
from tests.benchmarks.simulation import ESTIMATES, Design, constant, random_features, ridge
from tests.statistics.rows import estimate_whole, judge_contrast

SIMULATIONS = 4000
SEED = 0
"""The rules were chosen on seeds from 100 upward."""


def errors(draw):
    """A model whose errors are drawn so, whatever it was trained on."""

    def study(design, rng):
        drawn = draw(design, rng)
        return np.zeros(design.rows), drawn.__getitem__, design.held(rng)

    return study


def classifier(design, rng, positives, right=None, separation=None):
    """With the chances of being `right` about a positive and a negative, or else with normal scores."""
    target = np.where(np.arange(design.rows) < positives, 1, -1)
    if right:
        score = target * np.where(rng.random(design.rows) < np.where(target > 0, *right), 1, -1)
    else:
        score = separation * (target > 0) + rng.normal(size=design.rows)
    return (
        target,
        score.__getitem__,
        [np.arange(fold, design.rows, design.folds) for fold in range(design.folds)],
    )


def fitted(design, rng, signal, width=None, classes=False):
    x = design.normal(rng, 4)
    y = signal * (x[:, 0] + np.sin(2 * x[:, 1])) + design.normal(rng, 1)[:, 0] / 2
    y = np.sign(y) if classes else y
    return y, random_features(x, y, rng, width) if width else ridge(x, y), design.held(rng)


def _binormal(auc, positives):
    return partial(classifier, positives=positives, separation=2**0.5 * norm.ppf(auc))


def _precision(auc, share):
    """The average precision of the whole population that `_binormal` draws from."""
    found = (np.arange(100_000) + 0.5) / 100_000
    mistaken = norm.sf(2**0.5 * norm.ppf(auc) + norm.isf(found))
    return np.mean(share * found / (share * found + (1 - share) * mistaken))


def _hits(positives, *right):
    return partial(classifier, positives=positives, right=right)


_NORMAL = errors(lambda design, rng: 10 + design.normal(rng, 1)[:, 0])
_EXPONENTIAL = errors(lambda design, rng: rng.exponential(size=design.rows))
_LOGNORMAL = errors(lambda design, rng: rng.lognormal(size=design.rows))
_RARE_UNITS = errors(lambda design, rng: 1.0 * (rng.random(design.rows) < 0.05)[design.unit])

# Where the truth is None, it is the figure's mean over the simulations.
HARD = [
    ("exponential errors", _EXPONENTIAL, Design(10), "mae", 1),
    ("exponential errors", _EXPONENTIAL, Design(25), "mae", 1),
    ("exponential errors", _EXPONENTIAL, Design(15), "median", np.log(2)),
    ("5 positives, of which 60% are found", _hits(5, 0.6, 0.98), Design(150), "balanced", 0.79),
    ("5 positives, of which 85% are found", _hits(5, 0.85, 0.95), Design(150), "balanced", 0.9),
    ("5 positives, of which 15% are found", _hits(5, 0.15, 0.995), Design(150), "balanced", 0.5725),
    ("5 positives, and a truth of 0.75", _binormal(0.75, 5), Design(150), "auc", 0.75),
    ("5 positives, and a truth of 0.9", _binormal(0.9, 5), Design(150), "auc", 0.9),
    ("15 positives", _binormal(0.85, 15), Design(150), "precision", _precision(0.85, 0.1)),
    ("30 positives", _binormal(0.85, 30), Design(300, 10), "precision", _precision(0.85, 0.1)),
    ("a truth of 0.99", _hits(75, 0.99, 0.99), Design(150), "accuracy", 0.99),
    ("a truth of 0.96", _hits(75, 0.96, 0.96), Design(150), "accuracy", 0.96),
    ("one unit in 20 is wholly wrong", _RARE_UNITS, Design(400, group=20), "accuracy", 0.95),
    ("lognormal errors", _LOGNORMAL, Design(100), "rmse", np.e),
    ("lognormal errors", _LOGNORMAL, Design(1000), "rmse", np.e),
    ("a linear model on pure noise", partial(fitted, signal=0, classes=True), Design(200), "auc", 0.5),
    ("a network with a lucky start", partial(fitted, signal=1, width=12), Design(1000), "rmse", None),
]

EASY = [
    ("normal scores", _NORMAL, Design(100), "mae", 10),
    ("normal scores", _NORMAL, Design(10_000), "mae", 10),
    ("normal scores", _NORMAL, Design(600, group=20), "mae", 10),
    ("normal scores", _NORMAL, Design(300), "median", 10),
    ("a linear model", partial(fitted, signal=1), Design(300), "rmse", None),
    ("a linear model", partial(fitted, signal=1, classes=True), Design(300), "accuracy", None),
    ("a linear model", partial(fitted, signal=1, classes=True), Design(300), "auc", None),
    ("500 positives", _binormal(0.85, 500), Design(1000), "precision", _precision(0.85, 0.5)),
]


def of_figures(_folder, seed=SEED, simulations=SIMULATIONS):
    """The width needed is that of the range which holds the middle 95% of the figures themselves."""
    for title, scenarios in (("Hard data", HARD), ("Easy data", EASY)):
        yield f"{title}: the share that hold the truth; the mean width, and that over the width needed"
        for name, study, design, metric, truth in scenarios:
            value, low, high = intervals(study, design, metric, seed, simulations)
            truth = np.nanmean(value) if truth is None else truth
            width, needed = np.nanmean(high - low), np.ptp(np.nanquantile(value, [0.025, 0.975]))
            held = np.mean((low <= truth) & (truth <= high))  # an interval that is withheld is a miss
            yield f"  {name}; {design}; {metric}: {held:.1%}; {width:.3g}, {width / needed:.2f}"


def intervals(study, design, metric, seed, simulations):
    rng = np.random.default_rng(seed)
    figures = []
    for _ in range(simulations):
        target, predict, views = study(design, rng)
        scores = design.scores(views, predict, target, metric)
        chance = (
            design.scores(views, constant(target), target, metric)
            if getattr(study, "func", None) is fitted
            else None
        )
        figures.append(estimate_whole(ESTIMATES[metric], scores, Intervals(draws=2000), chance))
    return (
        np.array([figure.read(name) for figure in figures], dtype=float) for name in ("value", "low", "high")
    )


def of_contrasts(_folder, studies=1000):
    """Two models that are truly as good as a third, on sites of three units whose scores go together."""
    rng, loss = np.random.default_rng(0), Estimate("loss", "loss")
    for sites in (10, 30, 100):
        held = Counter()
        for _ in range(studies):
            unit = np.arange(3 * sites).repeat(rng.integers(2, 9, size=3 * sites))
            site, rows = unit // 3, {"item": np.arange(len(unit)), "unit": unit}
            losses = np.exp(0.5 * (rng.normal(size=(3, sites))[:, site] + rng.normal(size=(3, len(unit)))))
            scores = [Scores(rows | {"loss": own}) for own in losses]
            for name, component, statistic in [
                ("differences", site, "difference"),
                ("median log ratios", site, "median_log_ratio"),
                ("differences with the link left out", None, "difference"),
            ]:
                base, *arms = (replace(own, component=component) for own in scores)
                contrast = Contrast("arm", "base", "loss", statistic, "lower")
                judged = partial(judge_contrast, contrast, loss, intervals=Intervals(draws=2000), family=2)
                held[name] += all(
                    found.low <= 0 <= found.high for found in (judged(arm, base) for arm in arms)
                )
        yield f"{sites} sites, both intervals hold: " + "; ".join(
            f"{name} {count / studies:.1%}" for name, count in held.items()
        )
