"""A study's intervals, doubly robust estimates and checks, from its file to its verified bundle."""

import shutil

import nbformat
import numpy as np
import pandas as pd
import pytest
from causaldata import cps_mixtape, nsw_mixtape

import foldseal
from foldseal.cli.init import init
from foldseal.errors import IntegrityError
from foldseal.studies.causal import Flow
from foldseal.verify.verifier import verify
from tests.api.test_notebook import client, our_kernel  # noqa: F401
from tests.bundle.forgery import edit_json, edit_table, rebind_all
from tests.project import Project

EFFECT = {"mean": "pay", "do": {"course": "yes"}, "against": {"course": "no"}, "over": "training"}
DAG = {
    "age": {},
    "trade": {"levels": ["None", "smith", "baker"], "linear": "age"},
    "course": {"levels": ["no", "yes"], "linear": ["age", "trade"]},
    "pay": {"bounds": [0, None], "linear": ["age", "trade", "course"]},
}
STUDY = {
    "name": "tiny",
    "kind": "causal",
    "source": {"path": "rows.csv"},
    "split": {"by": "town", "folds": 3},
    "resample": {"refits": 4},
    "options": {"dag": DAG},
    "arms": {"exact": {}, "adam": {"method": "adam", "epochs": 30, "learning_rate": 0.1}},
    "evaluate": {"draws": 64, "queries": {"gain": EFFECT, "curve": {"mean": "pay", "do": {"age": [30, 50]}}}},
    "compare": {"draws": 200},
}


def people(rows=600):
    rng = np.random.default_rng(0)
    age, town = rng.normal(40, 8, rows).round(2), np.arange(rows) % 60
    course = rng.logistic(size=rows) + (age - 40) / 10 > 0
    pay = (age / 10 - 3 + course + rng.logistic(size=rows) + rng.normal(size=60)[town]).clip(0).round(4)
    named = {"trade": rng.choice(DAG["trade"]["levels"], rows), "course": np.where(course, "Yes", "No")}
    return pd.DataFrame(
        {"town": town, "age": age, **named, "pay": np.where(np.arange(rows) < 25, np.nan, pay)}
    )


def create(folder, **sections):
    project = Project.create(folder, STUDY | sections)
    people().to_csv(folder / "rows.csv", index=False)
    return project


@pytest.fixture(scope="module")
def sealed(once):
    return once("claims", lambda folder: create(folder).quickly())


def test_the_intervals_are_those_of_one_fit_to_all_the_towns(sealed):
    whole = Flow(DAG).fit_classical(frame := people())
    expected = pd.concat(
        whole.ask(frame, query, by="town") for query in STUDY["evaluate"]["queries"].values()
    )
    found = foldseal.open(sealed.bundle, sealed.digest).answers.sort_values(
        ["question", "at"], ascending=[False, True]
    )
    ends = ["value", "low", "high"]
    np.testing.assert_allclose(found.query("arm == 'exact'")[ends], expected[ends], atol=0.04)
    assert found.eval("low < value < high").all()
    robust = sealed.summary["arms"]["exact"]["gain_doubly_robust"]
    np.testing.assert_allclose([robust[end] for end in ends], expected[ends].iloc[0], atol=0.2)


def test_gaps_are_counted_and_the_private_page_has_the_checks(sealed):
    assert sealed.summary["arms"]["exact"]["nll"]["flagged"] == {"missing_outcome": 25}
    groups = sealed.summary["groups"]["arms"]["exact"]
    assert {own["at"]["node"]: own["unscored"] for own in groups["calibration_below_50"]} == dict.fromkeys(
        DAG, 0
    ) | {"pay": 25}
    assert all(own["low"] < 0 < own["high"] for own in groups["calibration_below_50"])
    centres = [
        sum(own["value"] * own["at"]["propensity"] for own in groups[f"overlap_of_course_{level}"])
        for level in (0, 1)
    ]
    assert 0.3 < centres[0] < 0.5 < centres[1] < 0.7
    page = (sealed.bundle / "data/report.html").read_text()
    assert all(
        title in page for title in ("Calibration", "Overlap of course", "gain_placebo", "gain_robustness")
    )


def test_only_the_arm_that_needs_them_has_refits_and_new_queries_retrain_none(sealed, tmp_path):
    refits = sorted(
        path.parent.relative_to(sealed.bundle / "data/fits").as_posix()
        for path in sealed.bundle.rglob("refit.receipt.json")
    )
    assert refits == sorted(f"adam/fold-{half % 3}/seed-0/refit-{half}" for half in range(4))
    assert not list(sealed.bundle.glob("**/refit-*/model.safetensors"))
    project = sealed.copy(tmp_path / "work")
    project.change(
        evaluate={"queries": {"other": {"probability": "trade", "equals": "smith"}}}, resample={"refits": 5}
    )
    fitted = [name for name in project.rerun().computed if name.endswith(("/train", "/refit"))]
    assert fitted == ["fits/adam/fold-1/seed-0/refit-4/refit"]


def _halve(column):
    return lambda table: table.set_column(
        table.column_names.index(column), column, [table[column].to_numpy() / 2]
    )


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("exact/fold-0/seed-0/fit.answers.parquet", _halve("std_error"), r"answers.arms.exact.*\.low"),
        ("adam/fold-1/seed-0/refit-1/fit.answers.parquet", _halve("value"), r"answers.arms.adam.*\.low"),
        (
            "adam/fold-1/seed-0/refit-1/refit.receipt.json",
            lambda receipt: receipt["predicate"]["settings"].update(half=0),
            'disagree about "half"|its key',
        ),
    ],
)
def test_verify_recomputes_the_intervals(sealed, tmp_path, file, change, message):
    bundle = shutil.copytree(sealed.bundle, tmp_path / "bundle", copy_function=shutil.copyfile)
    (edit_json if file.endswith("json") else edit_table)(bundle / "data/fits" / file, change)
    with pytest.raises(IntegrityError, match=message):
        verify(bundle, rebind_all(bundle))


def test_a_replay_of_the_scores_takes_the_refits_answers_as_sealed(sealed):
    sealed.foldseal(
        "replay", str(sealed.bundle), "--sha256", sealed.digest, "--source", "rows.csv", "--score-only"
    )


def test_a_classical_fit_that_sets_units_aside_is_refitted_with_its_choice(tmp_path):
    arms = {"main": {"validation": 0.3, "tune": {"domain": ["quantiles", "range"]}}}
    project = create(tmp_path, arms=arms, split={"by": "town", "test": 0.3}, tuning={"folds": 2}).quickly()
    verify(project.bundle, project.digest)
    found = project.summary["answers"]["arms"]["main"]["gain"]
    assert found["low"] < found["value"] < found["high"]
    assert "choice.json" in next(project.bundle.rglob("refit.receipt.json")).read_text()


def test_an_arm_with_a_warm_start_has_no_refits_and_says_so(tmp_path):
    arms = {"exact": {}, "further": {"method": "adam", "epochs": 2, "warm_start": {"arm": "exact"}}}
    project = create(tmp_path, arms=arms).quickly()
    assert "no refits" in project.summary["answers"]["arms"]["further"]["gain"]["withheld"]
    assert "pay on age, course, trade" in (methods := foldseal.open(project.results).methods)
    assert "inverse probability weighting" in methods


def test_an_undeclared_mass_is_refused_at_admission_with_the_declaration(tmp_path):
    with pytest.raises(RuntimeError, match=r'"pay" is 0 in \d+% of its rows. .*: bounds: \[0, null\]'):
        create(tmp_path, options={"dag": DAG | {"pay": {"linear": "course"}}}).quickly()


def test_lalondes_experiment_gives_its_effect_and_the_survey_is_flagged(tmp_path):
    trial, earnings = nsw_mixtape.load_pandas().data, {"bounds": [0, None], "linear": "treat"}
    effect = {"mean": "re78", "do": {"treat": 1}, "against": {"treat": 0}}
    flow = Flow({"treat": {"levels": 2}, "re78": earnings}).fit_classical(trial)
    found = flow.doubly_robust(trial, effect).iloc[0]
    np.testing.assert_allclose([found.value, found.low, found.high], [1794, 551, 3038], atol=200)

    survey = cps_mixtape.load_pandas().data[::8]
    dag = {"age": {}, "black": {"levels": 2}, "re75": {"bounds": [0, None], "masses": [25243.55]}}
    dag |= {"treat": {"levels": 2, "linear": list(dag)}, "re78": earnings | {"masses": [25564.67]}}
    sections = {
        "split": {"by": "row", "folds": 2, "duplicates": "allow"},
        "options": {"dag": dag},
        "arms": {"main": {}},
    }
    project = create(tmp_path, evaluate={"queries": {"effect": effect}}, **sections)
    pd.concat([trial[trial.treat == 1], survey]).to_csv(tmp_path / "rows.csv", float_format="%.2f")
    found = project.quickly().summary["arms"]["main"]["effect_doubly_robust"]
    assert found["value"] is None
    assert found["flagged"]["poor_overlap"] > 1000
    assert "poor overlap" in found["withheld"]


def test_the_nhefs_notebook_finds_what_the_book_does(tmp_path):
    init(tmp_path, "nhefs")
    cells = client(nbformat.read(tmp_path / "notebook.ipynb", 4), tmp_path).execute().cells
    assert not [
        output for cell in cells for output in cell.get("outputs", ()) if output.get("name") == "stderr"
    ]
    found = foldseal.open(tmp_path / "results/nhefs").summary.query("metric == 'gain_doubly_robust'")
    np.testing.assert_allclose(found[["value", "low", "high"]], [[3.45, 2.5, 4.5]] * 2, atol=0.2)
