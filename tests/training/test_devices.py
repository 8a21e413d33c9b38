"""Each kind's learner and predictor on a stand-in for a GPU, which refuses to mix devices."""

import json
import shutil

import numpy as np
import pytest
import torch
from msgspec import structs

import foldseal
from foldseal.bundle import replayed
from foldseal.bundle.opened import Opened
from foldseal.cli.bundles import _is_within_a_gpus_tolerance
from foldseal.errors import ChangedError, InputError
from foldseal.format.receipts import Receipt
from foldseal.provenance.code import require_environment
from foldseal.training.adam import AdamW
from foldseal.training.determinism import GlobalStreams
from foldseal.training.gradient import GradientLearner
from foldseal.training.state import read_state, write_state
from tests.mock_gpu import OnDevice, mock_gpu
from tests.on_devices import STUDIES, figures, on
from tests.project import LAKES, TABLE, Project


def test_the_stand_in_is_strict():
    with mock_gpu("mps"):
        there = torch.ones(2, device="mps")
        assert (there + there).tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()
        with pytest.raises(TypeError, match="float64"):
            there.double()


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_the_figures_of_the_cpu(once, tmp_path, name, device):
    expected = once(f"{name}-on-cpu", lambda folder: STUDIES[name](folder).quickly())
    project = on(device, STUDIES[name](tmp_path))
    with mock_gpu(device):
        project.quickly()
    assert figures(project) == pytest.approx(figures(expected), rel=1e-3, abs=1e-4)


def test_a_loaded_model_computes_on_the_device_that_is_named(finished):
    rows = {"a": [1.2], "b": [1.7]}
    expected = foldseal.load(finished.results, fold=0).predict(rows)
    with mock_gpu("cuda"):
        model = foldseal.load(finished.results, fold=0, device="cuda")
        made = OnDevice.made
        assert model.predict(rows) == pytest.approx(expected)
        assert OnDevice.made > made
    with pytest.raises(InputError, match="no such device"):
        foldseal.load(finished.results, fold=0, device="cuda:99")


def test_a_cuda_fit_admits_any_build_of_torch_and_its_receipts_name_the_one_that_ran(tmp_path):
    project = Project.create(tmp_path, TABLE | {"split": {"folds": 2, "by": "firm"}})
    project.change(options={"device": "cuda"})
    with mock_gpu("cuda"):
        project.quickly()
        digest = project.digest
        shutil.rmtree(project.results)
        project.quickly()
    assert project.digest == digest
    trained, scored = (
        Receipt.read(project.bundle / f"data/fits/main/fold-0/seed-0/{stage}.receipt.json")
        for stage in ("train", "score")
    )
    assert trained.code.libraries["torch"] == torch.__version__.partition("+")[0] + "+*"
    assert (trained.builds, scored.builds) == ({"torch": torch.__version__}, {})
    with pytest.raises(ChangedError, match=r"planned with torch 1\.0"):
        require_environment(structs.replace(trained.code, libraries={"torch": "1.0+*"}))

    opened = Opened.consistent(project.results)
    summary = opened.found.summary
    assert replayed.trained_on_a_gpu(opened) == {"main"}
    rmse = summary.arms["main"]["rmse"]
    moved = summary.arms["main"] | {"rmse": structs.replace(rmse, value=0.75 * rmse.value + 0.25 * rmse.low)}
    assert _is_within_a_gpus_tolerance(
        opened, project.results, structs.replace(summary, arms={"main": moved})
    )
    far = summary.arms["main"] | {"rmse": structs.replace(rmse, value=rmse.high)}
    assert not _is_within_a_gpus_tolerance(
        opened, project.results, structs.replace(summary, arms={"main": far})
    )
    assert replayed.largest_shift(summary, structs.replace(summary, arms={"main": moved})) == pytest.approx(
        0.25
    )


def test_a_checkpoint_from_a_host_with_more_gpus_resumes(monkeypatch):
    restored = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", restored.extend)
    streams = GlobalStreams()
    streams.restore(streams.state() | {"cuda": [np.array([gpu], np.uint8) for gpu in range(4)]})
    assert [stream.tolist() for stream in restored] == [[0]]


def test_a_model_in_bfloat16_is_saved_and_resumed(tmp_path):
    def learner():
        model = torch.nn.Linear(3, 1).bfloat16()
        rows = torch.linspace(-1, 1, 24).reshape(8, 3).bfloat16()
        return GradientLearner(
            model, AdamW(model.parameters(), 0.1), lambda at: model(rows[at]).square().mean(), 8, 4
        )

    first, second = learner(), learner()
    first.epoch(0, np.random.default_rng(0))
    write_state(tmp_path / "state", first.state())
    second.restore(read_state(tmp_path / "state"))
    assert first.epoch(1, np.random.default_rng(1)) == second.epoch(1, np.random.default_rng(1))
    assert second.model.weight.dtype == torch.bfloat16


def test_horizon_trains_under_bfloat16(tmp_path):
    project = Project.create(tmp_path, LAKES)
    project.change(options={"precision": "bfloat16"})
    history = json.loads((project.quickly().results / "fits/main/fold-0/seed-0/history.json").read_text())
    assert all(epoch["gradient_norm"] > 0 for epoch in history["epochs"])
