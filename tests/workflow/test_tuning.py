import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from foldseal.errors import InputError, IntegrityError
from foldseal.study.file import load_study
from foldseal.study.trials import settings_to_try
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, rebind_all
from tests.bundle.test_tampering import writable_copy
from tests.project import CAUSAL, GAME, LAKES, Project

STRENGTHS = [0.01, 10, 1000]


def wide(rows=60):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(rows, 20)).round(4)).add_prefix("x")
    return table.assign(y=(table.sum(axis=1) / 4 + rng.normal(size=rows)).round(4))


def ridge(strengths):
    options = {"estimator": "sklearn.linear_model:Ridge", "raw_columns": True}
    return {"main": options | {"tune": {"model_options.alpha": strengths}}}


@pytest.fixture(scope="module")
def tuned(once):
    def run(folder):
        project = Project.of_table(folder, wide(), arms=ridge(STRENGTHS), split={"by": "row", "folds": 2})
        (folder / "printed").write_text(project.foldseal("run", "study.yaml").prose)

    return once("tuned", run)


def choices(project, arm="main"):
    paths = sorted(project.results.glob(f"fits/{arm}/*/*/choice.json"))
    return [json.loads(path.read_text())["options"] for path in paths]


def test_it_is_a_grid_search_within_each_view(tuned):
    table = wide()
    for fold, held in tuned.table("predictions").groupby("fold"):
        inner = tuned.table(f"views/fold-{fold}/inner_folds")
        rows = table.loc[inner.unit.astype(int)]
        assert sorted([*rows.index, *held.item]) == list(range(60))
        search = GridSearchCV(
            Ridge(),
            {"alpha": STRENGTHS},
            cv=PredefinedSplit(inner.fold),
            scoring="neg_root_mean_squared_error",
        )
        search.fit(rows.drop(columns="y"), rows.y)
        found = json.loads((tuned.results / f"fits/main/fold-{fold}/seed-0/tuning.json").read_text())
        assert sorted(found["figures"].values()) == pytest.approx(
            sorted(-search.cv_results_["mean_test_score"])
        )
        assert choices(tuned)[fold] == {"model_options": search.best_params_}
        np.testing.assert_allclose(held.prediction, search.predict(table.loc[held.item].drop(columns="y")))


def test_the_choices_are_shown(tuned):
    assert (
        "of 3 settings, main chose model_options.alpha 10 in 2 of 2" in (tuned.folder / "printed").read_text()
    )
    assert "<td>fold-1</td><td>0</td><td>10</td>" in (tuned.bundle / "data/report.html").read_text()


def test_a_new_value_computes_only_its_own_trials(tuned, tmp_path):
    project = tuned.copy(tmp_path / "work")
    project.change(arms=ridge([1e6, *STRENGTHS]))
    stages = [name.rpartition("/")[2] for name in project.rerun().computed]
    assert sorted(stages) == ["choose"] * 2 + ["report", "seal"] + ["trial"] * 6


def test_held_values_reach_no_trial_of_their_fold(tuned, tmp_path):
    project, table = tuned.copy(tmp_path / "work"), wide()
    table.loc[list(map(int, project.units_of(0))), "y"] += 100
    table.to_csv(project.folder / "rows.csv", index=False)
    fitted = [name for name in project.rerun().computed if name.endswith(("trial", "choose", "train"))]
    assert {name.split("/")[2] for name in fitted} == {"fold-1"}


def test_a_replay_tunes_again(tuned):
    arguments = [tuned.bundle, "--sha256", tuned.digest, "--source", "rows.csv", "--trust-code"]
    assert "byte for byte" in tuned.foldseal("replay", *arguments).output


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        (
            "choice.json",
            lambda own: own["options"]["model_options"].update(alpha=1000),
            "not the setting that did best",
        ),
        (
            "tuning.json",
            lambda own: own["figures"].pop(max(own["figures"])),
            "does not list the study's trials",
        ),
        (
            "tuning.json",
            lambda own: own["figures"].update({own["chosen"]: 99.0}),
            "not the setting that did best",
        ),
        ("tuning.json", lambda own: own["figures"].update({own["chosen"]: 0.0}), "misstates the figure"),
    ],
)
def test_a_forged_choice_is_caught(tuned, tmp_path, file, edit, message):
    bundle = writable_copy(tuned.bundle, tmp_path / "forged")
    edit_json(bundle / "data/fits/main/fold-0/seed-0" / file, edit)
    with pytest.raises(IntegrityError, match=message):
        verify(bundle, rebind_all(bundle), tuned.items)


def test_tuning_on_noise_shows_no_skill_where_the_best_arm_does(tmp_path):
    """Each of 50 settings is one column of noise. The best of them lies about 2.2 errors above chance."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 50)).round(3)).add_prefix("x").assign(y=["a", "b"] * 50)
    settings = [[name] for name in table.columns[:50]]
    arms = {own[0]: {"features": own} for own in settings} | {"tuned": {"tune": {"features": settings}}}
    sections = {"split": {"by": "row", "folds": 2}, "tuning": {"folds": 2}, "compare": {"endpoint": "auc"}}
    project = Project.of_table(tmp_path, table, options={"problem": "classification"}, arms=arms, **sections)
    project.foldseal("run", "study.yaml")
    areas = {arm: figures["auc"] for arm, figures in project.summary["arms"].items()}
    best = max(areas, key=lambda arm: areas[arm]["value"])
    assert areas[best]["value"] > 0.62
    assert areas["tuned"]["low"] < 0.5 < areas["tuned"]["high"]
    assert areas["tuned"]["value"] < 0.57
    assert f"{best} has the best auc of 51 arms. To pick it" in (project.results / "report.html").read_text()


def test_a_setting_that_diverges_is_passed_over(fresh):
    (fresh.folder / "wild.py").write_text(
        "import torch\n\nclass Net(torch.nn.Linear):\n    def forward(self, x):\n"
        "        return super().forward(x).exp().exp()\n"
    )
    fresh.change(options={"model": "wild:Net", "tune": {"learning_rate": [1000, 0.01]}}, split={"folds": 2})
    assert choices(fresh.quickly()) == [{"learning_rate": 0.01}] * 2


@pytest.mark.parametrize(
    ("split", "check"),
    [
        (
            {"folds": 3, "column": "third"},
            lambda inner: inner.groupby("third").fold.nunique().tolist() == [1, 1],
        ),
        (
            {"folds": 2, "stratify": "third"},
            lambda inner: pd.crosstab(inner.third, inner.fold).stack().std() < 0.6,
        ),
        (
            {"test": [0, 1], "validation": [2, 3]},
            lambda inner: inner.index[inner.fold == 0].tolist() == [2, 3],
        ),
    ],
)
def test_inner_folds_follow_the_scheme(tmp_path, split, check):
    table = wide().assign(third=np.arange(60) % 3)
    project = Project.of_table(tmp_path, table, arms=ridge([1]), split={"by": "row"} | split).quickly()
    inner = project.table("views/fold-0/inner_folds")
    assert check(table.join(inner.set_index(inner.unit.astype(int)), how="inner"))


def _causal(folder):
    dag = {"x": {}, "y": {"complex": "x"}}
    study = {name: CAUSAL[name] for name in ("name", "kind", "compare")} | {"source": {"path": "rows.csv"}}
    project = Project.create(
        folder,
        study | {"split": {"by": "row", "folds": 2}, "options": {"dag": dag, "epochs": 2, "method": "adam"}},
    )
    wide().rename(columns={"x0": "x"}).to_csv(folder / "rows.csv", index=False)
    return project


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: Project.create(folder, LAKES),
        lambda folder: Project.create(
            folder, GAME | {"seeds": [0], "arms": {"main": {}}, "compare": {"draws": 200}}
        ),
        _causal,
    ],
    ids=["horizon", "safety", "causal"],
)
def test_other_kinds_are_tuned_alike(tmp_path, make):
    project = make(tmp_path)
    project.change(options={"tune": {"learning_rate": [0.0001, 0.03]}}, tuning={"folds": 2})
    project.quickly()
    found = json.loads(next(project.results.glob("fits/main/fold-0/*/tuning.json")).read_text())
    assert len(set(found["figures"].values()) - {None}) == 2


def test_a_gate_takes_the_first_setting_for_an_argument_without_a_default(fresh):
    (fresh.folder / "need.py").write_text(
        "import torch\n\ndef net(*shape, bias):\n    return torch.nn.Linear(*shape, bias)\n"
    )
    options = {"model": "need:net", "tune": {"model_options.bias": [True]}}
    fresh.change(
        options=options, split={"folds": 2}, tuning={"folds": 2}, gates=[{"name": "smoke", "epochs": 1}]
    )
    assert choices(fresh.quickly()) == [{"model_options": {"bias": True}}] * 2


def test_draws_fill_their_ranges_and_outlast_a_larger_budget():
    tune = {
        "rate": {"low": 0.0001, "high": 1.0, "log": True},
        "depth": {"low": 1, "high": 4},
        "kind": ["a", "b"],
    }
    drawn = settings_to_try(tune | {"trials": 400}, "tune")
    assert settings_to_try(tune | {"trials": 30}, "tune") == drawn[:30]
    table = pd.DataFrame(drawn)
    assert np.histogram(np.log10(table.rate), 4, (-4, 0))[0] == pytest.approx([100] * 4, abs=25)
    assert table.depth.value_counts().to_dict() == pytest.approx(dict.fromkeys(range(1, 5), 100), abs=25)
    wider = pd.DataFrame(settings_to_try(tune | {"kind": ["a", "b", "c"], "trials": 30}, "tune"))
    assert ((wider.kind == table.kind[:30]) | (wider.kind == "c")).all()


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ({"learning_rate": {"low": 0.1, "high": 1}}, "needs a budget"),
        ({"weight_decay": {"low": 0, "high": 1}, "trials": 9}, "only two values"),
        ({"patience": [1, 2]}, "an override changes patience"),
        ({"learning_rate": {"low": 0, "high": 1, "log": True}, "trials": 3}, "both above 0"),
        ({"model_options": {"width": [1, 2]}}, "write a dot"),
        ({"learning_rat": [1]}, 'Did you mean "learning_rate"'),
        ({"epochs": [0]}, "arms.main.tune.epochs"),
        ({"target": ["a"]}, "which all its trials must share"),
        ({"epochs": list(range(1, 40)), "patience": list(range(1, 40))}, "comes to 1521 settings"),
    ],
)
def test_refusals(fresh, tune, message):
    fresh.change(arms={"main": {"tune": tune}}, overrides=[{"fold": 0, "options": {"patience": 3}}])
    with pytest.raises(InputError, match=message):
        load_study(fresh.study_file)
