"""A reserve stays unseen until the plan is locked, and only the first plan to score it confirms anything."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from foldseal.data.hdf5 import read_dataset
from tests.bundle.forgery import edit_json, rebind_all
from tests.bundle.test_tampering import refused, writable_copy
from tests.project import TABLE, Project

RESERVE = {"f4", "f5"}


@pytest.fixture(scope="module")
def developed(tmp_path_factory):
    study = TABLE | {"split": {"folds": 2, "by": "firm", "reserve": sorted(RESERVE)}}
    project = Project.create(tmp_path_factory.mktemp("developed"), study)
    project.change(compare={"contrasts": [{"arm": "main", "against": "constant", "metric": "mae"}]})
    return project.quickly()


@pytest.fixture(scope="module")
def confirmed(developed, tmp_path_factory):
    project = developed.copy(tmp_path_factory.mktemp("confirmed") / "work")
    assert "scores the 2 reserved units" in project.foldseal("lock", "study.yaml").output
    project.run = project.foldseal("run", "study.yaml")
    return project


def status(project):
    return project.summary["confirmation"]["status"]


def test_development_neither_trains_on_the_reserve_nor_scores_it(developed):
    for view in developed.results.glob("views/*/training.h5"):
        assert RESERVE.isdisjoint(read_dataset(view).units)
    for table in developed.results.rglob("scores.parquet"):
        assert RESERVE.isdisjoint(pq.read_table(table)["unit"].to_pylist())
    assert "confirmation" not in developed.summary


def test_a_locked_plan_scores_it_once_by_a_fit_on_all_the_rest(confirmed, developed):
    assert {job for job in confirmed.run.computed if job.endswith("train")} == {
        "fits/main/final/seed-0/train"
    }
    assert read_dataset(confirmed.results / "views/final/training.h5").units == ("f0", "f1", "f2", "f3")
    scores = pq.read_table(confirmed.results / "fits/main/final/seed-0/scores.parquet")
    assert set(scores["unit"].to_pylist()) == RESERVE
    found = confirmed.summary["confirmation"]
    assert found["arms"]["main"]["mae"]["value"] == pytest.approx(scores["absolute_error"].to_numpy().mean())
    assert (found["status"], found["contrasts"][0]["n"]) == ("confirmatory", 16)
    assert confirmed.summary["arms"] == developed.summary["arms"]
    assert "The final fits on the reserve: confirmatory" in confirmed.run.output
    assert (confirmed.bundle / "data/lock.json").read_bytes() == (
        confirmed.folder / "study.lock.json"
    ).read_bytes()


def test_a_change_before_the_reserve_is_scored_needs_a_new_lock(developed, confirmed, tmp_path):
    project = developed.copy(tmp_path / "work")
    shutil.copy(confirmed.folder / "study.lock.json", project.folder)
    (project.folder / "my_limits.py").write_text("SLACK = 1\n")
    assert (
        "The plan has changed since study.lock.json" in project.foldseal("run", "study.yaml", expect=2).output
    )
    assert "next run scores" in project.foldseal("lock", "study.yaml").output


def test_a_change_afterwards_is_exploratory_and_the_first_plan_comes_back(confirmed, tmp_path):
    project = confirmed.copy(tmp_path / "work")
    shutil.rmtree(project.results)
    project.change(options={"learning_rate": 0.05})
    assert status(project.quickly()) == "exploratory"
    assert "Exploratory: earlier runs" in (project.results / "report.html").read_text()

    forged = writable_copy(project.bundle, tmp_path / "forged")
    edit_json(
        forged / "data/summary.json", lambda summary: summary["confirmation"].update(status="confirmatory")
    )
    edit_json(
        forged / "data/summarize.receipt.json",
        lambda each: each["predicate"]["settings"]["confirmation"].update(status="confirmatory"),
    )
    refused(forged, rebind_all(forged), "lock.json", "not confirmatory")

    (project.folder / "study.lock.json").unlink()
    project.change(split={"reserve": ["f5"]})  # a part of a spent reserve is spent
    assert "will be labelled exploratory" in project.foldseal("lock", "study.yaml").output
    assert status(project.quickly()) == "exploratory"

    project.study_file.write_text(confirmed.study_file.read_text())
    assert "lock again to have its result back" in project.foldseal("check", "study.yaml", expect=2).output
    assert "restores that result" in project.foldseal("lock", "study.yaml").output
    assert not project.foldseal("run", "study.yaml").computed - {"seal"}
    assert project.digest == confirmed.digest
    plans = [entry["plan"] for entry in json.loads((project.folder / "study.ledger.json").read_text())]
    assert len(set(plans) - {"development"}) == 3


def test_a_confirmed_study_replays_to_the_same_bundle(confirmed):
    arguments = ["replay", confirmed.bundle, "--sha256", confirmed.digest, "--source", "firms.csv"]
    assert '"my_hooks:stop_after"' in confirmed.foldseal(*arguments, expect=2).output
    output = confirmed.foldseal(*arguments, "--trust-code").output
    assert output.count("identical") == 3 * 2 + 3
    assert "the same bundle, byte for byte" in output
