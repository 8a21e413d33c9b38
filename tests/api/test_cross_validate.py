"""`foldseal.cross_validate`, against scikit-learn's own."""

import importlib
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import foldseal
from foldseal.api import frames
from foldseal.api.arms import Arms
from foldseal.errors import FoldsealError, InputError
from tests.project import Project

QUICK = {"folds": 2, "compare": {"draws": 200}}


@pytest.fixture
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"patient": np.arange(200) // 4, "dose": rng.normal(50, 9, 200)})
    frame["zip"] = rng.choice(["02139", "2139", "10001"], 200)
    return frame.assign(y=0.1 * frame.dose + 3 * (frame.zip == "02139") + rng.normal(size=200))


def trained():
    records = Path().glob("results/*/attempts/fits/*/*/*/train/*/attempt.json")
    return sorted(path.parts[4] for path in records if json.loads(path.read_text())["outcome"] == "computed")


def test_it_agrees_with_scikit_learn_and_computes_only_what_changed(visits):
    encoded = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["zip"]), remainder="passthrough"), Ridge(30)
    )
    arms = {"plain": {"estimator": Ridge(500, random_state=1), "features": ["dose"], "raw_columns": True}}
    first = foldseal.cross_validate(visits, "y", "patient", arms | {"zip": encoded}, **QUICK)
    ours = first.predictions.query("arm == 'zip'").sort_values("item")
    assert visits.groupby(ours.fold.to_numpy()).patient.nunique().sum() == 50
    theirs = cross_val_predict(encoded, visits[["dose", "zip"]], visits.y, cv=PredefinedSplit(ours.fold))
    np.testing.assert_allclose(ours.prediction, theirs)
    assert first.contrasts[["arm", "against", "verdict"]].to_numpy().tolist() == [["zip", "plain", "better"]]
    rmse = first.summary.set_index(["arm", "metric"]).value["zip", "rmse"]
    assert rmse == pytest.approx(np.sqrt(np.mean((theirs - visits.y) ** 2)))

    again = foldseal.cross_validate(pl.from_pandas(visits), "y", "patient", arms | {"zip": encoded}, **QUICK)
    assert again.digest == first.digest
    assert "Nothing to do" in Project(Path()).foldseal("run", "studies/y/study.yaml").output

    encoded.set_params(ridge__alpha=1)
    changed = foldseal.cross_validate(
        visits.set_index("patient"), "y", "patient", arms | {"zip": encoded}, **QUICK
    )
    assert trained() == ["plain"] * 2 + ["zip"] * 4
    assert changed.digest != first.digest
    np.testing.assert_allclose(first.predictions.query("arm == 'zip'").sort_values("item").prediction, theirs)


MODULE = """\
from pathlib import Path

import torch
from my_sizes import WIDTH


class Net(torch.nn.Sequential):
    def __init__(self, inputs, outputs):
        assert Path("weights/note.txt").read_text() == "declared"
        super().__init__(torch.nn.Linear(inputs, WIDTH), torch.nn.Linear(WIDTH, outputs))
"""


def test_a_pipeline_sees_the_types_and_classes_that_scikit_learn_would_give_it(visits, monkeypatch):
    Path("spies.py").write_text(
        "def by_type(frame):\n"
        "    wanted = ['int64', 'bool', 'datetime', 'timedelta', 'category']\n"
        "    note = frame.select_dtypes(exclude=['number', *wanted]).iloc[:, 0]\n"
        "    ward, flag, seen, stay, band = (frame.select_dtypes(own).iloc[:, 0] for own in wanted)\n"
        "    found = [ward % 2, ~flag, seen.dt.hour, stay.dt.seconds, band.isna(), note.str.len()]\n"
        "    return frame[[]].assign(**dict(zip('abcdef', found))).astype(float)\n"
    )
    monkeypatch.syspath_prepend(".")
    rng = np.random.default_rng(1)
    minutes = pd.to_timedelta(rng.integers(10**5, size=200), "min")
    frame = visits[["patient", "dose"]].assign(
        ward=rng.integers(9, size=200),
        flag=rng.random(200) < 0.5,
        seen=pd.Timestamp("2024-03-01", tz="Europe/Paris") + minutes,
        stay=minutes[::-1],
        band=pd.cut(visits.dose, [40, 50, 60]),
        note=[f"visit {'x' * (row % 7)}{row}" for row in range(200)],
        y=np.where(visits.y > 6, 10, 2),
    )
    typed = FunctionTransformer(importlib.import_module("spies").by_type)
    arms = {
        "typed": make_pipeline(typed, StandardScaler(), LogisticRegression(class_weight={10: 5})),
        "bare": {"estimator": LogisticRegression(max_iter=2), "features": ["dose", "flag"]},
    }
    result = foldseal.cross_validate(frame, "y", "patient", arms, **QUICK)
    frame["seen"] = frame.seen.dt.tz_localize(None)
    given = {
        "typed": (arms["typed"], frame.columns[1:-1]),
        "bare": (arms["bare"]["estimator"], ["dose", "flag"]),
    }
    for arm, (estimator, features) in given.items():
        ours = result.table("probabilities").query(f"arm == {arm!r} and `class` == '10'").sort_values("item")
        training, held = frame[ours.fold.to_numpy() != 0], frame[ours.fold.to_numpy() == 0]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            theirs = estimator.fit(training[features], training.y).predict_proba(held[features])
        np.testing.assert_allclose(ours.probability[ours.fold == 0], theirs[:, 1], rtol=1e-6)
    assert "ended at their cap, so more training might change the figures: 2 of 2 in bare." in repr(result)


def test_types_that_all_arms_share_are_kept(visits):
    shared = {"target": "y", "features": ["patient"], "column_types": {"patient": "float"}}
    arms = Arms(frames.as_table(visits, ["y", "patient"]), shared, {"y"})
    assert arms.options("a", Ridge())["column_types"]["patient"] == "float"


def test_a_torch_class_from_another_folder_is_sealed_with_its_imports(visits, monkeypatch):
    for name, text in {
        "lib/my_nets.py": MODULE,
        "lib/my_sizes.py": "WIDTH = 3",
        "weights/note.txt": "declared",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend("lib")
    arms = {"net": importlib.import_module("my_nets").Net}
    options = {"epochs": 2, "inputs": ["weights/note.txt"]}
    result = foldseal.cross_validate(
        visits.assign(y=visits.y > 6), "y", "patient", arms, options=options, **QUICK
    )
    assert {path.name for path in (result.bundle / "data/code").iterdir()} == {"my_nets.py", "my_sizes.py"}
    assert result.contrasts[["against", "metric"]].to_numpy().tolist() == [["constant", "log_loss"]]
    assert result.load(fold=0, trust_code=True).predict_proba(visits).shape == (200, 2)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"target": "Y "}, 'unknown column "Y ". Did you mean "y"'),
        ({"frame": np.zeros((3, 3))}, "pandas or Polars DataFrame"),
        ({"by": None}, 'write by="row"'),
        ({"arms": [Ridge()]}, "a dict of methods by name"),
        ({"arms": {"a": torch.nn.Linear(1, 1)}}, 'The arm "a": .* the class and not an instance'),
        ({"arms": {"a": type("Mine", (Ridge,), {"__module__": "__main__"})()}}, "is not what its module"),
        ({"arms": {"a": Ridge(), "b": LogisticRegression()}}, "classifiers and some are regressors"),
        ({"arms": {"a": 3}}, "3 is no arm"),
        ({"name": "../elsewhere"}, "A name becomes a folder"),
        ({"seed": 3}, 'Did you mean "seeds"'),
        ({"target": "grade", "arms": {"a": {}}}, "could be classes or amounts"),
        ({"features": ["mixed"]}, '"mixed" does not hold one type'),
    ],
)
def test_what_cannot_be_used_is_refused_before_anything_is_written(visits, change, problem):
    frame = visits.assign(grade=visits.patient % 5, mixed=[1, "a"] * 100)
    given = {"frame": frame, "target": "y", "by": "patient", "arms": {"a": Ridge()}, "features": ["dose"]}
    with pytest.raises(InputError, match=problem):
        foldseal.cross_validate(**given | change)
    assert not list(Path().iterdir())


def test_a_failure_is_an_exception_and_an_edited_study_is_kept(visits):
    with pytest.raises(InputError, match='unknown metric "msa"'):
        foldseal.cross_validate(visits, "y", "patient", {"a": Ridge()}, metric="msa")
    with pytest.raises(FoldsealError, match=r"(?s)'alpha' parameter.*Log: "):
        foldseal.cross_validate(visits, "y", "patient", {"a": Ridge(-1)}, **QUICK)
    (study := Path("studies/y/study.yaml")).write_text("# mine now")
    with pytest.raises(InputError, match=r"study\.yaml.*your own work"):
        foldseal.cross_validate(visits, "y", "patient", {"a": Ridge()})
    assert study.read_text() == "# mine now"
