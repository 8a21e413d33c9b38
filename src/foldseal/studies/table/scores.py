"""Errors on held rows, and the baseline that they are measured against."""

from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.data.words import is_known, vocabulary
from foldseal.errors import InputError
from foldseal.provenance.importing import resolve
from foldseal.studies.table.classified import classified
from foldseal.studies.table.columns import column, look_up, weights_of
from foldseal.studies.table.predictor import Predictor
from foldseal.studies.table.settings import Scoring, Task

Tables = dict[str, dict[str, Array]]


def score(predictor: Predictor, held: Dataset, settings: Scoring) -> Tables:
    """The tables `scores` and `predictions` and, of a classifier, `probabilities`.

    A row without a target is predicted, and counted as unscored.

    Raises:
        InputError: A metric of the user's does not give one number for each row.
    """
    rows = held["rows"]
    target = column(rows, settings["target"])
    weights = weights_of(rows, settings)
    features = replace(
        rows, arrays={name: values for name, values in rows.arrays.items() if values is not target}
    )
    response = predictor.respond(features)
    if predictor.classes:
        truth = look_up(target, predictor.classes)
        tables = classified(response, truth, target, predictor, settings["positive"], weights)
        prediction = np.exp(response)
    else:
        truth = target
        tables = _regressed(response, target)
        prediction = response

    scores = tables["scores"]
    known = is_known(target)
    for name, function in settings["metrics"].items():
        found = np.asarray(resolve(function)(prediction[known], truth[known]), dtype=np.float64)
        if found.shape != (known.sum(),):
            raise InputError(
                f'The metric "{name}" gave the shape {found.shape}. It must give one number for each row.'
            )
        scores[name] = np.zeros(len(rows))
        scores[name][known] = found
    for name, values in scores.items():
        if values.dtype != object and not known.all():
            scores[name] = np.ma.MaskedArray(values, ~known)  # with any mask that it has
    scores["out_of_range"] = (
        predictor.outlying(features) if predictor.outlying else np.zeros(len(rows), dtype=bool)
    )
    if weights is not None:
        scores["sample_weight"] = weights
    for table in tables.values():
        table.setdefault("item", np.arange(len(rows)))
    return tables


def _regressed(prediction: Array, target: Array) -> Tables:
    error = prediction - target
    return {
        "scores": {
            "squared_error": error**2,
            "absolute_error": np.abs(error),
            "target": target,
            "predicted": prediction,
        },
        "predictions": {"prediction": prediction},
    }


def constant(training: Dataset, task: Task) -> Predictor:
    """The mean of the target over the training view, or the shares of its classes."""
    target, weights = column(training["rows"], task["target"]), weights_of(training["rows"], task)
    known = is_known(target)
    target, weights = target[known], None if weights is None else weights[known]
    if task["problem"] == "regression":
        return Predictor(lambda rows: np.full(len(rows), np.average(target, weights=weights)))
    classes = sorted(vocabulary(target))
    tally = np.bincount(look_up(target, classes), weights)
    return Predictor(lambda rows: np.tile(np.log(tally / tally.sum()), (len(rows), 1)), classes, tally=tally)
