"""What a table's figures say where a fold lacks a class, or a held value is far from all others."""

import numpy as np
import pyarrow as pa
import pytest
from msgspec import convert
from sklearn.metrics import average_precision_score

from foldseal.format.summary import Figure, Summary
from foldseal.statistics import notation
from foldseal.studies.table.classified import classified
from foldseal.studies.table.predictor import Predictor
from tests.bundle.forgery import edit_table, rebind_all
from tests.bundle.test_tampering import refused, writable_copy
from tests.project import TABLE, Project


def classification(folder, classes, groups, split, **more):
    options = {"problem": "classification", "target": "y", "features": ["x"], "hidden": [], "epochs": 2}
    compare = {"draws": 200, "contrasts": [{"arm": "main", "against": "constant", "metric": "auc"}]}
    project = Project.create(folder, TABLE | {"split": split, "options": options, "compare": compare} | more)
    noise = np.random.default_rng(0).normal(size=len(classes))
    lines = [f"{group},{x:.4f},{y}" for group, x, y in zip(groups, noise, classes, strict=True)]
    (folder / "firms.csv").write_text("\n".join(["firm,x,y", *lines]))
    return project


def test_folds_of_one_class_give_no_auc_and_no_verdict(tmp_path):
    summary = classification(tmp_path, "aabb", range(4), {"by": "row", "folds": 4}).quickly().summary
    auc, (contrast,) = summary["baselines"]["constant"]["auc"], summary["contrasts"]
    assert (auc["value"], auc["unscored"], contrast["verdict"]) == (None, 4, "no demonstrated difference")
    constant = {metric: found["value"] for metric, found in summary["baselines"]["constant"].items()}
    assert (constant["accuracy"], constant["balanced_accuracy"], constant["mcc"]) == (0.5, 0.5, 0)
    note = "No figure for auc, average_precision: no fold has two classes to rank"
    assert note in notation.footnotes(convert(summary, Summary))
    assert note in (tmp_path / "results/tiny/report.html").read_text()


def test_a_class_that_training_never_saw_is_counted_beside_each_figure(tmp_path):
    split = {"by": "firm", "folds": 2, "stratify": "y"}
    project = classification(tmp_path, "abab" * 5 + "ccab", np.arange(24) // 4, split).quickly()
    figures = project.summary["arms"]["main"]
    assert notation.figure(convert(figures["log_loss"], Figure)).endswith("(unseen class: 2)")
    assert project.summary["contrasts"][0]["flagged"] == {"unseen_class": 2}
    assert "Unseen class: the item" in (project.results / "report.html").read_text()
    assert project.summary["baselines"]["constant"]["auc"]["value"] == pytest.approx(0.5)

    forged = writable_copy(project.bundle, tmp_path / "forged")
    edit_table(
        writable_copy(project.items, tmp_path / "items") / "dataset/folds.parquet",
        lambda table: table.set_column(1, "fold", pa.array([2] * 6)),
    )
    refused(forged, rebind_all(forged), "folds.parquet", "is not the split")


def test_a_view_of_one_class_is_refused_at_the_split(tmp_path):
    project = classification(tmp_path, "abaaaaaa", np.arange(8) // 2, {"by": "firm", "folds": 2})
    with pytest.raises(RuntimeError, match=r"only the class \"a\".*split\.stratify"):
        project.quickly()
    assert not (project.results / "views").exists()


def test_an_unknown_positive_class_is_refused_at_admission(tmp_path):
    project = classification(
        tmp_path, ["case", "control"] * 4, range(8), {"by": "row"}, evaluate={"positive": "cas"}
    )
    with pytest.raises(RuntimeError, match='Did you mean "case"'):
        project.quickly()


@pytest.mark.parametrize(("positive", "column"), [(None, 1), (0, 0), ("1.0", 1)])
def test_average_precision_is_of_the_positive_class(positive, column):
    rng = np.random.default_rng(0)
    truth, logs = rng.integers(2, size=30), np.log(rng.dirichlet([1, 1], 30))
    scores = classified(logs, truth, truth.astype(str).astype(object), Predictor(None, ["0", "1"]), positive)[
        "scores"
    ]
    expected = average_precision_score(truth == column, logs[:, column])
    assert scores["average_precision"].mean() == pytest.approx(expected)


def test_a_value_far_outside_training_is_counted_beside_each_figure_of_a_model(tmp_path):
    project = Project.create(tmp_path, TABLE)
    with (tmp_path / "firms.csv").open("a") as file:
        file.write("f0,999999,1.5,6.5,x\n")
    summary = project.quickly().summary
    assert notation.figure(convert(summary["arms"]["main"]["rmse"], Figure)).endswith("(out of range: 1)")
    assert "flagged" not in summary["baselines"]["constant"]["rmse"]
    assert notation.footnotes(convert(summary, Summary))[0].startswith("Out of range: a feature")
