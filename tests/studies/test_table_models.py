"""The table's built-in models, against NumPy, SciPy and scikit-learn."""

import json
import os
import signal

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

from foldseal.data.dataset import Block
from foldseal.data.masks import keep
from foldseal.data.validation import validation_units
from foldseal.errors import PausedError
from foldseal.studies.table import curvature, losses
from foldseal.studies.table.learner import learner
from foldseal.studies.table.model import load
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.loop import Phase, fit
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import map_tensors, write_state
from foldseal.training.warm_start import start_from
from tests.project import TABLE, Project
from tests.studies.table_fits import admitted, fitted

LINEAR = {"hidden": []}
CLASSES = {"problem": "classification"}
MODELS = {"linear": LINEAR, "mlp": {"epochs": 5}, "own": {"model": "torch.nn:Linear", "epochs": 5}}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def declare(tmp_path):
    """(rows, options) -> the study that predicts `y` from all but `unit`, and its data set."""

    def study_of(rows, options, **sections):
        features = [name for name in rows if name not in ("y", "unit")]
        by = "unit" if "unit" in rows else "row"
        return admitted(tmp_path, rows, {"target": "y", "features": features} | options, by, **sections)

    return study_of


@pytest.fixture
def own_loss(monkeypatch):
    def named(function):
        monkeypatch.setattr(losses, "of_the_test", function, raising=False)
        return {"loss": f"{losses.__name__}:of_the_test"}

    return named


def columns(numbers):
    return {f"x{index}": values for index, values in enumerate(numbers.T)}


def stops(history):
    return [phase["stop"] for phase in history["phases"]]


def test_the_linear_model_is_least_squares_on_collinear_features(declare, rng):
    a, b, hair = rng.normal(size=(3, 80))
    x = np.column_stack([1e9 + a, b, 2 * b, a + 1e-4 * hair])
    y = a + b + hair + rng.normal(0, 0.1, 80)
    result = fitted(*declare(columns(x) | {"y": y}, LINEAR | {"epochs": 1}))
    design = np.column_stack([x[:, 0] - 1e9, b, x[:, 3], np.ones(80)])
    assert result.model.predict(columns(x)) == pytest.approx(design @ np.linalg.lstsq(design, y)[0], abs=1e-3)
    assert (stops(result.history), result.history["validation_units"]) == (["converged"], [])


def test_with_more_features_than_rows_it_has_the_smallest_weights(declare, rng):
    x, new, y = rng.normal(size=(12, 30)), rng.normal(0, 0.5, size=(5, 30)), rng.normal(size=12)
    theirs = LinearRegression().fit(scale(x), y).predict((new - x.mean(axis=0)) / x.std(axis=0))
    model = fitted(*declare(columns(x) | {"y": y}, LINEAR)).model
    assert model.predict(columns(new)) == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("most_coupled", [1500, 5, 0])
@pytest.mark.parametrize("classes", [2, 12])
def test_it_is_logistic_regression_on_separable_classes(declare, rng, monkeypatch, classes, most_coupled):
    monkeypatch.setattr(curvature, "_MOST_COUPLED", most_coupled)
    x, soil = rng.normal(size=(240, 3)), rng.integers(6, size=240)
    y = np.array(list("abcdefghijkl"))[x[:, 0].argsort().argsort() * classes // 240]
    rows = columns(x) | {"soil": np.array(list("uvwxyz"))[soil]}
    result = fitted(*declare(rows | {"y": y}, LINEAR | CLASSES))
    design = np.column_stack([scale(x), np.eye(6)[soil]])
    theirs = LogisticRegression(tol=1e-10, max_iter=10_000).fit(design, y).predict_proba(design)
    assert result.model.predict_proba(rows) == pytest.approx(theirs, abs=5e-3)
    assert stops(result.history) == ["converged"]


def test_it_takes_a_users_loss_that_has_float32_weights(declare, own_loss, rng):
    x = rng.normal(size=(100, 2))
    y = (x[:, 0] + rng.normal(size=100) > 1).astype(int)
    weights = torch.tensor([1.0, 4.0])
    loss = own_loss(torch.nn.CrossEntropyLoss(weights, reduction="none"))
    result = fitted(*declare(columns(x) | {"y": y}, LINEAR | CLASSES | loss))
    theirs = LogisticRegression(class_weight={0: 1, 1: 4}).fit(scale(x), y).predict_proba(scale(x))
    assert result.model.predict_proba(columns(x)) == pytest.approx(theirs, abs=5e-3)
    assert stops(result.history) == ["converged"]


@pytest.mark.parametrize("factor", [1, 1e6])
def test_it_minimises_a_loss_with_a_kink(declare, own_loss, rng, factor):
    x = rng.normal(size=(60, 2))
    y = x[:, 0] + rng.lognormal(size=60)
    loss = own_loss(lambda output, target: factor * (output - target).abs())
    result = fitted(*declare(columns(x) | {"y": y}, LINEAR | loss))
    dual = linprog(-y, A_eq=np.vstack([x.T, np.ones(60)]), b_eq=np.zeros(3), bounds=(-1, 1))
    assert np.abs(result.model.predict(columns(x)) - y).sum() == pytest.approx(-dual.fun, rel=5e-3)
    assert stops(result.history) != ["cap"]


def test_hundreds_of_categories_get_an_input_but_not_hundreds_of_names(declare, rng):
    rows = {"town": [f"t{row // 2}" for row in range(300)], "name": [f"n{row}" for row in range(300)]}
    study = declare(rows | {"y": rng.normal(size=300)}, LINEAR, source={"categorical": list(rows)})
    assert {name: len(words) for name, words in fitted(*study).model.categories.items()} == {
        "town": 150,
        "name": 100,
    }


def test_the_mlp_learns_a_curve_and_stops_on_its_validation_units(declare, rng):
    x, new = rng.uniform(-2, 2, size=(2, 200, 2))
    result = fitted(*declare(columns(x) | {"y": np.sin(2 * x).sum(axis=1) + rng.normal(0, 0.3, 200)}, {}))
    assert np.mean((result.model.predict(columns(new)) - np.sin(2 * new).sum(axis=1)) ** 2) < 0.05
    assert (stops(result.history), len(result.history["validation_units"])) == (["plateau"], 20)
    assert len(result.history["epochs"]) == result.history["selected_epoch"] + 10


def test_the_validation_loss_is_that_of_the_saved_model(declare, rng):
    x = rng.normal(size=(60, 2))
    y = x[:, 0] ** 2
    result = fitted(*declare(columns(x) | {"y": y}, {"epochs": 8}))
    aside = np.isin(np.arange(60), list(map(int, result.history["validation_units"])))
    errors = (result.model.predict(columns(x[aside])) - y[aside]) / y[~aside].std()
    selected = result.history["epochs"][result.history["selected_epoch"] - 1]
    assert selected["validation_loss"] == pytest.approx(np.mean(errors**2), rel=1e-4)


def test_the_mlp_loses_little_to_least_squares_on_a_difference_of_near_twins(declare, rng):
    revenue = rng.normal(1000, 200, 400)
    x = np.column_stack([revenue, revenue - rng.normal(100, 10, 400)])
    y = x[:, 0] - x[:, 1] + rng.normal(size=400)
    model = fitted(*declare(columns(x[:150]) | {"y": y[:150]}, {})).model
    theirs = LinearRegression().fit(x[:150], y[:150]).predict(x[150:])
    assert np.mean((model.predict(columns(x[150:])) - y[150:]) ** 2) < 1.15 * np.mean((theirs - y[150:]) ** 2)


def test_nor_does_it_start_from_least_squares_where_that_is_wild(declare, rng):
    x = rng.normal(size=(300, 52))
    y = x[:, 0] + rng.normal(size=300)
    model = fitted(*declare(columns(x[:60]) | {"y": y[:60]}, {"epochs": 3})).model
    assert np.mean((model.predict(columns(x[60:])) - y[60:]) ** 2) < 1.5 * y.var()


@pytest.mark.parametrize(
    ("options", "select", "share"),
    [
        ({}, "best_validation", 0.1),
        (LINEAR | {"model": "torch.nn:Linear"}, "best_validation", 0.1),
        ({"validation": 0.3}, "best_validation", 0.3),
        ({"select": "last"}, "last", 0),
        ({"validation": 0}, "last", 0),
        (LINEAR, "last", 0),
        (LINEAR | {"select": "best_validation"}, "best_validation", 0.1),
    ],
)
def test_only_a_network_sets_units_aside_unasked(declare, options, select, share):
    resolved = declare({"a": [1, 2], "y": [3, 5]}, options)[0].arms["main"]
    assert (resolved["select"], resolved["validation"]) == (select, share)


def test_declared_validation_units_are_the_ones_stopped_on(declare, rng):
    rows = {"unit": list("abcd") * 5, "x": rng.normal(size=20), "y": rng.normal(size=20)}
    split = {"by": "unit", "test": ["a"], "validation": ["c"]}
    study, dataset = declare(rows, {"epochs": 2}, split=split)
    history = fitted(study, keep(dataset, set("bcd"))).history
    assert (history["select"], history["validation_units"]) == ("best_validation", ["c"])


@each_model
@pytest.mark.parametrize("labelled", ["a", "b"])
@pytest.mark.parametrize("view", ["both", "labelled"])
def test_one_unit_with_a_target_is_enough(declare, rng, model, labelled, view):
    unit, x = np.array(list("ab") * 10), rng.normal(size=20)
    rows = {"unit": unit, "x": x, "y": np.where(unit == labelled, 50 + x, np.nan)}
    study, dataset = declare(rows, model | {"select": "best_validation"})
    result = fitted(study, dataset if view == "both" else keep(dataset, {labelled}))
    assert result.history["validation_units"] == []
    assert result.history["selected_epoch"] == len(result.history["epochs"])
    assert result.model.predict({"x": [0]}) == pytest.approx([50], abs=2)


@each_model
def test_a_class_that_only_validation_units_have_is_one_of_the_models(declare, rng, model):
    unit = np.repeat(list("abcde"), 6)
    y = np.array(["no", "yes"] * 15)
    y[np.argmax(unit == validation_units(list("abcde"), 0.1)[0])] = "odd"
    options = model | CLASSES | {"select": "best_validation"}
    result = fitted(*declare({"unit": unit, "x": rng.normal(size=30), "y": y}, options))
    assert (result.model.classes, len(result.history["validation_units"])) == (["no", "odd", "yes"], 1)
    assert 1e-4 < result.model.predict_proba({"x": [0]})[0, 1] < 0.5


@each_model
def test_what_was_constant_in_training_has_no_effect(declare, rng, model):
    x = rng.normal(size=31)
    constants = {"subsidy": 0.1, "soil": "loam", "unmeasured": np.nan}
    rows = {name: [value] * 30 for name, value in constants.items()}
    odd = {"subsidy": 25_000, "soil": "clay", "unmeasured": 7}
    rows = {name: [*values, odd[name]] for name, values in rows.items()}
    study, dataset = declare(rows | {"x": x, "y": 3 * x}, model)
    predictor = fitted(study, keep(dataset, set(map(str, range(30))))).model
    with pytest.warns(UserWarning, match="1 row.* position 1,"):
        usual, other = predictor.predict({name: [constants[name], odd[name]] for name in odd} | {"x": [1, 1]})
    assert usual == pytest.approx(other, abs=1e-6)
    assert np.flatnonzero(predictor.outlying(dataset["rows"])).tolist() == [30]


@each_model
def test_a_table_of_nothing_but_constants_is_fitted(declare, rng, model):
    y = rng.normal(5, 0.1, size=20)
    predictor = fitted(*declare({"soil": ["loam"] * 20, "y": y}, model)).model
    assert predictor.predict({"soil": ["clay"]}) == pytest.approx([5], abs=0.1)


@each_model
def test_a_far_value_is_flagged_and_only_the_linear_model_follows_it(declare, model):
    x = np.linspace(-1, 1, 50)
    predictor = fitted(*declare({"x": x, "y": 3 * x}, model)).model
    rows = Block(np.zeros(6, dtype=np.int64), {"x": np.array([-1.5, 1.5, np.nan, -5, 5, 1e100])})
    assert predictor.outlying(rows).tolist() == [False] * 3 + [True] * 3
    far, furthest = predictor.respond(rows)[-2:]
    assert furthest == pytest.approx(3e100 if model is LINEAR else far)


def test_the_limits_do_not_give_the_furthest_row_away(declare):
    x = np.linspace(-1, 1, 50)
    reaches = [
        fitted(*declare({"x": [*x, top], "y": [*x, 0]}, LINEAR)).snapshot.weights["inputs.reach"].tolist()
        for top in (1.7, 1.9)
    ]
    assert reaches == [[8], [8]]


@pytest.mark.parametrize("model", [LINEAR, {}], ids=["linear", "mlp"])
def test_a_paused_fit_resumes_to_the_same_bytes(declare, rng, tmp_path, model):
    x = rng.normal(size=(60, 3))
    rows = columns(x) | {"soil": rng.choice(list("uvw"), 60), "y": x.argmax(axis=1)}
    study, dataset = declare(rows, model | CLASSES)

    def attempt(name, pause_at=None):
        def pause(_, history):
            if len(history.epochs) == pause_at:
                os.kill(os.getpid(), signal.SIGTERM)

        torch.manual_seed(0)
        fitting = learner(dataset, None, study.arms["main"]).learner
        if model is LINEAR:
            fitting.steps = 3
        fit(fitting, Phase(4, [pause]), checkpoints=Checkpoints(tmp_path / name))
        write_state(tmp_path / "end", fitting.state())
        return (tmp_path / "end").read_bytes()

    with pytest.raises(PausedError):
        attempt("paused", pause_at=2)
    assert attempt("paused") == attempt("whole")


@pytest.mark.parametrize("model", [LINEAR, {"model": "torch.nn:Linear", "learning_rate": 0.3}])
def test_a_warm_start_learns_in_its_donors_units(declare, rng, model):
    x = rng.normal(size=40)
    donor = fitted(*declare({"x": x, "y": x}, model)).snapshot
    study, dataset = declare({"x": x + 1, "y": 2 * x + 3}, model | {"weight_decay": 0})
    training = learner(dataset, None, study.arms["main"])
    start_from(donor, training)
    fit(training.learner, *training.phases)
    weights = map_tensors(training.learner.state()["model"], np.asarray)
    predictor = load(Snapshot(weights, training.config, {}), torch.nn.Linear if "model" in model else None)
    assert predictor.predict({"x": [0, 1]}) == pytest.approx([1, 3], abs=0.05)


def test_arms_of_both_sorts_share_gates_hooks_extensions_and_snapshots(tmp_path):
    options = {
        "hooks": [{"use": "foldseal.training.hooks:Cosine", "with": {"rate": 0.01, "epochs": 5}}],
        "extend": [{"epochs": 2, "learning_rate": 0.001}],
        "snapshot_every": 4,
        "select": None,
    }
    study = TABLE | {
        "split": {"by": "firm", "test": ["f0", "f1"]},
        "options": TABLE["options"] | options,
        "arms": {"linear": LINEAR, "mlp": {}},
        "gates": [{"name": "overfit", "items": 8, "options": {"epochs": 40}, "fall": 0.5}],
    }
    project = Project.create(tmp_path, study).quickly()
    histories = {
        arm: json.loads((project.results / f"fits/{arm}/fold-0/seed-0/history.json").read_text())
        for arm in study["arms"]
    }
    assert {arm: stops(history) for arm, history in histories.items()} == {
        "linear": ["converged"],
        "mlp": ["cap", "cap"],
    }
    curve = project.summary["groups"]["arms"]["linear"]["rmse_by_epoch"]
    assert [point["value"] for point in curve] == [project.summary["arms"]["linear"]["rmse"]["value"]] * 2
