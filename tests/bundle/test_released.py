"""Bundles that releases sealed. The archives are never regenerated."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import foldseal
from foldseal.format.bag import FORMAT
from foldseal.format.documents import as_json, read_document
from foldseal.format.locking import Lock
from foldseal.format.summary import Summary
from foldseal.reserve.ledger import DEVELOPMENT, Entry, users
from foldseal.studies.safety import live
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.safety.games.gathering import Gathering
from foldseal.studies.scene.cameras import Camera, pinhole, rigid
from foldseal.studies.scene.windows import Context
from foldseal.verify.verifier import verify

ARCHIVES = Path(__file__).with_name("released")
DIGESTS = dict(reversed(line.split()) for line in (ARCHIVES / "digests.txt").read_text().splitlines())


def unpacked(name, folder):
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / DIGESTS[name]


def loaded(name, folder, **choice):
    return foldseal.load(unpacked(name, folder), sha256=DIGESTS[name], fold=0, **choice)


def test_every_format_has_a_bundle_here():
    assert {name.split("-")[1] for name in DIGESTS} == {str(version) for version in range(1, FORMAT + 1)}
    assert {path.name for path in ARCHIVES.glob("*.tar.xz")} == {f"{name}.tar.xz" for name in DIGESTS}


@pytest.mark.parametrize(("name", "digest"), DIGESTS.items())
def test_a_released_bundle_verifies(tmp_path, name, digest):
    bundle = unpacked(name, tmp_path)
    assert verify(bundle, digest).summary.arms["main"]
    path = bundle / "data/summary.json"
    assert as_json(read_document(path, Summary)) == json.loads(path.read_text())


def test_a_released_lock_and_ledger_still_know_the_reserve(tmp_path):
    bundle = unpacked("format-4-table", tmp_path)
    assert Lock.read(tmp_path / "study.lock.json") == Lock.read(bundle / "data/lock.json")
    ledger = read_document(tmp_path / "study.ledger.json", list[Entry])
    assert users(ledger, ["f0"], "firm", None, positional=False) == [DEVELOPMENT]
    (plan,) = users(ledger, ["f5"], "firm", None, positional=False)
    assert plan != DEVELOPMENT


def test_a_released_scorer_loads(tmp_path):
    scorer = loaded("format-1-horizon", tmp_path)
    features = dict.fromkeys(scorer.contract.names, (0.5, 1))
    assert scorer.choose(features, [False, True], 1, version="frozenlake/1").best == 1


def test_a_released_scorer_gives_the_values_that_it_did(tmp_path):
    scorer = loaded("format-4-horizon", tmp_path)
    features = dict.fromkeys(scorer.contract.names, (0.5, 1))
    choice = scorer.choose(features, [True, True], 1, version="frozenlake/1")
    assert choice.values == pytest.approx([-1.121563, -0.588783], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "given"),
    [  # the third row is from far outside the training range
        ("format-1-table", [6.51075571399031, 6.6346248346782275, 6.714837345265811, 6.464225951112836]),
        ("format-2-table", [6.483646197365626, 6.459334620402964, 6.7462148170586, 6.480161015890943]),
    ],
)
def test_a_released_table_model_predicts_what_it_did(tmp_path, name, given):
    model = loaded(name, tmp_path, arm="main", seed=0)
    rows = {"a": [1.25, 1.75, 40, None], "b": [1.5, 1, -30, 2]}
    assert model.predict(rows) == pytest.approx(given, rel=1e-6)


def test_a_released_tuned_model_predicts_what_it_did(tmp_path):
    model = loaded("format-4-table", tmp_path, arm="tuned")
    assert model.predict({"a": [1.25, None], "b": [1.5, 2]}) == pytest.approx([6.051184, 6.157491], rel=1e-6)


def test_a_released_classifier_predicts_what_it_did(tmp_path):
    model = loaded("format-3-table", tmp_path, seed=0)
    probabilities = model.predict_proba({"a": [1.25, 40], "b": [1.5, -30]})[:, 1]
    assert probabilities == pytest.approx([0.5020511147061838, 0.9849480827971855], rel=1e-6)


@pytest.mark.parametrize(("name", "choice"), [("causal", {}), ("psf", {"part": "north", "arm": "main"})])
def test_a_released_model_loads(tmp_path, name, choice):
    assert loaded(f"format-3-{name}", tmp_path, **choice).config


def test_a_released_flow_gives_the_likelihood_that_it_did(tmp_path):
    rows = pd.DataFrame({"x": [0.0, 1], "t": [0, 1], "y": [0.5, -1]})
    assert loaded("format-4-causal", tmp_path).nll(rows) == pytest.approx(3.155429, rel=1e-5)


def test_a_released_psf_has_the_peak_and_the_place_that_it_did(tmp_path):
    psf = loaded("format-4-psf", tmp_path, items=tmp_path / "items")
    found = [psf.at(40, 50).max(), *psf.displacement(40, 50)[0]]
    assert found == pytest.approx([0.239193, 0.113902, -0.071516], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        (
            "format-3-scene",
            [0.553505, 0.540662, 0.416368, 0.437877, 0.181736, -0.181116, -0.036994, -0.982766],
        ),
        ("format-4-scene", [0.749923, 0.473191, 0.57533, 0.563156, 0.472446, -0.688135, -0.725217, 0.023018]),
    ],
)
def test_a_released_scene_model_renders_what_it_did(tmp_path, name, given):
    images = np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), dtype=np.uint8)
    matrix = pinhole(30, 30, 15.5, 11.5, (24, 32))
    cameras = [Camera(matrix, rigid(np.eye(3), [x, 0, 0])) for x in (5, 5.3, 5.8)]
    view = loaded(name, tmp_path).view(Context(images, cameras), cameras[1], (1, 2))
    assert [*view.depth[0], *view.colour[0, 0], *view.normal[0, 0]] == pytest.approx(given, abs=1e-4)


@pytest.mark.parametrize(("name", "game"), [("format-2-safety", Congestion), ("format-4-safety", Gathering)])
def test_a_released_shield_plays_the_episodes_that_it_did(tmp_path, name, game):
    team = loaded(name, tmp_path, arm="shielded", seed=0)
    sealed = pq.read_table(tmp_path / DIGESTS[name] / "data/fits/shielded/fold-0/seed-0/episodes.parquet")
    again = live.sample(game(steps=6), team, len(sealed)).episodes
    assert again["reward"].tolist() == sealed["reward"].to_pylist()
