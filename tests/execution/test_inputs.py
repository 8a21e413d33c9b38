"""Declared inputs count by content, and follow a model into `load` and `replay`."""

import json
import os
import shutil

import numpy as np
import pytest

import foldseal
from foldseal.errors import InputError
from foldseal.execution.controller import Run
from foldseal.study.file import load_study
from tests.project import TABLE, Project, edit_in_disguise

MODEL = """\
import os
from pathlib import Path

import torch


class Net(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        shift = float((Path(__file__).parent / "../common/shift.txt").read_text())
        self.offset = shift + sum(float(path.read_text()) for path in Path("trunk").iterdir())
        self.offset *= float(os.environ["GAIN"])

    def forward(self, x):
        return super().forward(x) + self.offset
"""

STUDY = TABLE | {
    "split": {"test": ["f0", "f1"], "by": "firm"},
    "options": {"target": "y", "features": ["a", "b"], "epochs": 2, "select": "last"}
    | {"inputs": ["trunk", "../common/shift.txt"], "environment": {"GAIN": "2"}},
    "arms": {"linear": {"hidden": []}, "main": {"model": "model:Net"}},
}


def create(base):
    project = Project.create(base / "study", STUDY)
    for name, text in {
        "study/model.py": MODEL,
        "study/trunk/a.txt": "0.25",
        "common/shift.txt": "0.5",
    }.items():
        (base / name).parent.mkdir(exist_ok=True)
        (base / name).write_text(text)
    return project


@pytest.fixture
def project(tmp_path):
    return create(tmp_path / "authors").quickly()


def test_other_content_refits_just_the_arm_that_runs_the_users_code(project):
    first = project.digest
    for change in (
        lambda: edit_in_disguise(project.folder / "../common/shift.txt", b"0.5", b"0.7"),
        lambda: edit_in_disguise(project.folder / "trunk/a.txt", b"25", b"75"),
        lambda: (project.folder / "trunk/b.txt").write_text("1"),
    ):
        change()
        assert {job.split("/")[1] for job in project.rerun().computed if "/" in job} == {"main"}
    (project.folder / "trunk/b.txt").unlink()
    (project.folder / "trunk/a.txt").write_text("0.25")
    (project.folder / "../common/shift.txt").write_text("0.5")
    assert not project.rerun().computed
    assert project.digest == first


def test_load_and_replay_find_the_inputs_by_digest_or_ask(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, where = (
        {"a": [1.0], "b": [2.0]},
        {"sha256": project.digest, "fold": 0, "arm": "main", "trust_code": True},
    )
    expected = foldseal.load(project.bundle, **where).predict(rows)
    assert "GAIN" not in os.environ

    reviewer = Project(tmp_path / "far/away/from/the/authors")
    moved = shutil.copytree(project.bundle, reviewer.folder / "bundle")
    given = [shutil.copytree(project.folder / "trunk", tmp_path / "far/x"), tmp_path / "far/y"]
    given[1].write_text("0.6")
    with pytest.raises(InputError, match=r'"../common/shift.txt", and none with the SHA-256 .* inputs='):
        foldseal.load(moved, inputs=given, **where)
    given[1].write_text("0.5")
    assert np.array_equal(foldseal.load(moved, inputs=given, **where).predict(rows), expected)

    source = shutil.copy(project.folder / "firms.csv", reviewer.folder)
    replay = ["replay", moved, "--sha256", project.digest, "--source", source, "--trust-code", "--score-only"]
    assert "give that with --items" in reviewer.foldseal(*replay, expect=2).output
    replay += ["--items", project.results, "--input", given[1]]
    assert '"trunk", and none' in reviewer.foldseal(*replay, expect=2).output
    assert "are those of the sealed models" in reviewer.foldseal(*replay, "--input", given[0]).output


def test_a_lock_freezes_the_inputs(tmp_path, monkeypatch):
    project = create(tmp_path)
    project.change(split={"reserve": ["f5"]})
    project.foldseal("lock", "study.yaml")
    assert project.quickly().summary["confirmation"]["status"] == "confirmatory"
    (project.folder / "trunk/a.txt").write_text("1")
    monkeypatch.chdir(project.folder)
    assert Run(project.study_file).graph.jobs["summarize"].settings["confirmation"]["status"] == "exploratory"


@pytest.mark.parametrize("declared", ["hf://some/model", "~/cache/hub/models--some--model"])
def test_a_model_of_the_hub_is_in_the_jobs_own_cache(tmp_path, monkeypatch, declared):
    model = tmp_path / "cache/hub/models--some--model"
    (model / "snapshots/1").mkdir(parents=True)
    (model / "blob").write_text("1")
    (model / "snapshots/1/slack").symlink_to("../../blob")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    project = Project.create(tmp_path / "study", TABLE | {"split": STUDY["split"]})
    path = "~/.cache/huggingface/hub/models--some--model/snapshots/1/slack"
    (project.folder / "my_limits.py").write_text(
        f"import os\nSLACK = int(open(os.path.expanduser({path!r})).read())"
    )
    project.change(options={"inputs": [declared]})
    history = json.loads((project.quickly().results / "fits/main/fold-0/seed-0/history.json").read_text())
    assert len(history["epochs"]) == 4


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("firms.csv", "may not read the study's source"),
        (".", "holds .* may not read the study's source, its results or the store"),
        ("copy.csv", "is the study's source .* or a copy"),
        ("results/tiny/scores.parquet", "which this very study wrote"),
        ("absent.npy", "there is no .*absent.npy"),
        ("hf://no/model", "hf download no/model"),
    ],
)
def test_what_cannot_be_an_input(fresh, monkeypatch, declared, message):
    monkeypatch.chdir(fresh.folder)
    shutil.copy("firms.csv", "copy.csv")
    fresh.results.mkdir(parents=True)
    (fresh.results / "scores.parquet").touch()
    fresh.change(options={"inputs": [declared]})
    with pytest.raises(InputError, match=message):
        load_study(fresh.study_file)
