import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from foldseal.errors import InputError
from foldseal.format.totals import Unchecked
from foldseal.verify.verifier import verify
from tests.project import Project
from tests.studies.table_fits import admitted, fitted


def survey(classes=False, rows=400):
    """The heavy rows follow another line than the light ones."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.normal(size=rows), "w": rng.choice([0, 1, 20.5], rows, p=[0.05, 0.65, 0.3])}
    )
    table["y"] = np.where(table.w > 1, 2, -1) * table.x + rng.normal(size=rows)
    return table.assign(y=np.where(table.y > 0.5, "yes", "no")) if classes else table


def test_a_weighted_regression_is_that_of_scikit_learn(tmp_path):
    arms = {"linear": {}, "peer": {"estimator": "sklearn.linear_model:LinearRegression"}}
    project = Project.of_table(
        tmp_path, table := survey(), options={"sample_weight": "w"}, arms=arms
    ).quickly()
    for arm, own in project.table("predictions").groupby("arm"):
        table["prediction"] = own.set_index("item").prediction
        for _, held in own.groupby("fold"):
            rest = table.drop(held.item)
            peer = LinearRegression().fit(rest[["x"]], rest.y, rest.w)
            np.testing.assert_allclose(held.prediction, peer.predict(table[["x"]].loc[held.item]), atol=1e-4)
        peers = {
            "rmse": metrics.root_mean_squared_error,
            "mae": metrics.mean_absolute_error,
            "r2": metrics.r2_score,
        }
        for name, peer in peers.items():
            figure = project.summary["arms"][arm][name]
            assert figure["value"] == pytest.approx(peer(table.y, table.prediction, sample_weight=table.w))
            assert figure["unscored"] == sum(table.w == 0)
    assert "with sample weights" in (project.bundle / "data/report.html").read_text()
    assert verify(project.bundle, project.digest, project.items).unchecked == Unchecked()


def test_weighted_figures_of_classes_are_those_of_scikit_learn(tmp_path):
    options = {"problem": "classification", "sample_weight": "w"}
    project = Project.of_table(tmp_path, table := survey(classes=True), options=options).quickly()
    found = project.table("probabilities").query("`class` == 'yes'").set_index("item")
    table = table.assign(y=table.y == "yes", p=found.probability, fold=found.fold).query("w > 0")
    pooled = {"log_loss": metrics.log_loss, "brier": metrics.brier_score_loss}
    expected = {name: peer(table.y, table.p, sample_weight=table.w) for name, peer in pooled.items()}
    guessed = {"accuracy": metrics.accuracy_score, "balanced_accuracy": metrics.balanced_accuracy_score}
    guessed |= {"mcc": metrics.matthews_corrcoef}
    expected |= {name: peer(table.y, table.p > 0.5, sample_weight=table.w) for name, peer in guessed.items()}
    expected["f1"] = metrics.f1_score(table.y, table.p > 0.5, sample_weight=table.w, average="macro")
    for name, peer in {
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
    }.items():
        by_fold = [(peer(own.y, own.p, sample_weight=own.w), own.w.sum()) for _, own in table.groupby("fold")]
        expected[name] = np.average([figure for figure, _ in by_fold], weights=[size for _, size in by_fold])
    assert {name: own["value"] for name, own in project.summary["arms"]["main"].items()} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("arm", [{"hidden": [8]}, {"hidden": [], "loss": "by_row:squared"}])
def test_a_fit_follows_the_heavy_rows(tmp_path, monkeypatch, arm):
    (tmp_path / "by_row.py").write_text("def squared(output, target):\n    return (output - target) ** 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    options = {"target": "y", "features": "all", "sample_weight": "w", "epochs": 10} | arm
    model = fitted(*admitted(tmp_path, survey(), options)).model
    assert np.diff(model.predict({"x": [-1, 1]}))[0] / 2 == pytest.approx(1.7, abs=0.3)


def test_a_wrapper_that_would_drop_the_weights_is_refused(tmp_path):
    options = {"problem": "classification", "sample_weight": "w", "estimator": "wrapped:make"}
    project = Project.of_table(tmp_path, survey(classes=True), options=options)
    (tmp_path / "wrapped.py").write_text(
        "from sklearn import calibration, pipeline, svm\n\ndef make():\n"
        "    return calibration.CalibratedClassifierCV(pipeline.make_pipeline(svm.LinearSVC()))\n"
    )
    with pytest.raises(RuntimeError, match="Make the pipeline the outermost"):
        project.quickly()


@pytest.mark.parametrize("weight", [-1, None])
def test_a_weight_must_be_there_and_not_negative(tmp_path, weight):
    table = survey()
    table.loc[3, "w"] = weight
    with pytest.raises(InputError, match='column "w" is empty or negative'):
        admitted(tmp_path, table, {"target": "y", "features": "all", "sample_weight": "w"})
