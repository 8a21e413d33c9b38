"""Causal studies: their queries, their files, and cross-fitting that cannot leak."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import foldseal
from foldseal.data.dataset import Block, Dataset
from foldseal.errors import InputError, IntegrityError
from foldseal.studies.causal import Flow
from foldseal.studies.causal.answers import Asked
from foldseal.studies.causal.learner import learner
from foldseal.studies.causal.questions import parse_queries
from foldseal.studies.causal.scores import Truth
from foldseal.studies.causal.source import draw
from foldseal.studies.causal.truths import equations
from foldseal.study.file import load_study
from foldseal.testing import assert_read_does_not_leak, poison_table
from foldseal.training.loop import fit
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, edit_table, rebind_all
from tests.project import CAUSAL, Project


def create(folder, study=CAUSAL):
    project = Project.create(folder, study)
    pd.DataFrame(draw("centring", 120, 0)).round(6).rename_axis("id").to_csv(folder / "rows.csv")
    pd.DataFrame({"X": [-1, 0, 0.5]}).to_csv(folder / "trial.csv", index=False)
    return project


@pytest.fixture(scope="module")
def crossed(once):
    return once("causal", lambda folder: create(folder, CAUSAL | {"publish": {"items": True}}).quickly())


def ask(truth, queries):
    variables = {name: equation.variable for name, equation in truth.equations.items()}
    asked = Asked(truth, {}, np.arange(2), 2**13, 0)
    parsed = parse_queries(queries, variables)
    return {name: [reply.value for reply in asked.answers(name, query)] for name, query in parsed.items()}


def test_the_truths_answer_as_their_formulas_do():
    grid, row = np.array([-3.0, 0, 2]), {"x1": 2, "x2": 1.5, "x3": 5.09, "x4": -0.5}
    vaca = ask(
        Truth(equations("vaca")), {name: {name: "x3", "do": {"x2": grid.tolist()}} for name in ("mean", "sd")}
    )
    np.testing.assert_allclose([vaca["mean"], vaca["sd"]], [-0.25 + 0.25 * grid, [2.3049] * 3], atol=2e-3)
    carefl = ask(
        Truth(equations("carefl")), {"x3": {"mean": "x3", "given": row, "do": {"x2": grid.tolist()}}}
    )
    np.testing.assert_allclose(carefl["x3"], 5.09 + 0.5 * (grid**3 - 1.5**3))
    weights = {
        f"{parent}{node}": {"coefficient": f"x{node}", "parent": f"x{parent}"}
        for parent, node in ("12", "13", "23")
    }
    for generator in ("triangle", "triangle-mixed"):
        assert ask(Truth(equations(generator, "linear")), weights) == {"12": [2], "13": [-0.2], "23": [0.3]}
    assert ask(Truth(equations("triangle", "sin")), weights)["23"] == [None]


def test_an_effect_over_a_population_keeps_its_rows_and_draws_their_descendants():
    dag = {"x1": {}, "x2": {"linear": "x1"}, "x3": {"levels": 4, "linear": ["x1", "x2"]}}
    flow = Flow(dag).fit_classical(frame := pd.DataFrame(draw("triangle-mixed", 1000, 0, "sin")))
    few = frame.nsmallest(5, "x1")
    queries = {
        name: {"probability": "x3", "at_most": 1, "do": {name: 0.3}, "over": "population"}
        for name in ("x1", "x2")
    }
    found = {name: flow.ask(frame, query, population=few).value.tolist() for name, query in queries.items()}
    assert found["x2"] == pytest.approx([flow.pmf(few, "x3", do={"x2": 0.3}).loc[:, :1].sum(axis=1).mean()])
    assert found["x1"] == pytest.approx(
        [(flow.sample(40_000, "x3", do={"x1": 0.3}, seed=0) <= 1).mean()], abs=0.01
    )


def test_a_weight_that_the_data_do_not_determine_has_no_answer():
    frame = pd.DataFrame(draw("centring", 200, 0)).assign(
        g=lambda rows: 2 * rows.t, high=lambda rows: rows.x > 0
    )
    dag = {"x": {}, "g": {"levels": 3}, "high": {"levels": 2, "linear": "x"}, "y": {"linear": "g"}}
    queries = {f"g{level}": {"odds_ratio": "y", "parent": "g", "level": level} for level in (1, 2)}
    queries |= {"separated": {"coefficient": "high", "parent": "x"}}
    flow = Flow(dag).fit_classical(frame)
    found = pd.concat(flow.ask(frame, query) for query in queries.values())
    assert found.remarks.tolist() == ["undetermined", "", "undetermined"]
    assert found.value.isna().tolist() == found.low.isna().tolist() == [True, False, True]


def test_by_default_a_small_sample_is_fitted_as_far_as_a_large_one(tmp_path):
    dag = {"x": {"transform": "affine"}, "t": {"levels": 2, "linear": "x"}}
    options = load_study(
        create(tmp_path, CAUSAL | {"options": {"dag": dag, "method": "adam"}, "evaluate": {}}).study_file
    ).arms["main"]
    values = draw("centring", 200, 0)
    training = learner(Dataset((), {"rows": Block(np.zeros(200, int), values)}, "rows"), None, options)
    fit(training.learner, *training.phases)
    exact = sm.Logit(values["t"], sm.add_constant(values["x"])).fit(disp=False).params[1]
    assert training.learner.model.nodes["t"].coefficients()["x"][0] == pytest.approx(exact, abs=0.01)


def test_the_summary_has_the_folds_own_answers_and_their_range(crossed):
    flows = [foldseal.load(crossed.bundle, sha256=crossed.digest, fold=fold) for fold in (0, 1)]
    ratios = [flow.coefficients("t").odds_ratio["x"] for flow in flows]
    answers = crossed.summary["answers"]["arms"]["main"]
    assert [answers["odds"][name] for name in ("value", "lowest", "highest")] == pytest.approx(
        [np.mean(ratios), *sorted(ratios)]
    )
    assert [point["remarks"] for point in answers["response"]["points"]] == [[], ["extrapolation"]]
    assert "across folds" not in (crossed.results / "report.html").read_text()
    held = pd.read_csv(crossed.folder / "rows.csv").query(f"id in {sorted(map(int, crossed.units_of(0)))}")
    assert crossed.summary["groups"]["arms"]["main"]["nll_by_fold"][0]["value"] == pytest.approx(
        flows[0].nll(held)
    )


def test_each_propensity_is_that_of_a_model_without_the_row_or_the_held_fold(crossed):
    outer = crossed.view("fold-0")
    frame, covered = pd.DataFrame(outer["rows"].arrays), []
    for inner in (0, 1):
        found = pd.read_parquet(
            crossed.results / f"fits/main/fold-0/seed-0/inner-{inner}/out_of_fold.parquet"
        )
        rest = frame.drop(found.row)
        peer = sm.Logit(rest.t, sm.add_constant(rest.x)).fit(disp=False)
        np.testing.assert_allclose(
            found["(propensity) t"], peer.predict(sm.add_constant(frame.x[found.row])), atol=1e-5
        )
        covered += found.row.tolist()
    assert sorted(covered) == list(range(60))
    assert not list(crossed.bundle.rglob("out_of_fold.parquet"))


def test_other_held_values_restore_a_fold_with_its_inner_fits(crossed, tmp_path):
    project = crossed.copy(tmp_path / "work")
    frame = pd.read_csv(project.folder / "rows.csv")
    held = frame.id.astype(str).isin(project.units_of(0))
    frame.assign(t=frame.t.where(~held, 1 - frame.t)).to_csv(project.folder / "rows.csv", index=False)
    trained = {name for name in project.rerun().computed if name.endswith("/train")}
    assert trained == {f"fits/main/fold-1/seed-0/{inner}train" for inner in ("", "inner-0/", "inner-1/")}


FIT = "data/fits/main/fold-0/seed-0"


def without_propensities(bundle):
    edit_json(
        bundle / FIT / "train.receipt.json", lambda receipt: receipt["predicate"]["inputs"].pop("needs-1")
    )


def with_a_model_that_saw_the_rows(bundle):
    shutil.copyfile(bundle / FIT / "inner-1/model.safetensors", bundle / FIT / "inner-0/model.safetensors")


def with_a_false_inner_proof(bundle):
    edit_json(bundle / "data/views/fold-0/inner-0/proof.json", lambda proof: proof.update(held_units=1))


def with_another_answer(bundle):
    edit_table(
        bundle / FIT / "fit.answers.parquet", lambda table: table.set_column(1, "value", [[9.0] * len(table)])
    )


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (without_propensities, "does not read .*inner-1/out_of_fold"),
        (with_a_model_that_saw_the_rows, "trained on another fold"),
        (with_a_false_inner_proof, "does not prove"),
        (with_another_answer, "answers.arms.main"),
    ],
)
def test_a_forgery_is_refused_with_every_hash_rebound(crossed, tmp_path, forge, message):
    bundle = shutil.copytree(crossed.bundle, tmp_path / "bundle", copy_function=shutil.copyfile)
    forge(bundle)
    with pytest.raises(IntegrityError, match=message):
        verify(bundle, rebind_all(bundle))


def test_reading_does_not_leak(tmp_path):
    dag = {"x": {}, "y": {"linear": "x"}}
    study = CAUSAL | {"source": {"path": "rows.csv"}, "options": {"dag": dag}, "evaluate": {}}
    assert_read_does_not_leak(create(tmp_path, study).study_file, poison_table)


@pytest.mark.parametrize(
    ("cell", "message"), [("", 'row 3: column "t" is missing'), ("0.5", 'row 3: column "t" is 0.5')]
)
def test_admission_names_a_bad_cell(tmp_path, cell, message):
    project = create(tmp_path)
    (tmp_path / "rows.csv").write_text(f"id,x,t,y\na,1,0,2\nb,2,{cell},3\n")
    with pytest.raises(RuntimeError, match=message):
        project.quickly()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"mean": "y", "sd": "y"}, "just one of"),
        ({"mean": "Y"}, 'Did you mean "y"'),
        ({"mean": "y", "do": {"t": [0, 2]}}, 'sets "t" to 2'),
        ({"mean": "y", "given": {"x": 1}}, 'lacks "t", "y"'),
        ({"shift": "y", "do": {"x": 1}}, "up to a constant"),
        ({"coefficient": "y"}, "needs the parent"),
        ({"probability": "t"}, "equals, at_least or at_most"),
    ],
)
def test_a_bad_query_is_refused_before_any_data_is_read(tmp_path, query, message):
    project = create(tmp_path, CAUSAL | {"evaluate": {"queries": {"q": query}}})
    with pytest.raises(InputError, match=message):
        load_study(project.study_file)


def test_a_sealed_study_resolves_to_itself(crossed, tmp_path):
    sealed = json.loads((crossed.bundle / "data/study.json").read_text())
    assert load_study(create(tmp_path, sealed).study_file).settings.document == sealed
