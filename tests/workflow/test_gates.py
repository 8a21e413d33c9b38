"""Gates in the DAG, on a scene study and on a table, and the scores of the validation units."""

import json
import shutil

import pandas as pd
import pytest

import foldseal
from foldseal.errors import InputError, IntegrityError
from foldseal.execution.scratch_runs import work
from foldseal.format.gates import shortfall
from foldseal.format.receipts import Receipt
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.layout import Results
from foldseal.study.file import load_study
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, rebind_all
from tests.project import TABLE, Project
from tests.studies.scene.small import SCENES

FIT = "fits/main/fold-0/seed-0"


@pytest.fixture(scope="module")
def scenes(once):
    return once("scenes", lambda folder: Project.create(folder, SCENES).quickly())


def test_a_scene_study_passes_its_three_gates_and_logs_each_update(scenes):
    gates = [
        Receipt.read(scenes.bundle / f"data/{FIT}/gate-{name}/gate.receipt.json").settings
        for name in ("smoke", "full-smoke", "overfit")
    ]
    assert [(each["options"]["grid"] == [8, 6, 10], each["options"]["steps"]) for each in gates] == [
        (False, 2),
        (True, 2),
        (True, 60),
    ]

    def steps(job):
        (log,) = scenes.results.glob(f"attempts/{FIT}/{job}/*/epochs.jsonl")
        return [step for line in log.read_text().splitlines() for step in json.loads(line)["steps"]]

    assert [(step["status"], len(step["windows"])) for step in steps("train")] == [("applied", 2)] * 4
    assert {window["scene"] for step in steps("train") for window in step["windows"]} <= {
        "room-003",
        "room-004",
    }
    assert len({json.dumps(step["windows"]) for step in steps("gate-overfit/gate")}) == 1


def test_validation_and_test_score_the_snapshot_that_training_froze(scenes):
    frozen = Receipt.read(scenes.results / FIT / "snapshot.receipt.json").outputs[0]
    assert [
        Receipt.read(scenes.results / FIT / f"{stage}.receipt.json").inputs["model"]
        for stage in ("validate", "score")
    ] == [frozen] * 2
    groups = scenes.summary["groups"]["arms"]["main"]
    rows = pd.read_parquet(scenes.results / "fit.validation.parquet")
    assert set(rows.unit) == {"room-000"}
    assert groups["point_error_on_validation"][0]["value"] == pytest.approx(rows.point_error.mean())
    assert [each["at"]["unit"] for each in groups["fscore_025_by_scene"]] == SCENES["split"]["test"]
    assert not list(scenes.bundle.rglob("views.parquet"))
    assert foldseal.load(scenes.bundle, sha256=scenes.digest, fold=0).config["grid"] == [8, 6, 10]


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda gate: shutil.rmtree(gate), "gate-overfit/gate.receipt.json: is missing"),
        (
            lambda gate: edit_json(gate / "gate.json", lambda found: found["epochs"][-1].update(loss=9)),
            "does not pass",
        ),
    ],
)
def test_a_bundle_without_a_passed_gate_is_refused(scenes, tmp_path, forge, message):
    bundle = shutil.copytree(scenes.bundle, tmp_path / "bundle", copy_function=shutil.copyfile)
    forge(bundle / "data" / FIT / "gate-overfit")
    with pytest.raises(IntegrityError, match=message):
        verify(bundle, rebind_all(bundle))


def test_a_failed_gate_holds_the_fits_back_and_a_passed_one_retrains_nothing(project, monkeypatch):
    gate = {"name": "learns", "items": 8, "options": {"epochs": 8, "hooks": []}, "fall": 0.999}
    project.change(gates=[gate])
    outcome = project.snakemake(expect=1)
    assert 'The gate "learns" has failed: the loss began at' in outcome.output
    assert (outcome.failed, outcome.computed | outcome.restored) == ({f"{FIT}/gate-learns/gate"}, set())
    monkeypatch.chdir(project.folder)
    with pytest.raises(Exception, match="may not start without"):
        work(JobGraph.load(Results.of("tiny")), "fits/main/fold-1/seed-0/train")

    project.change(gates=[gate | {"fall": 0.01}])
    assert project.rerun().computed == {f"{FIT}/gate-learns/gate", "summarize", "report", "seal"}


@pytest.mark.parametrize(
    ("epochs", "cause"),
    [
        ([{"loss": each} for each in (10, 9, 8, 7, 6, 5, 4, 4.7)], None),
        ([{"loss": each} for each in (10, 9, 8, 7, 6, 5, 4.8, 1)], "as high as 4.8"),
        ([{"loss": 1, "skipped_updates": 1}] * 4, "4 update(s) were skipped"),
        ([{"loss": 1}] * 3, "at least four epochs"),
        ([{"loss": 1, "starting_loss": 3}], None),
        ([{"loss": 2, "starting_loss": 3}], "began at 3"),
    ],
)
def test_a_fall_must_last_and_no_update_may_be_skipped(epochs, cause):
    found = shortfall(epochs, 0.5)
    assert cause in found if cause else found is None


def test_the_whole_scenes_bounds_need_a_privileged_name(tmp_path):
    project = Project.create(tmp_path, SCENES | {"arms": {"unprivileged": {"whole_scene": True}}})
    with pytest.raises(InputError, match="such as privileged-unprivileged"):
        load_study(project.study_file)


def test_a_gates_options_are_checked_before_anything_runs(tmp_path):
    project = Project.create(tmp_path, TABLE | {"gates": [{"name": "smoke", "options": {"epoch": 1}}]})
    with pytest.raises(InputError, match=r'gates.0.options.epoch" is not a setting'):
        load_study(project.study_file)


def test_a_sealed_study_resolves_to_itself(scenes, tmp_path):
    sealed = json.loads((scenes.bundle / "data/study.json").read_text())
    assert load_study(Project.create(tmp_path, sealed).study_file).settings.document == sealed
