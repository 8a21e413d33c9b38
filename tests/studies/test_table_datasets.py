import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import foldseal
from foldseal.errors import InputError
from foldseal.study.file import load_study
from tests.project import Project

OWN = """\
import os
import random
import signal

import numpy as np
import torch
from safetensors.torch import load_file


class Scans(torch.utils.data.Dataset):
    def __init__(self, rows, train):
        assert "y" not in rows
        self.paths, self.train = rows["scan"], train

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, row):
        scan = torch.from_numpy(np.load(self.paths[row]))
        if self.train:
            scan = scan + (torch.randn(8) + np.random.normal() + random.random()) / 10
        return scan


class Noted(Scans):
    def __init__(self, rows, train):
        super().__init__(rows, train)
        self.notes = rows["note"]

    def __getitem__(self, row):
        return {"scan": super().__getitem__(row), "letters": torch.tensor([*self.notes[row].encode()])}

    def collate(self, rows):
        letters = torch.nn.utils.rnn.pad_sequence([row["letters"] for row in rows], batch_first=True)
        return {"scan": torch.stack([row["scan"] for row in rows]), "letters": letters}


class WithOwnGenerator(Scans):
    rng = np.random.default_rng()

    def __getitem__(self, row):
        return super().__getitem__(row) + self.rng.random()


class WithTarget(Scans):
    def __getitem__(self, row):
        return super().__getitem__(row), 0


class Net(torch.nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(torch.nn.Dropout(0.1), torch.nn.Linear(inputs, outputs))


class Reader(Net):
    def __init__(self, inputs, outputs):
        super().__init__(9, outputs)

    def forward(self, scan, letters):
        return super().forward(torch.cat([scan, (letters == ord("N")).sum(1, keepdim=True)], 1))


class Pretrained(torch.nn.Sequential):
    def __init__(self, inputs, outputs):
        trunk, random_layer = torch.nn.Linear(8, 500), torch.nn.Linear(500, 16)
        trunk.load_state_dict(load_file("trunk.safetensors"))
        frozen = (layer.requires_grad_(False) for layer in (trunk, random_layer))
        super().__init__(*frozen, torch.nn.Linear(16, outputs))


def interrupt(after):
    def callback(learner, history):
        if len(history.epochs) == after:
            os.kill(os.getpid(), signal.SIGTERM)

    return callback


def idle(model, training, validation):
    pass
"""

LIGHTNING = """\
import lightning
import torch
from torch.utils.data import DataLoader


class Module(lightning.LightningModule):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.05)


def fit(model, training, validation, epochs):
    trainer = lightning.Trainer(max_epochs=epochs, accelerator="cpu")
    trainer.fit(Module(model), DataLoader(training, 16, shuffle=True), DataLoader(validation, 16))
"""


def scans(folder, arms, place="scans/", **sections):
    """90 files of two classes, beside a table that has no other feature worth having."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"scan": [f"{place}{row}.npy" for row in range(90)], "y": ["ill", "well"] * 45})
    table["note"] = ["NA" * (row % 3) + f"{row}" for row in range(90)]
    options = {"problem": "classification", "features": ["scan"], "epochs": 4, "learning_rate": 0.05}
    options |= {"model": "own:Net", "dataset": "own:Scans"}
    source = {"file_columns": ["scan"], "text_columns": ["note"]}
    project = Project.of_table(
        folder, table, source=source, options=options, arms=arms, split={"by": "row", "folds": 2}
    )
    project.change(**sections)
    (folder / place).mkdir(exist_ok=True)
    for row, name in enumerate(table.scan):
        np.save(folder / name, rng.normal(row % 2 * 2 - 1, 1, 8).astype(np.float32))
    trunk = {"weight": rng.normal(size=(500, 8)), "bias": np.zeros(500)}
    save_file(
        {name: tensor.astype(np.float32) for name, tensor in trunk.items()}, folder / "trunk.safetensors"
    )
    (folder / "own.py").write_text(OWN)
    (folder / "loop.py").write_text(LIGHTNING)
    return project


ARMS = {
    "plain": {},
    "noted": {"dataset": "own:Noted", "model": "own:Reader", "features": "all"},
    "pretrained": {"model": "own:Pretrained", "inputs": ["trunk.safetensors"]},
}


@pytest.fixture(scope="module")
def scanned(once):
    return once("scanned", lambda folder: scans(folder, ARMS, publish={"models": True}).quickly())


def test_each_model_learns_from_the_files(scanned):
    assert min(figures["accuracy"]["value"] for figures in scanned.summary["arms"].values()) > 0.9
    assert not [path for path in scanned.results.rglob("*") if path.suffix == ".npy"]


@pytest.mark.parametrize("arm", ARMS)
def test_a_loaded_model_reads_the_files_of_a_table(scanned, arm):
    model = foldseal.load(scanned.results, arm=arm, fold=0, trust_code=True)
    held = scanned.table("probabilities").query("arm == @arm and fold == 0 and `class` == 'well'")
    found = model.predict_proba(scanned.folder / "rows.csv")[held.item, 1]
    np.testing.assert_allclose(found, held.probability, atol=1e-6)


def test_frozen_weights_are_stored_only_if_they_are_random(scanned):
    fit = scanned.results / "fits/pretrained/fold-0/seed-0"
    layers = {name.split(".")[1] for name in load_file(fit / "model.safetensors") if name.startswith("net")}
    assert layers == {"1", "2"}
    assert (500, 8) not in [tensor.shape for tensor in load_file(fit / "state.safetensors").values()]


def test_a_changed_file_retrains_only_the_fold_that_trains_on_it(scanned, tmp_path):
    project = scanned.copy(tmp_path / "work")
    np.save(project.folder / f"scans/{min(project.units_of(0))}.npy", np.ones(8, np.float32))
    np.save(project.folder / "scans/unlisted.npy", np.ones(8, np.float32))
    assert {name.split("/")[2] for name in project.rerun().computed if name.endswith("train")} == {"fold-1"}


def test_workers_and_the_folder_change_no_bit(scanned, tmp_path):
    assert (
        scans(tmp_path, ARMS, publish={"models": True}, resources={"cores": 3}).quickly().digest
        == scanned.digest
    )


def test_an_interrupted_fit_resumes_to_the_same_weights(scanned, tmp_path):
    hooks = [{"use": "own:interrupt", "with": {"after": 2}}]
    project = scans(tmp_path, {"plain": {"hooks": hooks}}, resources={"cores": 2})
    for _ in range(2):
        with pytest.raises(RuntimeError):
            project.quickly()
    assert "Resuming after epoch 2" in "".join(
        path.read_text() for path in project.quickly().results.glob("attempts/fits/**/log.txt")
    )
    ours, theirs = (
        load_file(own.results / "fits/plain/fold-0/seed-0/model.safetensors") for own in (project, scanned)
    )
    np.testing.assert_equal(ours, theirs)


def test_a_fit_cannot_open_a_held_file(tmp_path):
    project = scans(tmp_path, {"main": {}})
    (tmp_path / "own.py").write_text(
        OWN.replace("self.paths[row])", 'self.paths[0].with_name(f"{row}.npy"))')
    )
    with pytest.raises(RuntimeError, match=r"scans/\d+\.npy"):
        project.quickly()


def test_lightning_trains_and_replays(tmp_path):
    project = scans(tmp_path / "study", {"main": {"fit": "loop:fit", "fit_options": {"epochs": 3}}}, place="")
    project.foldseal("run", "study.yaml")
    assert project.summary["arms"]["main"]["accuracy"]["value"] > 0.9
    history = json.loads((project.results / "fits/main/fold-0/seed-0/history.json").read_text())
    assert history["phases"][0]["stop"] == "finished"
    arguments = [project.bundle, "--sha256", project.digest, "--source", "rows.csv", "--source", "."]
    assert "byte for byte" in project.foldseal("replay", *arguments, "--trust-code").output


def test_an_own_loop_needs_no_dataset(fresh):
    (fresh.folder / "mine.py").write_text(
        "import torch\nNet = torch.nn.Linear\n\ndef fit(model, training, validation):\n"
        "    x, y = next(iter(torch.utils.data.DataLoader(training, 1000)))\n"
        "    model.weight.data, model.bias.data = torch.linalg.lstsq(x, y).solution.T, torch.zeros(1)\n"
    )
    fresh.change(arms={"own": {"model": "mine:Net", "fit": "mine:fit"}, "linear": {"hidden": []}})
    figures = fresh.quickly().summary["arms"]
    assert figures["own"]["rmse"]["value"] == pytest.approx(figures["linear"]["rmse"]["value"], rel=1e-4)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ({"dataset": "own:WithOwnGenerator"}, "other inputs for the same rows and seed"),
        ({"dataset": "own:WithTarget"}, "foldseal attaches that"),
        ({"dataset": None}, "only an arm with a dataset"),
        ({"fit": "own:idle"}, "left the model as it was"),
    ],
)
def test_broken_contracts(tmp_path, arm, message):
    with pytest.raises(RuntimeError, match=message):
        scans(tmp_path, {"main": arm}).quickly()


def test_a_missing_file_is_named_with_its_row(tmp_path):
    project = scans(tmp_path, {"main": {}})
    (tmp_path / "scans/3.npy").unlink()
    with pytest.raises(InputError, match=r'rows.csv, row 5 names "scans/3.npy"'):
        load_study(project.study_file)


def test_one_file_under_two_names_stays_in_one_fold(tmp_path):
    project = scans(tmp_path, {"main": {}})
    for row in range(1, 10):
        (tmp_path / f"scans/{row}.npy").write_bytes((tmp_path / "scans/0.npy").read_bytes())
    assert project.quickly().table("dataset/cohort").fold[:10].nunique() == 1
