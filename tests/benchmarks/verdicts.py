"""How often two equally good methods get a verdict, and how often two unequal ones do."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import scipy.stats

from foldseal.format.comparisons import Contrast, Intervals
from tests.benchmarks.simulation import ESTIMATES, Design, commonest, constant, random_features, ridge
from tests.project import Project
from tests.statistics.rows import judge_contrast

SIMULATIONS = 2000
SEED = 0
"""The rules were chosen on seeds from 100 upward."""

_CLASSES = ("accuracy", "auc", "precision")


def starts(design, rng, classes, width=24):
    """One network twice, from different random starts."""
    x = design.normal(rng, 4)
    y = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] / 2 + design.normal(rng, 1)[:, 0] / 2
    y = np.sign(y) if classes else y
    return y, random_features(x, y, rng, width), random_features(x, y, rng, width)


def features(design, rng, classes, ours, theirs, count=3, shared=0.0, shrinkage=0.0):
    """Two linear models with `count` features each, of which the first has the weight `ours` or `theirs`.

    With `shared`, both also have a feature of that weight. Without `theirs`, the second is the constant.
    """
    x = design.normal(rng, 2 * count + 1)
    y = ours * x[:, 0] + (theirs or 0) * x[:, count] + shared * x[:, -1] + design.normal(rng, 1)[:, 0]
    y = np.sign(y) if classes else y
    common = 100 * x[:, -1:] if shared else x[:, :0]  # on a scale that no shrinkage touches
    first, second = (ridge(np.hstack([own, common]), y, shrinkage) for own in np.hsplit(x[:, :-1], 2))
    return y, first, None if theirs is None else second


def even_classes(design, rng, classes):
    """A linear model on noise, where just half the units are of each class."""
    y = np.where(design.unit % 2, 1.0, -1.0)
    return y, ridge(rng.normal(size=(design.rows, 3)), y), None


def steadiness(design, rng, classes):
    """Both have standard normal errors in every fit. One draws them anew each time."""
    errors = rng.normal(size=design.rows)
    return np.zeros(design.rows), lambda held: rng.normal(size=len(held)), errors.__getitem__


def _equal(weight, **more):
    return partial(features, ours=weight, theirs=weight, **more)


NOISE = partial(features, ours=0, theirs=None)

NULLS = [
    ("random starts", starts, Design(3000), "mae"),
    ("random starts", starts, Design(100, 3), "mae"),
    ("random starts", starts, Design(1000, 3), "rmse"),
    ("random starts", starts, Design(10_000, 10), "rmse"),
    ("random starts", starts, Design(600, group=20), "mae"),
    ("random starts", starts, Design(1000, repeats=3), "mae"),
    ("random starts", starts, Design(3000, seeds=5), "mae"),
    ("random starts", starts, Design(1000), "auc"),
    ("random starts", starts, Design(1000), "median"),
    ("random starts", starts, Design(1000), "median log ratio"),
    ("equally useful features", _equal(0.7), Design(300), "mae"),
    ("equally useful features", _equal(0.7), Design(1000, 10, group=25), "rmse"),
    ("equally useful features", _equal(0.7), Design(100, 3, group=10), "mae"),
    ("equally useful features", _equal(0.7), Design(300), "auc"),
    ("equally useful features", _equal(0.7), Design(200, 10, group=5), "median"),
    ("one weak feature in 20", _equal(0.3, count=20), Design(300), "auc"),
    (
        "one feature in common, and shrunk noise",
        _equal(0, count=10, shared=1, shrinkage=5),
        Design(300),
        "rmse",
    ),
    (
        "one feature in common, and shrunk noise",
        _equal(0, count=10, shared=1, shrinkage=5),
        Design(1000, 10),
        "mae",
    ),
    ("pure noise", _equal(0), Design(100, 3), "rmse"),
    ("pure noise, shrunk", _equal(0, count=10, shrinkage=5), Design(300), "rmse"),
    ("pure noise", _equal(0), Design(300, 10), "auc"),
    ("pure noise", _equal(0), Design(1000, group=10), "accuracy"),
    ("pure noise, against the constant", NOISE, Design(100), "auc"),
    ("pure noise, against the constant", NOISE, Design(300, repeats=3), "auc"),
    ("pure noise, against the constant", NOISE, Design(200, 10), "precision"),
    ("even classes, against the constant", even_classes, Design(200, 10), "accuracy"),
    ("one steady, one not", steadiness, Design(300, repeats=3), "median log ratio"),
]

DIFFERENCES = [
    ("a better feature", partial(features, ours=1.0, theirs=0.76), Design(300), "rmse"),
    ("a better feature", partial(features, ours=1.0, theirs=0.72), Design(300, 3), "rmse"),
    ("a better feature", partial(features, ours=1.0, theirs=0.795), Design(300, 10), "rmse"),
    ("a better feature", partial(features, ours=1.0, theirs=0.92), Design(3000), "mae"),
    ("a better feature", partial(features, ours=1.0, theirs=0.77), Design(1000, group=10), "rmse"),
    ("a better feature", partial(features, ours=1.0, theirs=0.67), Design(300), "auc"),
    ("one more feature", partial(features, ours=0.3, theirs=0, count=1, shared=1), Design(300), "rmse"),
    ("a better feature, with little skill", partial(features, ours=0.55, theirs=0.32), Design(300), "rmse"),
    ("a better feature", partial(features, ours=1.0, theirs=0.76), Design(300, repeats=3), "rmse"),
    ("a slightly better feature", partial(features, ours=1.0, theirs=0.85), Design(300, repeats=3), "rmse"),
]


def of_methods(_folder, seed=SEED, simulations=SIMULATIONS):
    yield "Equally good methods: the share with a verdict, and that of the corrected resampled t test"
    for name, *scenario in NULLS:
        ours, theirs = shares(*scenario, seed, simulations)
        yield f"  {name}; {scenario[1]}; {scenario[2]}: {ours:.1%} and {theirs:.1%}"
    yield "Unequal methods: the share with the right verdict"
    for name, *scenario in DIFFERENCES:
        ours, theirs = shares(*scenario, seed, simulations, right="better")
        yield f"  {name}; {scenario[1]}; {scenario[2]}: {ours:.1%} and {theirs:.1%}, {ours / theirs:.1f}×"


def of_real_runs(folder, runs=100):
    """The scenario "one weak feature in 20", with each study run and sealed by `foldseal run`."""
    rng = np.random.default_rng(SEED)
    names = [f"x{column}" for column in range(40)]
    study = {
        "name": "tiny",
        "kind": "table",
        "source": {"path": "rows.csv"},
        "split": {"by": "row", "folds": 5},
        "options": {"problem": "classification", "target": "y", "hidden": []},
        "arms": {"ours": {"features": names[:20]}, "theirs": {"features": names[20:]}},
        "compare": {"contrasts": [{"arm": "ours", "against": "theirs", "metric": "auc"}]},
    }
    project = Project.create(folder, study)
    verdicts = Counter()
    for _ in range(runs):
        table = pd.DataFrame(rng.normal(size=(300, 40)), columns=names)
        table["y"] = np.where(0.3 * (table.x0 + table.x20) + rng.normal(size=300) > 0, "yes", "no")
        table.to_csv(folder / "rows.csv", index=False)
        project.foldseal("run", "study.yaml")
        verdicts[project.summary["contrasts"][0]["verdict"]] += 1
    yield f"one weak feature in 20, {runs} runs: {dict(verdicts)}"


def shares(methods, design, metric, seed, simulations, right=None):
    rng, found = np.random.default_rng(seed), []
    statistic = "median_log_ratio" if metric == "median log ratio" else "difference"
    estimate = ESTIMATES.get(metric, ESTIMATES["mae"])
    contrast = Contrast("ours", "theirs", estimate.name, statistic, estimate.better)
    for _ in range(simulations):
        target, first, second = methods(design, rng, metric in _CLASSES)
        views = design.held(rng)
        chance = design.scores(
            views, (commonest if metric == "accuracy" else constant)(target), target, metric, seeds=1
        )
        ours = design.scores(views, first, target, metric)
        theirs = design.scores(views, second, target, metric) if second else chance
        outcome = judge_contrast(contrast, estimate, ours, theirs, chance, intervals=Intervals(draws=2000))
        found.append((outcome.verdict, _corrected_t(ours, theirs, estimate, statistic, design)))
    verdicts = np.array(found)
    return np.mean(verdicts == right if right else verdicts != "no demonstrated difference", axis=0)


def _corrected_t(ours, theirs, estimate, statistic, design):
    """Nadeau and Bengio's test, on each fit's own figure."""
    fit = ours.rows["fold"] * design.seeds + ours.rows["seed"]
    first, second = (side.rows[estimate.column] for side in (ours, theirs))
    reduce = {"rmse": lambda values: values.mean() ** 0.5, "median": np.median}.get(estimate.name, np.mean)
    gaps = np.array(
        [
            reduce(first[own]) - reduce(second[own])
            if statistic == "difference"
            else np.median(np.log(first[own] / second[own]))
            for own in fit == np.unique(fit)[:, None]
        ]
    )
    error = np.sqrt((1 / len(gaps) + 1 / (design.folds - 1)) * gaps.var(ddof=1))
    if not abs(gaps.mean()) > scipy.stats.t.ppf(0.975, len(gaps) - 1) * error:
        return "no demonstrated difference"
    return "better" if (gaps.mean() < 0) == (estimate.better == "lower") else "worse"
