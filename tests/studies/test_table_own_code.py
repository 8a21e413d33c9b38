"""The study that `init` writes: categories, gaps and the user's own model, loss and metric."""

import csv
import json
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

import foldseal
from foldseal.errors import InputError
from foldseal.format.model_header import read_header
from tests.project import Project

OWN = """\
import numpy as np


def nothing(output, target):
    return 0 * output.sum(dim=1)


def brier(probabilities, true_class):
    return ((probabilities - np.eye(2)[true_class]) ** 2).sum(axis=1)
"""


@pytest.fixture(scope="module")
def plants(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("plants"))
    project.foldseal("init", ".")
    study = YAML(typ="safe").load(project.study_file) | {
        "name": "tiny",
        "evaluate": {"metrics": {"brier": "own:brier"}},
    }
    study["arms"]["idle"] = {"loss": "own:nothing", "epochs": 1}
    study["compare"] |= {"draws": 500, "in_training": True}
    project.study_file.write_text(json.dumps(study))
    (project.folder / "own.py").write_text(OWN)
    with (project.folder / "plants.csv").open("a") as file:
        file.write("garden-01,7.5,5,peat,\ngarden-01,7.25,5,Loam ,YES\n")
    return project.quickly()


def test_the_users_model_finds_what_the_linear_one_cannot(plants):
    assert [contrast["verdict"] for contrast in plants.summary["contrasts"]] == ["better", "better"]
    assert {contrast["level"] for contrast in plants.summary["contrasts"]} == {0.975}
    assert plants.summary["arms"]["mine"]["accuracy"]["unscored"] == 1


def test_the_users_loss_and_metric_are_used(plants):
    assert (
        json.loads((plants.results / "fits/idle/fold-0/seed-0/history.json").read_text())["epochs"][0]["loss"]
        == 0
    )
    scores = pq.read_table(plants.results / "scores.parquet").drop_null()
    assert scores["brier"].to_numpy() == pytest.approx(2 * (1 - np.exp(-scores["log_loss"].to_numpy())) ** 2)


def test_encoders_know_only_their_training_rows(plants):
    rows = list(csv.DictReader((plants.folder / "plants.csv").open()))
    for fold in range(3):
        held, path = plants.units_of(fold), plants.results / f"fits/mine/fold-{fold}/seed-0/model.safetensors"
        held |= set(json.loads(path.with_name("history.json").read_text())["validation_units"])
        config = read_header(path)["config"]
        assert (sorted(config["categories"]["soil"]), config["classes"]) == (
            ["clay", "loam", "sand"],
            ["no", "yes"],
        )
        water = [
            float(row["water"])
            for row in rows
            if row["garden"] not in held and row["water"] and row["flowered"]
        ]
        assert foldseal.training.state.read_tensors(path)["inputs.mean"][1] == pytest.approx(np.mean(water))


def test_in_training_scores_are_those_of_the_other_folds_models(plants):
    table = pq.read_table(plants.results / "in_training.parquet").to_pylist()
    row = next(row for row in table if row["arm"] == "linear" and row["item"] == 0)
    truth = next(csv.DictReader((plants.folder / "plants.csv").open()))["flowered"]
    models = (
        foldseal.load(plants.bundle, sha256=plants.digest, arm="linear", fold=fold) for fold in range(3)
    )
    losses = [
        -np.log(model.predict_proba(plants.folder / "plants.csv")[0, model.classes.index(truth)])
        for model in models
    ]
    assert row["log_loss"] == pytest.approx(losses.pop(row["fold"]), rel=1e-5)
    assert row["log_loss_in_training"] == pytest.approx(np.median(losses), rel=1e-5)


def test_the_users_model_loads_only_when_trusted(plants):
    where = {"bundle": plants.bundle, "sha256": plants.digest, "fold": 0}
    with pytest.raises(InputError, match="Say which arm"):
        foldseal.load(**where)
    with pytest.raises(InputError, match="trust_code=True"):
        foldseal.load(**where, arm="mine")
    model = foldseal.load(**where, arm="mine", trust_code=True)
    new = {
        "Soil": ["LOAM", "gravel", None],
        "light": [11, 2, None],
        "water": [5, 0, None],
        "note": [1, "a", []],
    }
    assert model.predict(new).tolist()[:2] == ["yes", "no"]
    assert "model" not in sys.modules
    foldseal.load(**where, arm="linear")  # which verifies again: nothing was written into the bundle


def test_the_same_file_as_a_spreadsheet_saves_it_gives_the_same_scores(plants, tmp_path):
    project = plants.copy(tmp_path / "work")
    header, *rows = (
        (plants.folder / "plants.csv").read_text().replace(",", ";").replace(".", ",").splitlines()
    )
    rows[3] = rows[3].replace("garden-01", "Garden-01 ")
    lines = ["\ufeffPlants, 2026;;;;", "", header.upper(), *rows[:9], ";;;;", *rows[9:], ""]
    (project.folder / "plants.csv").write_bytes("\r\n".join(lines).encode())
    project.quickly()
    assert (project.results / "scores.parquet").read_bytes() == (
        plants.results / "scores.parquet"
    ).read_bytes()
