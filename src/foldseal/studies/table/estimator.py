"""`options.estimator`: a scikit-learn estimator as an arm. Nothing here imports torch."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldseal.data.dataset import Array, Block, Dataset
from foldseal.errors import InputError
from foldseal.format.spelling import spelling
from foldseal.provenance.importing import resolve
from foldseal.studies.table.columns import column, look_up, weights_of
from foldseal.studies.table.config import Config, configure, encoding_of
from foldseal.studies.table.estimator_state import packed, unpacked, unsaveable
from foldseal.studies.table.lessons import lessons_of
from foldseal.studies.table.predictor import Predictor
from foldseal.studies.table.ranges import Ranges
from foldseal.studies.table.raw_columns import raw_columns
from foldseal.studies.table.settings import Options
from foldseal.studies.table.typed_columns import typed_classes, typed_feature
from foldseal.training.history import History, Stop
from foldseal.training.loop import Phase, Training
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import State, Tensors

_PROBED = 200
_FEW_LEVELS = 100


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Set up the fit. It leaves out any validation units that the split declares, and judges nothing by them.

    Raises:
        InputError: The estimator cannot be made, or does not suit the problem.
    """
    lessons = lessons_of(training, None, options)
    config = configure(training, lessons, options)
    config["estimator"], config["raw_columns"] = str(options["estimator"]), options["raw_columns"]
    if options["raw_columns"]:
        config["levels"] = _levels(lessons.training, config)
    _declare_types(config, options)
    fit = _Fit(_made(options), lessons.training, config, options)
    return Training(fit, [Phase(1, [_stop], is_whole=True)], dict(config))


def load(snapshot: Snapshot, estimator: object = None) -> Predictor:
    """`estimator` is not called. That it is named keeps its modules in the key of each job that loads."""
    config = cast(Config, snapshot.config)
    fitted, ranges = unpacked(snapshot.weights), Ranges.among(snapshot.weights)
    return Predictor.of(config, lambda rows: _respond(fitted, _inputs(rows, config, ranges), config), ranges)


@dataclass
class _Fit:
    estimator: Any
    rows: Block
    config: Config
    options: Options
    tensors: Tensors = field(default_factory=dict)
    has_converged: bool = True

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        rows, config, estimator = self.rows, self.config, self.estimator
        encoding = encoding_of(config)
        ranges = Ranges.fit(encoding.numbers(rows))
        inputs, target = _inputs(rows, config, ranges), column(rows, self.options["target"])
        weights = weights_of(rows, self.options)
        _set_all(estimator, "random_state", lambda: int(rng.integers(2**31)))
        _set_all(estimator, "n_jobs", lambda: self.options["threads"])
        if "classes" in config:
            target = _labels(config)[look_up(target, config["classes"])]
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("default", ConvergenceWarning)
            estimator.fit(
                inputs, target, **({} if weights is None else {_weights_keyword(estimator): weights})
            )
        for warning in warned:
            warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
        self.has_converged = not any(issubclass(own.category, ConvergenceWarning) for own in warned)
        _set_all(estimator, "n_jobs", lambda: 1)  # threads would add up their trees in any order
        self.tensors = {**ranges.tensors, **self._saved(inputs[:: len(inputs) // _PROBED + 1])}
        return {}

    def state(self) -> State:
        return {"model": self.tensors}

    def restore(self, state: State) -> None:
        raise InputError("An estimator cannot go on from a saved state.")

    def _saved(self, probe: Array | pd.DataFrame) -> Tensors:
        """What is scored is the estimator as it is read back, so that must be the same one."""
        expected = _respond(self.estimator, probe, self.config)
        cause = "it then gives other predictions"
        try:
            tensors = packed(self.estimator)
            if np.allclose(_respond(unpacked(tensors), probe, self.config), expected, equal_nan=True):
                return tensors
        except Exception as error:  # noqa: BLE001 - an estimator may hold anything, and fail in any way
            cause = f"it holds {held}" if (held := unsaveable(self.estimator)) else repr(error)
        raise InputError(
            f'The estimator "{self.config["estimator"]}" cannot be saved without pickle: {cause}. '
            "It may hold NumPy arrays, lists, dicts by text, and functions from the top of a module. Of a "
            "pandas object, keep its to_dict() or to_list()."
        )


def _stop(fit: _Fit, _: History) -> Stop | None:
    return None if fit.has_converged else Stop.CAP


def _declare_types(config: Config, options: Options) -> None:
    types = {spelling(name): own for name, own in options["column_types"].items()}
    if "classes" in config and (of_target := types.get(spelling(options["target"]))):
        config["class_type"] = of_target
    of_features = {name: types[spelling(name)] for name in config["features"] if spelling(name) in types}
    if of_features and options["raw_columns"]:
        config["column_types"] = of_features


def _labels(config: Config) -> Array:
    return typed_classes(config["classes"], config.get("class_type"))


def _made(options: Options) -> Any:
    reference = str(options["estimator"])
    make = resolve(reference)
    try:
        inspect.signature(make).bind(**options["model_options"])
    except TypeError as error:
        raise InputError(
            f'The estimator "{reference}" cannot be made from its model_options: {error}.'
        ) from error
    estimator = make(**options["model_options"])
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(
            f'"{reference}" gave a {type(estimator).__name__}, which is no scikit-learn estimator.'
        )
    classifies = options["problem"] == "classification"
    if hasattr(estimator, "__sklearn_tags__") and (is_regressor if classifies else is_classifier)(estimator):
        raise InputError(
            f'"{reference}" is a {"regressor" if classifies else "classifier"}, but options.problem is '
            f"{options['problem']}."
        )
    if classifies and not hasattr(estimator, "predict_proba"):
        raise InputError(
            f'"{reference}" gives no probabilities, which the figures need. Name a function that wraps it in '
            "sklearn.calibration.CalibratedClassifierCV."
        )
    return estimator


def _set_all(estimator: Any, name: str, value: Callable[[], int]) -> None:
    """That parameter of the estimator, and of each one within it."""
    keys = sorted(key for key in estimator.get_params() if key.rpartition("__")[2] == name)
    estimator.set_params(**{key: value() for key in keys})


def _weights_keyword(estimator: Any) -> str:
    """In a pipeline, the weights are for the last step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weights_keyword(last)}"
    inner = [part for part in estimator.get_params().values() if hasattr(part, "predict")]
    passes_them_on = inner and "params" in inspect.signature(estimator.fit).parameters
    for part in inner if passes_them_on else (estimator, *inner):
        if not has_fit_parameter(part, "sample_weight"):
            remedy = " Make the pipeline the outermost estimator." if isinstance(part, Pipeline) else ""
            raise InputError(
                f"The study has a sample_weight, which {type(part).__name__} cannot take.{remedy}"
            )
    return "sample_weight"


def _levels(rows: Block, config: Config) -> dict[str, list[str]]:
    """The categories of each column of words. One whose cells hardly repeat is text, declared or not."""
    wordy = (name for name in config.get("categories", ()) if name not in config.get("texts", ()))
    levels = {name: sorted(set(column(rows, name)) - {""}) for name in wordy}
    return {name: own for name, own in levels.items() if len(own) <= max(len(rows) / 2, _FEW_LEVELS)}


def _inputs(rows: Block, config: Config, ranges: Ranges) -> Array | pd.DataFrame:
    encoding = encoding_of(config)
    if not config["raw_columns"]:
        table = encoding.table(rows)
        return encoding.matrix(table, ranges.standardised(table[:, : len(encoding.numeric)]))
    frame = pd.DataFrame(raw_columns(rows, config))
    for name in config.get("files", ()):
        frame[name] = frame[name].astype(str)
    for name, levels in config["levels"].items():
        frame[name] = pd.Categorical.from_codes(look_up(column(rows, name), levels), levels)
    for name, wanted in config.get("column_types", {}).items():
        frame[name] = typed_feature(rows, name, wanted)
    return frame


def _respond(estimator: Any, inputs: Array | pd.DataFrame, config: Config) -> Array:
    if "classes" not in config:
        return np.asarray(estimator.predict(inputs), dtype=np.float64).reshape(len(inputs))
    place = np.unique(_labels(config), return_inverse=True)[1]  # an estimator sorts its labels
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(estimator.predict_proba(inputs), dtype=np.float64)[:, place])
