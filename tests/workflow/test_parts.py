"""Several star fields in one study, with one exposure reserved."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import foldseal
from foldseal.errors import InputError, IntegrityError, LeakError
from foldseal.execution.controller import Run
from foldseal.execution.scratch_runs import development_of
from foldseal.format.documents import as_json
from foldseal.planning.wiring import plan_of
from foldseal.reserve.lock import write_lock
from foldseal.study.file import load_study
from foldseal.verify.verifier import verify
from tests.bundle.forgery import rebind_all
from tests.project import Project
from tests.studies.psf.fields import study_of, write_field

PARTS = {
    name: {"path": {"image": f"{name}.fits", "catalogue": f"{name}.csv"}}
    for name in ("north", "south", "later")
}
STUDY = study_of() | {
    "parts": PARTS,
    "split": {"folds": 2, "reserve": ["later"]},
    "arms": {"main": {}, "plain": {"model": "achromatic"}},
    "overrides": [{"part": "south", "fold": 1, "arm": "main", "options": {"nodes": 1}}],
    "compare": {
        "draws": 200,
        "contrasts": [{"arm": "main", "against": "plain"}],
        "agreements": [{"arm": "main", "against": "plain"}],
    },
}


def create(folder, **changes):
    project = Project.create(folder, STUDY | changes)
    for seed, name in enumerate(PARTS):
        write_field(folder, name, seed=100 + seed)
    return project


def lock(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    study = load_study(project.study_file)
    return as_json(write_lock(study, plan_of(study), development_of(study)).lock)


@pytest.fixture(scope="module")
def fields(once):
    return once("fields", lambda folder: create(folder).quickly())


def test_each_star_of_each_field_has_one_row_and_the_reserve_has_none(fields):
    scores = pd.read_parquet(fields.results / "scores.parquet")
    cohort = pd.read_parquet(fields.results / "dataset/cohort.parquet").query("part != 'later'")
    for _, rows in scores.groupby("arm"):
        assert sorted(zip(rows.part, rows.fold, rows["item"], strict=True)) == sorted(
            zip(cohort.part, cohort.fold, cohort["item"], strict=True)
        )
    assert not list(fields.results.rglob("later.*"))

    main, plain = (
        scores.query(f"arm == '{arm}' and group == 'core'").set_index("item") for arm in ("main", "plain")
    )
    assert fields.summary["arms"]["main"]["core_chi2"]["value"] == pytest.approx(main.core_chi2.median())
    assert fields.summary["contrasts"][0]["value"] == pytest.approx(
        main.core_chi2.median() - plain.core_chi2.median()
    )
    expected = [
        main.core_chi2 / plain.core_chi2,
        (main.flux / plain.flux - 1).abs(),
        np.hypot(main.dx - plain.dx, main.dy - plain.dy),
    ]
    assert [each["value"] for each in fields.summary["agreements"][0]["measures"]] == pytest.approx(
        [each.median() for each in expected]
    )


def test_a_model_is_loaded_by_its_part_with_that_folds_own_options(fields):
    nodes = {
        part: foldseal.load(fields.bundle, sha256=fields.digest, arm="main", part=part, fold=1).config[
            "nodes"
        ]
        for part in ("north", "south")
    }
    assert nodes == {"north": 2, "south": 1}
    with pytest.raises(InputError, match="which part"):
        foldseal.load(fields.bundle, sha256=fields.digest, arm="main", fold=1)


def test_five_fields_make_25_folds_and_each_can_be_chosen_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, parts = {"generator": "stars"}, {f"field{seed}": {"seed": seed} for seed in range(5)}
    project = Project.create(tmp_path, {"name": "tiny", "kind": "psf", "source": source, "parts": parts})
    assert sum(name.endswith("/train") for name in Run(project.study_file).graph.jobs) == 25
    for only, views in (("field3.fold-2", 1), ("field3", 5)):
        run = Run(project.study_file, [only])
        trained = [name for name in run.graph.with_ancestors(run.targets) if name.endswith("/train")]
        assert len(trained) == views
        assert all(only in name for name in trained)


def test_a_reserved_exposure_is_cross_validated_under_a_lock_and_confirms_once(fields, tmp_path, monkeypatch):
    project = fields.copy(tmp_path / "work")
    count = lock(project, monkeypatch)["reserve"]["count"]
    reserve = json.loads((project.folder / "study.ledger.json").read_text())[-1]["reserve"]
    assert (len(reserve), {unit.partition("/")[0] for unit in reserve if "/" in unit}) == (count, {"later"})
    trained = {name.split("/")[2] for name in project.rerun().computed if name.endswith("/train")}
    assert trained == {"later.fold-0", "later.fold-1"}
    assert project.summary["confirmation"]["status"] == "confirmatory"
    assert project.summary["arms"] == fields.summary["arms"] != project.summary["confirmation"]["arms"]
    assert json.loads((project.folder / "study.ledger.json").read_text())[-1]["units"][-1].startswith(
        "later/"
    )

    project.change(compare={"level": 0.9})
    assert project.quickly().summary["confirmation"]["status"] == "exploratory"


def test_a_used_exposure_confirms_nothing_under_another_name(fields, tmp_path, monkeypatch):
    project = fields.copy(tmp_path / "work")
    project.change(parts={"later": PARTS["north"], "north": PARTS["later"]})
    assert lock(project, monkeypatch)["spent_by"] == ["development"]


def test_other_tiles_are_other_units_to_a_donor(fields, tmp_path):
    start = {"bundle": str(fields.bundle), "arm": "main"}
    project = create(
        tmp_path, source=STUDY["source"] | {"tile": 48}, options=STUDY["options"] | {"warm_start": start}
    )
    with pytest.raises(LeakError, match=r"split this very source by tile \(24 px"):
        load_study(project.study_file)


def test_a_model_of_another_field_is_refused_with_every_hash_rebound(fields, tmp_path):
    bundle = shutil.copytree(fields.bundle, tmp_path / "bundle", copy_function=shutil.copyfile)
    shutil.copyfile(
        *(bundle / f"data/fits/plain/{part}.fold-0/seed-0/model.safetensors" for part in ("north", "south"))
    )
    with pytest.raises(IntegrityError, match="trained on another fold"):
        verify(bundle, rebind_all(bundle))


def test_one_exposure_cannot_be_two_parts(tmp_path):
    with pytest.raises(InputError, match='"north": It has the very data of the part "later"'):
        create(tmp_path, parts=PARTS | {"later": PARTS["north"] | {"trim": [1, 0, 0, 0]}}).quickly()


@pytest.mark.parametrize(
    ("reserve", "message"),
    [(0.2, "lists some of them"), (list(PARTS), "but not all"), (["Later"], 'Did you mean "later"')],
)
def test_the_reserve_is_some_whole_parts(tmp_path, reserve, message):
    with pytest.raises(InputError, match=message):
        load_study(create(tmp_path, split={"reserve": reserve}).study_file)


def test_a_sealed_study_resolves_to_itself(fields, tmp_path):
    sealed = json.loads((fields.bundle / "data/study.json").read_text())
    assert load_study(create(tmp_path, **sealed).study_file).settings.document == sealed
