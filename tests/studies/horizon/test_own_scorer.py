"""A store with arrays, and the user's own network that reads them."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

import foldseal
from foldseal.data.dataset import Source
from foldseal.data.streams import Stream
from foldseal.errors import InputError
from foldseal.studies.horizon import store
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.testing import assert_scorer_ignores_order
from foldseal.testing import assert_read_does_not_leak
from foldseal.training.snapshots import Snapshot
from tests.project import Project
from tests.studies.horizon.stores import of_scenes, write

MODELS = """\
import numpy
import torch
from torch import nn


class Looking(nn.Module):
    def __init__(self, contract, outputs, width=8):
        super().__init__()
        assert contract.candidate_arrays["patch"] == [2, 2]
        self.net = nn.Sequential(nn.Linear(6, width), nn.Tanh(), nn.Linear(width, outputs))

    def forward(self, seen):
        patch = seen.candidate_arrays["patch"].flatten(2)
        light = torch.stack([seen.state_arrays["light"] / 255, seen.steps_left / 2], dim=1)
        return self.net(torch.cat([patch, light[:, None].expand(-1, patch.shape[1], -1)], dim=2))


class Counting(Looking):
    def __init__(self, contract, outputs):
        super().__init__(contract, outputs)
        self.slope = nn.Parameter(torch.zeros(()))

    def forward(self, seen):
        return super().forward(seen) + self.slope * torch.arange(seen.present.shape[1])[:, None]


class Averaging(Looking):
    def forward(self, seen):
        outputs = super().forward(seen)
        return outputs - outputs.mean(dim=1, keepdim=True)


class Normalising(Looking):
    def __init__(self, contract, outputs):
        super().__init__(contract, outputs)
        self.norm = nn.BatchNorm1d(1)

    def forward(self, seen):
        assert torch.is_grad_enabled() or not self.training
        return super().forward(seen) + self.norm(seen.state_arrays["light"][:, None] / 255)[:, None]


class Pretrained(Looking):
    def __init__(self, contract, outputs):
        super().__init__(contract, outputs)
        self.net[0].weight = nn.Parameter(torch.tensor(numpy.load("trunk.npy")), requires_grad=False)


class Flat(Looking):
    def forward(self, seen):
        return super().forward(seen).flatten()
"""

STUDY = {
    "name": "tiny",
    "kind": "horizon",
    "source": {"path": "logs"},
    "split": {"test": ["d"]},
    "options": {"horizon": 2, "epochs": 25, "batch_size": 32, "learning_rate": 0.02},
    "arms": {"own": {"model": "models:Looking", "model_options": {"width": 16}}, "blind": {"hidden": [8]}},
    "compare": {"draws": 200},
}


def with_arrays(root, states, candidates):
    """The rewards show in the patches alone. A state's light follows its first candidate's cost."""
    write(root, states, candidates)
    first = {(row["scene"], row["state"]): row["cost"] for row in reversed(candidates)}
    with h5py.File(root / "features.h5", "r+") as file:
        file["candidate_arrays/patch"] = [np.diag([row["gain"], row["cost"]]) for row in candidates]
        file["state_arrays/light"] = np.array(
            [255 * first[row["scene"], row["state"]] for row in states], "u1"
        )
        file["features"][...] = 0
    return root


def project_of(folder, **arms):
    project = Project.create(folder, STUDY | ({"arms": arms} if arms else {}))
    (folder / "models.py").write_text(MODELS)
    with_arrays(folder / "logs", *of_scenes(*"abcd", chains=20))
    return project


def test_it_learns_what_only_the_arrays_show_and_can_be_deployed(tmp_path):
    project = project_of(tmp_path)
    regret = {arm: figures["regret"]["value"] for arm, figures in project.quickly().summary["arms"].items()}
    assert regret["own"] < 0.005 < 0.05 < regret["blind"]

    where = {"bundle": project.bundle, "sha256": project.digest, "fold": 0}
    with pytest.raises(InputError, match="trust_code"):
        foldseal.load(**where, arm="own")
    scorer = foldseal.load(**where, arm="own", trust_code=True)
    state = {
        "features": {"gain": [0, 0], "cost": [0, 0]},
        "legal": [True] * 2,
        "steps_left": 1,
        "version": "v1",
    }
    arrays = {"patch": [np.diag([0.1, 0.3]), np.diag([0.4, 0.1])], "light": 70}
    both = scorer.choose(**state, arrays=arrays).values
    assert both == pytest.approx([-0.2, 0.3], abs=0.08)
    assert scorer.choose(**state | {"legal": [True, False]}, arrays=arrays).values[0] == both[0]
    for wrong, cause in (({"light": 70}, 'lacks "patch"'), (arrays | {"patch": np.eye(2)}, r"\(2, 2, 2\)")):
        with pytest.raises(InputError, match=cause):
            scorer.choose(**state, arrays=wrong)
    assert foldseal.load(**where, arm="blind").choose(**state).best == 0


def test_batch_normalisation_trains_even_where_a_pass_has_one_state(tmp_path):
    project = project_of(tmp_path, main={"model": "models:Normalising", "batch_size": 3, "epochs": 3})
    assert project.quickly().summary["arms"]["main"]["regret"]["value"] < 0.03


def test_frozen_pretrained_weights_stay_frozen_in_both_networks_and_are_not_saved(tmp_path):
    project = project_of(tmp_path, main={"model": "models:Pretrained", "inputs": ["trunk.npy"], "epochs": 3})
    np.save(tmp_path / "trunk.npy", np.eye(8, 6, dtype="f4"))
    saved = Snapshot.read(project.quickly().results / "fits/main/fold-0/seed-0/model.safetensors").weights
    assert {name for name in saved if name.endswith("weight")} == {
        "net.net.2.weight",
        "behaviour.net.2.weight",
    }


def test_an_output_of_another_shape_is_named(tmp_path):
    with pytest.raises(RuntimeError, match="must give a tensor of the shape"):
        project_of(tmp_path, main={"model": "models:Flat"}).quickly()


@pytest.mark.parametrize(("name", "cause"), [("Counting", "candidates' order"), ("Averaging", "the padding")])
def test_the_helper_finds_what_a_value_must_not_depend_on(tmp_path, name, cause):
    project = project_of(tmp_path, sound={"model": "models:Looking"}, towers={"network": "towers"})
    assert_scorer_ignores_order(project.study_file)
    project.change(arms={"faulty": {"model": f"models:{name}"}})
    with pytest.raises(AssertionError, match=f'"faulty".*{cause}'):
        assert_scorer_ignores_order(project.study_file)


def test_arrays_stay_on_disk_and_follow_their_rows_across_roots(tmp_path):
    states, candidates = of_scenes("b", "a")
    early, late = (
        [[row for row in rows if (row["state"] < "3") == side] for rows in (states, candidates)]
        for side in (True, False)
    )
    roots = with_arrays(tmp_path / "early", *early), with_arrays(tmp_path / "late", late[0][::-1], late[1])
    log = Log.of(store.read(Source(roots[0], {}, further=roots[1:])))
    (patch,), (light,) = log.offers.candidate_arrays.values(), log.offers.state_arrays.values()
    assert isinstance(patch, Stream)
    gain, cost = np.array([np.diag(row) for row in patch]).T
    assert (gain - cost)[log.labelled] == pytest.approx(log.rewards[log.labelled], abs=1e-6)
    assert list(light) == pytest.approx(255 * cost[log.offers.first], abs=1)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("state_arrays/short", np.zeros((2, 4)), '"state_arrays/short" in features.h5 has 2'),
        ("state_arrays/gain", np.zeros(18), 'two features named "gain"'),
        ("state_arrays/words", ["a"] * 18, "no array of numbers"),
        ("state_arrays/hole", np.full(18, np.nan), 'row 1: the array "hole" has a value that is not finite'),
    ],
)
def test_a_broken_array_is_refused(tmp_path, key, value, cause):
    with h5py.File(with_arrays(tmp_path, *of_scenes("a")) / "features.h5", "r+") as file:
        file[key] = value
    with pytest.raises(InputError, match=cause):
        [list(array) for array in Log.of(store.read(Source(tmp_path, {}))).offers.state_arrays.values()]


def test_held_arrays_reach_no_training_view(tmp_path):
    def poison(source, held, scratch):
        states, candidates = of_scenes(*"abcd", chains=20)
        ruined = [row | {"gain": 1e9} if row["scene"] in held else row for row in candidates]
        return replace(source, path=with_arrays(scratch / "logs", states, ruined))

    assert_read_does_not_leak(project_of(tmp_path).study_file, poison)
