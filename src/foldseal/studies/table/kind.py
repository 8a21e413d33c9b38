"""The declaration of the `table` kind."""

from dataclasses import replace

from foldseal.errors import InputError
from foldseal.studies.table.arms import completed, described
from foldseal.studies.table.settings import Evaluate, Options, Task
from foldseal.study import schema
from foldseal.study.kind import Binning, Estimate, Evaluator, Kind, Table

_HERE = "foldseal.studies.table"

_FLAGS = {
    "out_of_range": "a feature of the row lies far outside the range that its model trained on, so its "
    "prediction may be poor"
}

_NAMES = {"items": {"type": "string"}, "uniqueItems": True}
_COLUMNS = {"type": "array", "items": {"type": "string"}, "default": []}
_COLUMN_TYPES = ["boolean", "datetime", "duration", "float", "integer", "text"]

_FEATURES = _NAMES | {
    "type": ["array", "string", "object"],
    "description": "Write a list of columns, all, or {except: [columns]}.",
    "minItems": 1,
    "pattern": "^all$",
    "properties": {"except": _NAMES | {"type": "array"}},
    "required": ["except"],
    "additionalProperties": False,
}

_PREDICTIONS = Table("predictions", private=True)

_TABLES = {
    "regression": (
        Table("scores", reveals="each held row's target and prediction", flags=_FLAGS),
        _PREDICTIONS,
    ),
    "classification": (
        Table(
            "scores",
            reveals="each held row's class, the class predicted for it, and the odds given to those",
            flags=_FLAGS,
        ),
        _PREDICTIONS,
        Table("probabilities", keys=("class",), private=True),
    ),
}

_NOT_NEGATIVE = (0, None)
_CLASS = ("target",)
_CONFUSION = ("target", "predicted")

_ESTIMATES = {
    "regression": (
        Estimate("rmse", "squared_error", "root-mean/2", label="root mean squared error", better="lower"),
        Estimate("mae", "absolute_error", label="mean absolute error", better="lower", bounds=_NOT_NEGATIVE),
        Estimate("r2", "squared_error", "explained/2", given=("target",), label="R²", better="higher"),
    ),
    "classification": (
        Estimate(
            "log_loss", "log_loss", label="cross-entropy, in nats", better="lower", bounds=_NOT_NEGATIVE
        ),
        Estimate("accuracy", "correct", better="higher"),
        Estimate("balanced_accuracy", "correct", "class-mean/2", given=_CLASS, better="higher"),
        Estimate("f1", "correct", "macro-f1/2", given=_CONFUSION, better="higher"),
        Estimate("auc", "auc", "ranking/1", given=_CLASS, label="area under the ROC curve", better="higher"),
        Estimate(
            "average_precision",
            "average_precision",
            "optimistic-ranking/1",
            given=("target", "precision_optimism"),
            label="of evaluate.positive, or else of the later of two classes, or the mean over more",
            better="higher",
        ),
        Estimate("brier", "brier", label="squared error of the probabilities", better="lower", bounds=(0, 2)),
        Estimate("mcc", "correct", "matthews/1", given=_CONFUSION, better="higher"),
    ),
}

_BINNINGS = {
    "regression": (Binning("residuals", "residuals/1", "predicted", ("target",), figure="rmse"),),
    "classification": (
        Binning("ranking", "ranking/1", "rivals_above", _CLASS),
        Binning("calibration", "calibration/1", "stated_probability", ("target", "probability_of")),
        Binning("confusion", "confusion/1", "correct", _CONFUSION, figure="accuracy"),
    ),
}

_IN_SUBGROUPS = {
    "regression": (),
    "classification": (Estimate("auc", "binary_log_odds", "auc/2", given=_CLASS, better="higher"),),
}


def _for_task(task: Task, evaluate: Evaluate) -> Kind:
    """A metric of the user's own takes the place of a usual one with its name."""
    usual = [estimate for estimate in _ESTIMATES[task["problem"]] if estimate.name not in evaluate["metrics"]]
    taken = {"arm", "seed", "fold", "unit", "item", "epoch", "component", "repeat", "log_odds", *_FLAGS}
    weight = "sample_weight" if task["sample_weight"] else None
    taken.update(filter(None, [weight]))
    taken.update(name for estimate in usual for name in (estimate.column, *estimate.given))
    binnings = _BINNINGS[task["problem"]]
    in_subgroups = [own for own in _IN_SUBGROUPS[task["problem"]] if own.name not in evaluate["metrics"]]
    taken.update(name for binning in binnings for name in (binning.column, *binning.given))
    taken.update(estimate.column for estimate in in_subgroups)
    if clashes := sorted(taken.intersection(evaluate["metrics"])):
        raise InputError(f'evaluate.metrics has "{clashes[0]}", a name that is in use. Choose another.')
    own = (Estimate(name, name, label=function) for name, function in sorted(evaluate["metrics"].items()))
    scoring = Evaluator(
        "score", f"{_HERE}.scores:score", _TABLES[task["problem"]], settings=("metrics", "positive")
    )
    return replace(
        TABLE,
        evaluators=(scoring,),
        question=f'predicting "{task["target"]}"',
        estimates=tuple(replace(estimate, sample_weight=weight) for estimate in (*usual, *own)),
        in_subgroups=tuple(replace(estimate, sample_weight=weight) for estimate in in_subgroups),
        binnings=tuple(
            replace(
                binning,
                sample_weight=weight,
                figure=None if binning.figure in evaluate["metrics"] else binning.figure,
            )
            for binning in binnings
        ),
    )


def _for_arm(options: Options) -> Kind:
    """A bundle of format 1 to 3 has neither option."""
    if options.get("estimator"):
        learner, load = f"{_HERE}.estimator:learner", f"{_HERE}.estimator:load"
        return replace(TABLE, learner=learner, load=load, uses_torch=False, holds_items=True)
    if options.get("dataset"):
        return replace(TABLE, learner=f"{_HERE}.own_dataset:learner", load=f"{_HERE}.own_dataset:load")
    return TABLE


TABLE = Kind(
    read=f"{_HERE}.source:read",
    learner=f"{_HERE}.learner:learner",
    load=f"{_HERE}.model:load",
    evaluators=(),
    estimates=(),
    baselines={"constant": f"{_HERE}.scores:constant"},
    chance="constant",
    source={
        "path": {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 2, "maxItems": 2},
        "categorical": _COLUMNS,
        "text_columns": _COLUMNS,
        "file_columns": _COLUMNS,
        "spellings": {"enum": ["merge", "keep", None], "default": None},
        "dates": {"enum": ["day-first", "month-first", "year-first", None], "default": None},
        **schema.TABLE_FILE,
    },
    source_files=schema.SHEET_FOLDER,
    named_files="foldseal.data.named_files:named_files",
    options={
        "problem": {"enum": list(_TABLES), "default": "regression"},
        "target": {"type": "string"},
        "sample_weight": {"type": ["string", "null"], "default": None},
        "features": _FEATURES,
        "most_categories": schema.integer(1000, most=100_000),
        "model": schema.CODE,
        "model_options": {"type": "object", "default": {}},
        "loss": schema.CODE,
        "estimator": schema.CODE,
        "raw_columns": {"type": "boolean", "default": False},
        "column_types": {"type": "object", "additionalProperties": {"enum": _COLUMN_TYPES}, "default": {}},
        "dataset": schema.CODE,
        "fit": schema.CODE,
        "fit_options": {"type": "object", "default": {}},
        **schema.network(hidden=[32, 32], epochs=100, batch_size=32, learning_rate=2e-2),
        "batch_size": schema.integer(32) | {"type": ["integer", "null"], "default": None},
        "learning_rate": schema.number(0) | {"type": ["number", "null"], "default": None},
        "patience": schema.integer(10),
    },
    evaluate={
        "metrics": schema.NAMED_CODE,
        "positive": {"type": ["string", "integer", "boolean", "null"], "default": None},
    },
    task=("problem", "target", "sample_weight"),
    admitted=("problem", "target", "sample_weight", "features", "positive"),
    code=("model", "loss", "estimator", "dataset", "fit", "metrics"),
    loads=("model", "estimator", "dataset"),
    libraries=("estimator", "loss"),
    validation_share=0.1,
    for_options=completed,
    for_arm=_for_arm,
    describe=described,
    for_task=_for_task,
)
