"""A reserve stays unseen until the plan is locked, and only the first plan to score it confirms anything."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from foldseal.errors import LeakError
from foldseal.execution.scratch_runs import development_of
from foldseal.reserve.earlier_use import record_development
from foldseal.study.file import load_study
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
    for view in (developed.results / "views").iterdir():
        assert RESERVE.isdisjoint(developed.view(view.name).units)
    for table in developed.results.rglob("scores.parquet"):
        assert RESERVE.isdisjoint(pq.read_table(table)["unit"].to_pylist())
    assert "confirmation" not in developed.summary


def test_a_locked_plan_scores_it_once_by_a_fit_on_all_the_rest(confirmed, developed):
    assert {job for job in confirmed.run.computed if job.endswith("train")} == {
        "fits/main/final/seed-0/train"
    }
    assert confirmed.view("final").units == ("f0", "f1", "f2", "f3")
    scores = pq.read_table(confirmed.results / "fits/main/final/seed-0/scores.parquet")
    assert set(scores["unit"].to_pylist()) == RESERVE
    found = confirmed.summary["confirmation"]
    assert found["arms"]["main"]["mae"]["value"] == pytest.approx(scores["absolute_error"].to_numpy().mean())
    assert (found["status"], found["contrasts"][0]["n"]) == ("confirmatory", 16)
    assert confirmed.summary["arms"] == developed.summary["arms"]
    assert "On the reserve: confirmatory" in confirmed.run.output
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
    assert len(set(plans) - {"development", "locked"}) == 3


def test_a_confirmed_study_replays_to_the_same_bundle(confirmed):
    arguments = ["replay", confirmed.bundle, "--sha256", confirmed.digest, "--source", "firms.csv"]
    assert '"my_hooks:stop_after"' in confirmed.foldseal(*arguments, expect=2).output
    output = confirmed.foldseal(*arguments, "--trust-code").output
    assert output.count("identical") == 3 * 2 + 3
    assert "the same bundle, byte for byte" in output


def began(folder, split):
    """The ledger of a development run, without the run."""
    project = Project.create(folder, TABLE | {"split": split | {"folds": 2}})
    return project, begin(project)


def begin(project):
    with contextlib.chdir(project.folder):
        study = load_study(project.study_file)
        record_development(study, development := development_of(study))
    return development.entry.reserve


def test_a_share_that_would_move_into_training_is_refused(tmp_path):
    project, reserve = began(tmp_path, {"by": "firm", "reserve": 0.25})
    source, gone = project.folder / "firms.csv", min({f"f{index}" for index in range(6)}.difference(reserve))
    source.write_text(
        "".join(row for row in source.read_text().splitlines(True) if not row.startswith(f"{gone},"))
    )
    with pytest.raises(LeakError, match="The reserve has moved"):
        begin(project)
    project.change(split={"reserve": reserve})
    assert begin(project) == reserve


@pytest.mark.parametrize(
    ("split", "change", "edit"),
    [
        ({"by": "row", "reserve": 0.25}, {}, lambda text: re.sub(r"\n.*", "", text, count=1)),
        ({"by": "firm", "reserve": ["f5"]}, {"by": "row", "reserve": 0.1}, str),
        ({"by": "firm", "reserve": ["f5"]}, {"reserve": ["F4"]}, str.upper),
    ],
    ids=["rows shifted", "other units", "respelt"],
)
def test_a_reserve_that_development_may_have_trained_on_confirms_nothing(tmp_path, split, change, edit):
    project, _ = began(tmp_path, split)
    (project.folder / "firms.csv").write_text(edit((project.folder / "firms.csv").read_text()))
    project.change(split=change)
    assert "will be labelled exploratory" in project.foldseal("lock", "study.yaml").output


def test_a_run_without_the_reserve_spends_it(developed, tmp_path):
    project = developed.copy(tmp_path / "work")
    project.study_file.write_text(json.dumps(TABLE | {"split": {"by": "firm", "test": ["f0"]}}))
    project.quickly().study_file.write_text(developed.study_file.read_text())
    assert "will be labelled exploratory" in project.foldseal("lock", "study.yaml").output


def test_a_confirmed_study_is_scored_again_on_a_file_that_was_saved_anew(confirmed, tmp_path):
    (saved := tmp_path / "saved.csv").write_bytes(
        (confirmed.folder / "firms.csv").read_bytes().replace(b"\n", b"\r\n")
    )
    arguments = ["--sha256", confirmed.digest, "--source", saved, "--trust-code", "--score-only"]
    assert "the source changed" in confirmed.foldseal("replay", confirmed.bundle, *arguments).output


def test_a_lock_and_a_ledger_of_release_0_3_still_count(tmp_path):
    """That release confirmed this study, with other code."""
    project = Project.create(tmp_path)
    for file in Path(__file__).with_name("locked-by-0.3.0").iterdir():
        shutil.copy(file, tmp_path)
    earlier = json.loads((tmp_path / "study.ledger.json").read_text())
    assert "Run foldseal lock again" in project.foldseal("run", "study.yaml", expect=2).output
    assert "will be labelled exploratory" in project.foldseal("lock", "study.yaml").output
    assert project.quickly().summary["confirmation"]["status"] == "exploratory"
    assert json.loads((tmp_path / "study.ledger.json").read_text())[:2] == earlier
