"""`make test-gpu`: each kind's learner on a real CUDA device."""

import json

import pytest
import torch

import foldseal
from tests.on_devices import STUDIES, figures, on
from tests.project import TABLE, Project, failing_in_epoch_three


@pytest.fixture(autouse=True)
def _a_gpu():
    assert torch.cuda.device_count(), "These tests need a CUDA device, and a build of torch that can use it."


def ran(project, expect=0):
    """Through the command line, since CUDA does not survive a fork of this process."""
    project.foldseal("run", "study.yaml", expect=expect)
    return project


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_trains_and_is_scored_there(tmp_path, name):
    project = ran(on("cuda", STUDIES[name](tmp_path / "cuda")))
    assert figures(project).keys() == figures(ran(STUDIES[name](tmp_path / "cpu"))).keys()
    for log in project.results.glob("attempts/fits/*/*/*/train/*/epochs.jsonl"):
        assert json.loads(log.read_text().splitlines()[-1])["peak_gpu_bytes"] > 0


def test_a_fit_resumes_replays_and_loads(tmp_path):
    project = on("cuda", Project.create(tmp_path, TABLE))
    flag = failing_in_epoch_three(project)
    ran(project, expect=1)
    flag.unlink()
    logs = ran(project).results.glob("attempts/fits/*/*/*/train/*/log.txt")
    assert any("Resuming after epoch 2." in log.read_text() for log in logs)

    given = [project.bundle, "--sha256", project.digest, "--source", "firms.csv", "--trust-code"]
    project.foldseal("replay", *given)
    rows = {"a": [1.2], "b": [1.7]}
    here, there = (
        foldseal.load(project.results, fold=0, device=own).predict(rows) for own in ("cpu", "cuda")
    )
    assert there == pytest.approx(here, rel=1e-4)


def test_a_scene_in_bfloat16_passes_its_smoke_run(tmp_path):
    project = on("cuda", STUDIES["scene"](tmp_path))
    project.change(options={"precision": "bfloat16"})
    assert "ran for a few steps" in project.foldseal("run", "study.yaml", "--smoke").output
