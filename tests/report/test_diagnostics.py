"""The bins, their curves and the subgroups, against scikit-learn on the run's own predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from msgspec import convert
from sklearn import metrics

import foldseal
from foldseal.errors import IntegrityError
from foldseal.format.summary import Bin
from foldseal.report.diagnostics import precision_curve, roc_curve
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, rebind_all
from tests.bundle.test_tampering import writable_copy
from tests.project import Project
from tests.report.test_page import pictures

RIDGE = {"estimator": "sklearn.linear_model:Ridge"}
LOGISTIC = {"estimator": "sklearn.linear_model:LogisticRegression"}


def rows(count=900):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(count, 2)), columns=["a", "b"])
    table["sex"] = rng.integers(2, size=count)
    table["site"] = np.repeat(["north", "south", "small", "tiny"], [count - 430, 400, 26, 4])
    return table.assign(y=table.a + rng.normal(size=count) * (1 + table.sex))


def classes(*edges):
    table = rows()
    return table.assign(y=np.array(["low", "middle", "top"])[np.digitize(table.y, edges)])


def run(once, name, table, problem, **sections):
    sections["options"] = {"problem": problem, "features": {"except": ["site"]}} | sections.get("options", {})
    return once(name, lambda folder: Project.of_table(folder, table, **sections).quickly())


@pytest.fixture
def binary(once):
    compare = {"subgroups": ["sex", "site"]}
    return run(once, "binary", classes(0.8), "classification", arms={"main": LOGISTIC}, compare=compare)


@pytest.fixture
def twins(once):
    """Two arms that order nearly all items alike, with two repeats."""
    arms = {"main": RIDGE, "twin": RIDGE | {"model_options": {"alpha": 3.0}}}
    split = {"by": "row", "folds": 2, "repeats": 2}
    return run(once, "twins", rows(), "regression", arms=arms, split=split)


def sealed(project):
    return json.loads((project.bundle / "data/summary.json").read_text())


def bins(summary, name, arm="main"):
    return convert(summary["bins"][name][arm], list[Bin])


def test_the_curves_of_two_classes(binary):
    held = binary.table("probabilities").query("`class` == 'middle'").sort_values("item")
    truth = (classes(0.8).y == "middle").to_numpy()
    by_fold = held.assign(truth=truth).groupby("fold")
    areas = by_fold.apply(lambda fold: metrics.roc_auc_score(fold.truth, fold.probability))
    ranking = bins(binary.summary, "ranking")
    false, true = roc_curve(ranking)
    assert np.trapezoid(true, false) == pytest.approx(
        np.average(areas, weights=by_fold.truth.sum()), abs=0.01
    )
    assert true[false < 1].max() < 1, "nothing shows where the last item of the last bin lies"
    precision = precision_curve(ranking, len(truth))[1].mean()
    assert precision == pytest.approx(metrics.average_precision_score(truth, held.probability), abs=0.02)

    calibration = bins(binary.summary, "calibration")
    in_order = np.split(truth[np.argsort(held.probability)], np.cumsum([own.n for own in calibration])[:-1])
    assert [own.sums["observed"] for own in calibration] == [part.sum() for part in in_order]
    assert {own.of for own in calibration} == {"middle"}
    titles = {title for title, _ in pictures((binary.bundle / "data/report.html").read_text())}
    assert titles >= {"ROC", "Precision and recall", "Calibration", "Confusion of main", "log_loss by sex"}


def test_three_weighted_classes(once):
    table = classes(-1, 1).assign(weight=lambda table: 1 + table.b.abs())
    options = {"sample_weight": "weight"}
    project = run(once, "three", table, "classification", arms={"main": LOGISTIC}, options=options)
    predicted = project.table("predictions").sort_values("item").prediction
    expected = metrics.confusion_matrix(table.y, predicted, sample_weight=table.weight / table.weight.mean())
    found = [
        [own.sums.get(name, 0) for name in ("low", "middle", "top")]
        for own in bins(sealed(project), "confusion")
    ]
    np.testing.assert_allclose(found, expected)
    false, true = roc_curve(bins(sealed(project), "ranking"))
    assert np.trapezoid(true, false) == pytest.approx(
        project.summary["arms"]["main"]["auc"]["value"], abs=0.005
    )


def test_a_private_bundle_has_no_bins_of_classes_if_one_is_rare(once):
    table = classes(0.8)
    table.loc[table.b.nlargest(6).index, "y"] = "SECRET"
    project = run(
        once,
        "rare",
        table,
        "classification",
        arms={"main": LOGISTIC},
        split={"by": "row", "folds": 2, "stratify": "y"},
    )
    assert len(bins(project.summary, "confusion")) == 3
    assert bins(sealed(project), "confusion") == bins(sealed(project), "ranking") == []
    assert "SECRET" not in json.dumps(sealed(project))


def test_an_export_says_which_items_its_subgroups_lack(binary, tmp_path):
    foldseal.open(binary.bundle, binary.bundle.name).export(tmp_path)
    assert "omits 30 of the 900 items" in (tmp_path / "by-site.md").read_text()
    assert "omits" not in (tmp_path / "by-sex.md").read_text()


def test_subgroups_have_their_own_figures_and_stay_features(binary):
    table = classes(0.8).join(binary.table("probabilities").query("`class` == 'middle'").set_index("item"))
    figures = binary.summary["groups"]["arms"]["main"]
    for sex, (loss, area) in enumerate(zip(figures["log_loss_by_sex"], figures["auc_by_sex"], strict=True)):
        own = table[table.sex == sex]
        assert loss["value"] == pytest.approx(metrics.log_loss(own.y, own.probability))
        assert loss["low"] < loss["value"] < loss["high"]
        areas = own.groupby("fold").apply(lambda fold: metrics.roc_auc_score(fold.y, fold.probability))
        assert area["value"] == pytest.approx(np.average(areas, weights=own.groupby("fold").size()))
    assert "sex" in binary.view("fold-0")["rows"].arrays


def test_a_private_bundle_hides_a_small_subgroup_behind_another(binary):
    def sites(summary):
        return [
            figure["at"]["subgroup site"] for figure in summary["groups"]["arms"]["main"]["accuracy_by_site"]
        ]

    assert sites(binary.summary) == ["north", "small", "south", "tiny"]
    assert sites(sealed(binary)) == ["north", "south"]
    assert len(sealed(binary)["groups"]["arms"]["main"]["accuracy_by_sex"]) == 2


def test_no_two_arms_bins_differ_by_a_few_items(twins):
    """Up to a cut, each arm has the total of the target over some rows. Two such could be subtracted."""
    below = {}
    for arm, own in twins.table("predictions").groupby("arm"):
        cuts = np.cumsum([round(2 * own.weight) for own in bins(sealed(twins), "residuals", arm)])[:-1]
        items = own.sort_values("prediction").item.to_numpy()
        below[arm] = [np.bincount(items[:cut], minlength=900) for cut in cuts]
    assert min(map(len, below.values())) >= 3
    assert min(np.count_nonzero(one - other) for one in below["main"] for other in below["twin"]) >= 10


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda own: own["sums"].update(squared_error=0.0), "do not add up to its rmse"),
        (lambda own: own.update(n=9), "fewer than ten items"),
        (lambda own: own["sums"].pop("observed"), "malformed"),
        (lambda own: own["sums"].update(observed=0.0), "bins.residuals.main.0.sums.observed"),
    ],
)
def test_a_forged_bin_is_refused(twins, tmp_path, change, problem):
    bundle = writable_copy(twins.bundle, tmp_path / "forged")
    edit_json(bundle / "data/summary.json", lambda summary: change(summary["bins"]["residuals"]["main"][0]))
    with pytest.raises(IntegrityError, match=problem):
        verify(bundle, rebind_all(bundle), twins.items if problem.startswith("bins.") else None)
