import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

from foldseal.data.dataset import TIME, Block, Dataset
from foldseal.data.division import divide
from foldseal.errors import InputError, IntegrityError
from foldseal.format.division import division_of
from foldseal.format.job_settings import Holdout
from foldseal.format.splits import Forward
from foldseal.study.file import load_study
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_table, rebind_all
from tests.bundle.test_tampering import writable_copy
from tests.project import Project


def views_of(split, unit, times):
    """For each fold, the units that it trains on and those that it holds out."""
    ids = tuple(map(str, range(max(unit) + 1)))
    dataset = Dataset(ids, {"rows": Block(np.array(unit), {})}, "rows", labels={TIME: np.array(times, float)})
    folds, facts = divide(dataset, split)
    table = {"unit": np.arange(len(ids)), "fold": np.array(list(folds.values()), float)} | facts
    divisions = (division_of(table, Holdout(fold, walk=split.walk)) for fold in range(split.folds))
    return [(own.training_units, np.flatnonzero(own.fold == own.held[0]).tolist()) for own in divisions]


@given(
    st.integers(5, 60),
    st.integers(2, 5),
    st.integers(0, 4),
    st.none() | st.integers(1, 20),
    st.none() | st.integers(1, 6),
)
def test_the_folds_are_those_of_scikit_learn(rows, folds, gap, window, size):
    split = Forward(forward="t", folds=folds, gap=gap, window=window, fold_size=size)
    peer = TimeSeriesSplit(folds, gap=gap, max_train_size=window, test_size=size)
    try:
        expected = [(train.tolist(), test.tolist()) for train, test in peer.split(range(rows))]
    except ValueError:
        with pytest.raises(InputError, match="leaves none to train on"):
            views_of(split, range(rows), range(rows))
    else:
        assert views_of(split, range(rows), np.arange(rows) ** 2) == expected


@given(st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=3), min_size=8, max_size=30))
def test_no_unit_that_reaches_into_a_fold_is_trained_on(spans):
    assume(len(set(map(min, spans))) > 3)
    unit = [index for index, own in enumerate(spans) for _ in own]
    for training, held in views_of(Forward(forward="t", folds=3), unit, np.concatenate(spans)):
        start = min(min(spans[index]) for index in held)
        assert training == [index for index, own in enumerate(spans) if max(own) < start]


def series(days=120, shops=1):
    """Shuffled, so that the order of the rows says nothing."""
    rng = np.random.default_rng(0)
    day = np.arange(days).repeat(shops)
    rows = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")})
    rows["x"] = rng.normal(size=len(day)).round(4)
    rows["y"] = (rows.x + np.sin(day / 9) + rng.normal(0, 0.1, len(day))).round(4)
    return rows.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="module")
def walked(once):
    def run(folder):
        split = {"by": "day", "forward": "day", "folds": 3, "gap": 2, "window": 50}
        arms = {"linear": {}, "mlp": {"hidden": [4], "epochs": 2}, "tuned": {"tune": {"epochs": [1, 2]}}}
        sections = {"split": split, "arms": arms, "final": True, "publish": {"items": True}}
        Project.of_table(folder, series(shops=2), **sections).quickly()

    return once("walked", run)


def test_each_fold_is_predicted_from_its_past(walked):
    rows = series(shops=2)
    day = (rows.day - rows.day.min()).dt.days
    predictions = walked.table("predictions").query("arm == 'linear'")
    for fold, (train, test) in enumerate(TimeSeriesSplit(3, gap=2, max_train_size=50).split(range(120))):
        peer = LinearRegression().fit(rows[["x"]][day.isin(train)], rows.y[day.isin(train)])
        own = predictions[predictions.fold == fold].sort_values("item")
        assert own.item.tolist() == rows.index[day.isin(test)].tolist()
        np.testing.assert_allclose(own.prediction, peer.predict(rows[["x"]][day.isin(test)]), atol=1e-5)
        proof = json.loads((walked.results / f"views/fold-{fold}/proof.json").read_text())
        assert proof["held_units"] == 120 - len(train)
    assert len(walked.view("final").units) == 50


def test_validation_units_and_inner_folds_come_last_too(walked):
    days = sorted(walked.view("fold-2").units)
    history = json.loads((walked.results / "fits/mlp/fold-2/seed-0/history.json").read_text())
    assert history["validation_units"] == days[-5:]
    assert history["training_items"] == 2 * (50 - 5 - 2)
    inner = walked.table("views/fold-2/inner_folds").sort_values("unit")
    assert inner.unit.tolist() == days
    assert inner.fold.fillna(-1).tolist() == [-1] * 14 + [0] * 12 + [1] * 12 + [2] * 12


def test_units_that_are_never_held_are_counted(walked):
    assert "The first 30 of the 120 units are never held out" in (walked.results / "report.html").read_text()
    assert walked.summary["arms"]["linear"]["rmse"]["units"] == 90


def test_neighbours_in_time_are_resampled_together(walked, tmp_path):
    cohort = walked.table("dataset/cohort").sort_values("unit")
    assert cohort.component.is_monotonic_increasing
    assert cohort.component.nunique() == 12
    bundle = writable_copy(walked.bundle, tmp_path / "forged")
    edit_table(bundle / "data/dataset/cohort.parquet", lambda table: table.drop_columns("component"))
    with pytest.raises(IntegrityError, match="does not resample neighbours in time together"):
        verify(bundle, rebind_all(bundle))


def test_the_proof_poisons_the_future_by_the_times_themselves(tmp_path):
    project = Project.of_table(tmp_path, series(), split={"by": "row", "forward": "day", "folds": 2})
    timeline = project.use_own_foldseal() / "format/timeline.py"
    timeline.write_text(timeline.read_text().replace("(self.last < end)", "(self.last != end)"))
    assert "leaks" in project.snakemake(expect=1).output


def test_a_reserve_is_the_latest_share(tmp_path):
    split = {"by": "day", "forward": "day", "folds": 2, "gap": 3, "reserve": 0.25}
    project = Project.of_table(tmp_path, series(), split=split).quickly()
    project.foldseal("lock", "study.yaml")
    days = sorted(series().day.astype(str))
    assert sorted(project.quickly().view("final").units) == days[:87]
    assert project.units_of(2) == set(days[90:])
    assert project.summary["confirmation"]["arms"]["main"]["rmse"]["low"] is not None


def test_a_private_bundle_withholds_a_model_that_differs_from_an_earlier_one_by_few_items(tmp_path):
    """Without its validation units, the second fold's network has 4 rows more than the first's line."""
    split = {"by": "day", "forward": "day", "folds": 2, "fold_size": 20}
    arms = {"linear": {}, "mlp": {"hidden": [2], "epochs": 1, "validation": 0.16}}
    project = Project.of_table(tmp_path, series(), split=split, arms=arms).quickly()
    assert list(verify(project.bundle, project.digest).withheld_fits) == ["fits/mlp/fold-1/seed-0/"]


@pytest.mark.parametrize("features", [["x"], "all"])
def test_shuffled_folds_on_dated_rows_get_a_note(tmp_path, features):
    project = Project.of_table(tmp_path, series(), options={"features": features}).quickly()
    assert 'have dates in "day"' in " ".join(
        json.loads((project.items / "dataset/admission.json").read_text())["notes"]
    )


@pytest.mark.parametrize(
    ("rows", "sections", "message"),
    [
        (series().assign(day="Monday"), {}, "needs numbers, or dates"),
        (
            series().assign(day=[f"{k % 12 + 1:02}.{2000 + k // 12}" for k in range(120)]),
            {},
            "looks like a date",
        ),
        (
            series().assign(day=[f"{2000 + k // 12}.{k % 12 + 1}" for k in range(120)]),
            {},
            "looks like a date",
        ),
        (series().assign(day=[f"13 Mar {60 + k // 12}" for k in range(120)]), {}, "two centuries"),
        (
            series(shops=2).sort_values("day").assign(shop=["a", "b"] * 120),
            {"split": {"by": "shop"}},
            "For a panel",
        ),
        (series().assign(day=[np.nan, *range(119)]), {}, "gives row 2 no time"),
        (series(), {"split": {"gap": 40}}, "leaves none to train on"),
        (series(), {"split": {"reserve": ["5"]}}, "the reserve must come last"),
        (series(), {"split": {"repeats": 2}}, "nothing to draw"),
        (series(), {"compare": {"in_training": True}}, "as forward ones do not"),
    ],
)
def test_refusals(tmp_path, rows, sections, message):
    project = Project.of_table(tmp_path, rows, split={"by": "row", "forward": "day", "folds": 2})
    project.change(**sections)
    with pytest.raises((RuntimeError, InputError), match=message):
        project.quickly()


def test_a_gap_needs_a_forward_split(tmp_path):
    project = Project.of_table(tmp_path, series(), split={"by": "row", "gap": 2})
    with pytest.raises(InputError, match="gap is for a forward split"):
        load_study(project.study_file)
