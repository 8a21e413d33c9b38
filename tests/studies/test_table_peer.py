"""Whole studies on the real data sets that scikit-learn ships, against its figures on the same folds."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn import datasets, metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import foldseal
from foldseal.errors import InputError, IntegrityError
from tests.project import Project


def study(folder, data, split, classes=None, **options):
    columns = dict(zip(data.feature_names, data.data.T, strict=True))
    columns["y"] = data.target if classes is None else np.array(classes)[data.target]
    declared = {
        "name": "tiny",
        "kind": "table",
        "source": {"path": "data.tsv"},
        "split": {"by": "row", "folds": 3} | split,
        "options": {"target": "y", "features": list(map(str, data.feature_names)), "hidden": []} | options,
        "compare": {"draws": 200},
    }
    project = Project.create(folder, declared)
    columns["given"] = np.arange(len(data.target)) % 3 + 1
    pyarrow.csv.write_csv(pa.table(columns), folder / "data.tsv", pyarrow.csv.WriteOptions(delimiter="\t"))
    return project, columns


def in_source_order(project, table):
    rows = pq.read_table(project.results / f"{table}.parquet").sort_by("item")
    return {name: rows[name].to_numpy() for name in rows.column_names}


def values(project, group, name):
    return {
        metric: figure["value"]
        for metric, figure in project.summary[group][name].items()
        if figure["value"] is not None
    }


def test_regression_on_diabetes_with_a_fold_column_and_a_final_fit(tmp_path):
    data = datasets.load_diabetes(scaled=False)
    exact = {"epochs": 600, "batch_size": 500, "learning_rate": 0.1, "weight_decay": 0}
    project, columns = study(tmp_path, data, {"column": "given"}, **exact)
    project.change(final=True)
    project.quickly()
    rows = in_source_order(project, "predictions")
    assert rows["fold"].tolist() == (columns["given"] - 1).tolist()

    for group, name, model in [
        ("arms", "main", LinearRegression()),
        ("baselines", "constant", DummyRegressor()),
    ]:
        theirs = cross_val_predict(model, data.data, data.target, cv=PredefinedSplit(rows["fold"]))
        scorers = {
            "rmse": metrics.root_mean_squared_error,
            "mae": metrics.mean_absolute_error,
            "r2": metrics.r2_score,
        }
        expected = {metric: scorer(data.target, theirs) for metric, scorer in scorers.items()}
        assert values(project, group, name) == pytest.approx(expected, rel=1e-4)

    final = foldseal.load(project.bundle, sha256=project.digest)
    assert final.predict(columns) == pytest.approx(
        LinearRegression().fit(data.data, data.target).predict(data.data), rel=2e-3
    )
    held = foldseal.load(project.bundle, sha256=project.digest, fold=1).predict(tmp_path / "data.tsv")
    assert held[rows["fold"] == 1] == pytest.approx(rows["prediction"][rows["fold"] == 1], rel=1e-6)

    for wrong, message in [
        ({name: column for name, column in columns.items() if name != "bmi"}, 'no column "bmi"'),
        (columns | {"bmi": ["tall"] * len(held)}, 'holds "tall"'),
        (data.data, 'must come as columns of one length and type, named "age"'),
    ]:
        with pytest.raises(InputError, match=message):
            final.predict(wrong)
    with pytest.raises(InputError, match="Give a fold from 0 to 2"):
        foldseal.load(project.bundle, sha256=project.digest, fold=3)
    with pytest.raises(IntegrityError):
        foldseal.load(project.bundle, sha256="0" * 64, fold=0)


@pytest.mark.parametrize(
    "data", [datasets.load_breast_cancer(), datasets.load_wine()], ids=["cancer", "wine"]
)
def test_stratified_classification(tmp_path, data):
    classes = list(map(str, data.target_names))
    project, columns = study(tmp_path, data, {"stratify": "y"}, classes, problem="classification", epochs=1)
    project.quickly()
    fold, y = in_source_order(project, "scores")["fold"], columns["y"]
    for name in classes:
        assert np.ptp(np.bincount(fold[y == name])) <= 1

    def expected(probabilities):
        predicted = np.array(sorted(classes))[probabilities.argmax(axis=1)]
        scores = probabilities[:, 1] if len(classes) == 2 else probabilities
        truth = np.searchsorted(sorted(classes), y)

        def within_folds(metric, **options):
            found = [metric(truth[fold == own], scores[fold == own], **options) for own in range(3)]
            return np.average(found, weights=np.bincount(fold))

        return {
            "log_loss": metrics.log_loss(y, probabilities),
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "f1": metrics.f1_score(y, predicted, average="macro"),
            "auc": within_folds(metrics.roc_auc_score, multi_class="ovr"),
            "average_precision": within_folds(metrics.average_precision_score),
            "brier": metrics.brier_score_loss(truth, scores),
            "mcc": metrics.matthews_corrcoef(y, predicted),
        }

    ours = in_source_order(project, "probabilities")["probability"].reshape(len(y), -1)
    assert values(project, "arms", "main") == pytest.approx(expected(ours), rel=1e-6)
    prior = cross_val_predict(
        DummyClassifier(), data.data, y, cv=PredefinedSplit(fold), method="predict_proba"
    )
    assert values(project, "baselines", "constant") == pytest.approx(expected(prior), rel=1e-9)

    model = foldseal.load(project.bundle, sha256=project.digest, fold=0)
    assert model.classes == sorted(classes)
    assert model.predict_proba(columns)[fold == 0] == pytest.approx(ours[fold == 0], abs=1e-6)
    assert not list(project.bundle.rglob("probabilities.parquet"))
    assert json.loads((project.bundle / "data/study.json").read_text())["split"]["stratify"] == "y"
