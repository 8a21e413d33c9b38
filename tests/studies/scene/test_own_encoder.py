"""The user's own encoder: the one in the docs, and some that break the contract."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import foldseal
from foldseal.data.hdf5 import read_dataset
from foldseal.data.masks import keep
from foldseal.errors import InputError
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.encoders.building import state_of
from foldseal.studies.scene.renderer import State
from foldseal.studies.scene.scores import score
from foldseal.studies.scene.start import start
from foldseal.studies.scene.testing import assert_invariant
from foldseal.training.snapshots import Snapshot
from tests.project import Project
from tests.studies.scene.small import SCENES, admitted
from tests.test_docs import write_files

GRID = (4, 4, 4)
BOX = Box(np.zeros(3), np.ones(3))


def test_the_encoder_in_the_docs_trains_loads_and_leaves_its_pretrained_weights_out(tmp_path):
    write_files("own-encoder.md", tmp_path)
    torch.manual_seed(0)
    torch.save(torch.nn.Conv2d(3, 8, 3).state_dict(), tmp_path / "trunk.pt")
    subprocess.run([sys.executable, "check.py"], cwd=tmp_path, check=True)
    project = Project(tmp_path)
    project.results = tmp_path / "results/lifted"
    project.quickly()

    (stored,) = project.bundle.glob("data/fits/own/*/*/*.safetensors")
    assert {name.split(".")[0] for name in Snapshot.read(stored).weights} == {"head"}
    model = foldseal.load(project.bundle, sha256=project.digest, fold=0, trust_code=True)
    held = keep(read_dataset(project.results / "dataset/dataset.h5"), project.units_of(0))
    again = score(model, held, model.config)["scores"]["point_error"].mean()
    assert again == pytest.approx(project.summary["arms"]["own"]["point_error"]["value"], rel=1e-5)
    assert_invariant(model.encoder, (24, 32))


def fog(level, box=BOX):
    return State(torch.full(GRID, float(level)), torch.zeros(3, *GRID), torch.zeros(GRID), box)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (torch.zeros(GRID), "must return a .*State, and returns Tensor"),
        (replace(fog(0), density=torch.zeros(1, *GRID)), r"density .* \(4, 4, 4\), and is \(1, 4, 4, 4\)"),
        (replace(fog(0), log_variance=None), "log_variance .* is NoneType"),
        (replace(fog(0), colour=torch.full((3, *GRID), 255.0)), "from 0 to 1"),
        (fog(0, replace(BOX, high=np.full(3, 2))), "the box that it was given"),
    ],
)
def test_what_is_no_state_is_refused(returned, message):
    with pytest.raises(InputError, match=message):
        state_of(lambda *_: returned, {"encoder": "own:Net", "grid": GRID}, None, BOX)
    with pytest.raises(InputError, match=message):
        assert_invariant(Returning(returned), (12, 16))


class Returning(torch.nn.Module):
    def __init__(self, returned):
        super().__init__()
        self.returned = returned

    def forward(self, context, box):
        return self.returned


class Fog(torch.nn.Module):
    def __init__(self, grid, level=0.0, learns=True):
        super().__init__()
        self.level = torch.nn.Parameter(torch.tensor(level), requires_grad=learns)

    def forward(self, context, box):
        return fog(self.level.item(), box)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"levle": 1}, "model_options by name: .*'levle'"),
        ({"learns": False}, "no parameter to train"),
        ({"level": np.nan}, "density .* is not finite"),
    ],
)
def test_an_encoder_that_cannot_train_is_refused_at_the_start(tmp_path, arguments, message):
    dataset, options = admitted(tmp_path)
    with pytest.raises(InputError, match=message):
        start(dataset, options | {"grid": GRID, "model": f"{__name__}:Fog", "model_options": arguments})


class Flawed(torch.nn.Module):
    def __init__(self, level):
        super().__init__()
        self.level = level

    def forward(self, context, box):
        return fog(self.level(self, context), box)


def remembers(encoder, context):
    encoder.seen = getattr(encoder, "seen", set()) | {context.images.tobytes()}
    return len(encoder.seen)


def scribbles(_, context):
    context.images[0] = 0
    return 0


@pytest.mark.parametrize(
    ("level", "cause"),
    [
        (lambda *_: torch.rand(()), "second call"),
        (remembers, "given before"),
        (lambda _, context: np.sin(1e15 * context.cameras[1].position.sum()), "rigid motion"),
        (lambda _, context: context.cameras[1].position[0], "order of the views"),
        (scribbles, "changes the context"),
    ],
)
def test_the_helper_names_what_an_encoder_wrongly_depends_on(level, cause):
    torch.manual_seed(0)
    with pytest.raises(AssertionError, match=cause):
        assert_invariant(Flawed(level), (12, 16))


def test_model_options_need_a_model(tmp_path):
    with pytest.raises(InputError, match=r"Name it in options\.model"):
        admitted(tmp_path, SCENES | {"arms": {"main": {"model_options": {"channels": 8}}}})
