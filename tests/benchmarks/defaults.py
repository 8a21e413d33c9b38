"""The table's built-in models under default options, beside scikit-learn's on the same five folds."""

import os
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from sklearn import compose, ensemble, impute, linear_model, metrics, neural_network, preprocessing
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from foldseal.data.division import divide
from foldseal.data.masks import held_view, training_view
from tests.benchmarks import real_tables
from tests.benchmarks.measure import add_peer
from tests.studies.table_fits import admitted, fitted

ARMS = {"linear": {"hidden": []}, "mlp": {}}

PAIRS = {
    "linear / linear": ("linear", "peer linear"),
    "MLP / linear": ("mlp", "peer linear"),
    "MLP / MLP": ("mlp", "peer mlp"),
    "MLP / boosting": ("mlp", "peer boosting"),
}


class Result(NamedTuple):
    loss: float
    """The mean squared error or the log loss, over the held rows of all folds."""
    seconds: float
    """To fit and to predict."""
    outlying: int = 0


def against_scikit_learn(folder):
    if "FOLDSEAL_REFERENCE_DATA" not in os.environ:
        yield "skipped: FOLDSEAL_REFERENCE_DATA is not set"
        return
    import torch._dynamo  # noqa: F401 - or the first optimizer would, on the clock

    add_peer(folder / "peers", real_tables.PACKAGES)
    reference = Path(os.environ["FOLDSEAL_REFERENCE_DATA"]) / "tables"
    with threadpool_limits(1):
        for half in (real_tables.tuning, real_tables.reporting):
            yield f"The {half.__name__} half: foldseal's loss over scikit-learn's, and (its time over theirs)"
            yield from _compared(half(reference), folder)
        yield from _at_scale(folder)


def _compared(tables, folder):
    yield f"{'':14}{'rows':>7}{''.join(f'{title:>18}' for title in PAIRS)}  outlying rows"
    losses, times = [], []
    for table in map(labelled, tables):
        study, dataset, folds = declared(table, folder)
        results = {arm: ours(table, study, dataset, folds, arm) for arm in ARMS}
        results |= {name: theirs(table, peer, dataset, folds) for name, peer in peers(table).items()}
        losses.append([results[arm].loss / results[peer].loss for arm, peer in PAIRS.values()])
        times.append([results[arm].seconds / results[peer].seconds for arm, peer in PAIRS.values()])
        cells = _cells(losses[-1], times[-1])
        yield f"{table.name:14}{len(table.rows):7,}{cells}{results['linear'].outlying:15}"
    for title, summary in (("median", median), ("worst", max)):
        yield f"{title:21}{_cells(map(summary, np.transpose(losses)), map(summary, np.transpose(times)))}"


def _at_scale(folder):
    """One fit of the linear model to simulated rows, in groups of 100."""
    rng = np.random.default_rng(0)
    for rows, numeric, categorical in ((1_000_000, 50, 0), (50_000, 5, 4)):
        numbers, codes = rng.normal(size=(numeric, rows)), rng.integers(1000, size=(categorical, rows))
        words = {f"c{index}": values for index, values in enumerate(codes)}
        features = {f"x{index}": values + numbers[0] for index, values in enumerate(numbers)} | words
        y = numbers[1] + rng.normal(size=1000)[codes].sum(axis=0) + rng.normal(size=rows)
        for problem, target in (("regression", y), ("classification", y > 1)):
            study, dataset = admitted(
                folder,
                features | {"y": target, "group": np.arange(rows) // 100},
                {"problem": problem, "target": "y", "features": list(features), "hidden": []},
                by="group",
                source={"categorical": list(words)},
            )
            started = time.process_time()
            stop = fitted(study, dataset).history["phases"][0]["stop"]
            seconds, inputs = time.process_time() - started, numeric + 1000 * categorical
            yield f"A linear {problem} of {rows:,} rows and {inputs:,} inputs: {stop} in {seconds:.1f} s"


def _cells(losses, times):
    pairs = zip(losses, times, strict=True)
    return "".join(f"{f'{loss:.3f} ({seconds:.1f}×)':>18}" for loss, seconds in pairs)


def labelled(table):
    rows = table.rows.dropna(subset=table.target).reset_index(drop=True)
    if table.problem == "classification":
        rows[table.target] = rows[table.target].astype(str)
    return table._replace(rows=rows)


def declared(table, folder, arms=ARMS):
    features = table.rows.drop(columns=table.target)
    study, dataset = admitted(
        folder,
        table.rows,
        {"problem": table.problem, "target": table.target, "features": list(features)},
        source={"categorical": list(features.select_dtypes(exclude="number"))},
        arms=arms,
    )
    return study, dataset, divide(dataset, study.settings.split)[0]


def ours(table, study, dataset, folds, arm):
    fold_of_row, total, seconds, outlying = _fold_of_row(dataset, folds), 0, 0, 0
    for fold in np.unique(fold_of_row).tolist():
        view, held = training_view(dataset, folds, fold), held_view(dataset, folds, fold)["rows"]
        started = time.process_time()
        model = fitted(study, view, arm, seed=fold).model
        response = model.respond(held)
        seconds += time.process_time() - started
        truth = table.rows[table.target][fold_of_row == fold]
        total += _summed_loss(truth, np.exp(response) if model.classes else response, model.classes)
        outlying += model.outlying(held).sum()
    return Result(total / len(fold_of_row), seconds, outlying)


def theirs(table, peer, dataset, folds):
    fold_of_row, total, seconds = _fold_of_row(dataset, folds), 0, 0
    features, target = table.rows.drop(columns=table.target), table.rows[table.target]
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    for fold in np.unique(fold_of_row).tolist():
        held, started = fold_of_row == fold, time.process_time()
        model = peer(fold).fit(features[~held], target[~held])
        classes = list(model.classes_) if table.problem == "classification" else None
        response = (model.predict_proba if classes else model.predict)(features[held])
        seconds += time.process_time() - started
        total += _summed_loss(target[held], response, classes)
    return Result(total / len(fold_of_row), seconds)


def peers(table):
    """By name, (seed) -> an estimator with its own defaults, but for room to converge."""
    stopping = {"early_stopping": True, "max_iter": 1000}
    if table.problem == "classification":
        return {
            "peer linear": lambda seed: _encoded(linear_model.LogisticRegression(max_iter=10_000)),
            "peer mlp": lambda seed: _encoded(neural_network.MLPClassifier(random_state=seed, **stopping)),
            "peer boosting": lambda seed: ensemble.HistGradientBoostingClassifier(random_state=seed),
        }
    return {
        "peer linear": lambda seed: _encoded(linear_model.LinearRegression()),
        "peer mlp": lambda seed: compose.TransformedTargetRegressor(
            _encoded(neural_network.MLPRegressor(random_state=seed, **stopping)),
            transformer=preprocessing.StandardScaler(),
        ),
        "peer boosting": lambda seed: ensemble.HistGradientBoostingRegressor(random_state=seed),
    }


def _encoded(estimator):
    """Numbers are standardised and their gaps filled and flagged. Every category gets an input."""
    numbers = make_pipeline(preprocessing.StandardScaler(), impute.SimpleImputer(add_indicator=True))
    categories = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_include="number")), remainder=categories
    )
    return make_pipeline(columns, estimator)


def _fold_of_row(dataset, folds):
    return np.array([folds[unit] for unit in dataset.units])[dataset["rows"].unit]


def _summed_loss(truth, response, classes):
    if classes:
        return metrics.log_loss(truth, response, labels=classes, normalize=False)
    return metrics.mean_squared_error(truth, response) * len(truth)
