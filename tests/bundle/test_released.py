"""Bundles that earlier releases sealed. The archives are never regenerated."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import foldseal
from foldseal.format.bag import FORMAT
from foldseal.format.documents import as_json, read_document
from foldseal.format.summary import Summary
from foldseal.studies.safety import live
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.scene.cameras import Camera, pinhole, rigid
from foldseal.studies.scene.windows import Context
from foldseal.verify.verifier import verify

ARCHIVES = Path(__file__).with_name("released")
DIGESTS = dict(reversed(line.split()) for line in (ARCHIVES / "digests.txt").read_text().splitlines())


@pytest.mark.parametrize(("name", "digest"), DIGESTS.items())
def test_a_released_bundle_verifies(tmp_path, name, digest):
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert verify(tmp_path / digest, digest).summary.arms["main"]
    path = tmp_path / digest / "data/summary.json"
    assert as_json(read_document(path, Summary)) == json.loads(path.read_text())


def test_a_released_scorer_loads(tmp_path):
    with tarfile.open(ARCHIVES / "format-1-horizon.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    scorer = foldseal.load(tmp_path / DIGESTS["format-1-horizon"], sha256=DIGESTS["format-1-horizon"], fold=0)
    features = dict.fromkeys(scorer.contract.names, (0.5, 1))
    assert scorer.choose(features, [False, True], 1, version="frozenlake/1").best == 1


@pytest.mark.parametrize(
    ("name", "given"),
    [  # as release 0.3.0 predicted, the third row from far outside the training range
        ("format-1-table", [6.51075571399031, 6.6346248346782275, 6.714837345265811, 6.464225951112836]),
        ("format-2-table", [6.483646197365626, 6.459334620402964, 6.7462148170586, 6.480161015890943]),
    ],
)
def test_a_released_table_model_predicts_what_it_did(tmp_path, name, given):
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    model = foldseal.load(tmp_path / DIGESTS[name], sha256=DIGESTS[name], arm="main", fold=0, seed=0)
    rows = {"a": [1.25, 1.75, 40, None], "b": [1.5, 1, -30, 2]}
    assert model.predict(rows) == pytest.approx(given, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "choice"), [("causal", {}), ("psf", {"part": "north", "arm": "main"}), ("scene", {})]
)
def test_a_released_model_loads(tmp_path, name, choice):
    with tarfile.open(ARCHIVES / f"format-3-{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    digest = DIGESTS[f"format-3-{name}"]
    assert foldseal.load(tmp_path / digest, sha256=digest, fold=0, **choice).config


def test_every_earlier_format_has_a_bundle_here():
    assert {name.split("-")[1] for name in DIGESTS} >= {str(version) for version in range(1, FORMAT)}


def test_a_released_classifier_predicts_what_it_did(tmp_path):
    with tarfile.open(ARCHIVES / "format-3-table.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    digest = DIGESTS["format-3-table"]
    model = foldseal.load(tmp_path / digest, sha256=digest, fold=0, seed=0)
    probabilities = model.predict_proba({"a": [1.25, 40], "b": [1.5, -30]})[:, 1]
    assert probabilities == pytest.approx([0.5020511147061838, 0.9849480827971855], rel=1e-6)


def test_a_released_scene_model_renders_what_it_did(tmp_path):
    with tarfile.open(ARCHIVES / "format-3-scene.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    model = foldseal.load(tmp_path / (digest := DIGESTS["format-3-scene"]), sha256=digest, fold=0)
    images = np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), dtype=np.uint8)
    matrix = pinhole(30, 30, 15.5, 11.5, (24, 32))
    cameras = [Camera(matrix, rigid(np.eye(3), [x, 0, 0])) for x in (5, 5.3, 5.8)]
    view = model.view(Context(images, cameras), cameras[1], (1, 2))
    given = [0.553505, 0.540662, 0.416368, 0.437877, 0.181736, -0.181116, -0.036994, -0.982766]
    assert [*view.depth[0], *view.colour[0, 0], *view.normal[0, 0]] == pytest.approx(given, abs=2e-5)


def test_a_released_shield_plays_the_episodes_that_it_did(tmp_path):
    with tarfile.open(ARCHIVES / "format-2-safety.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    bundle = tmp_path / (digest := DIGESTS["format-2-safety"])
    team = foldseal.load(bundle, sha256=digest, arm="shielded", fold=0, seed=0)
    sealed = pq.read_table(bundle / "data/fits/shielded/fold-0/seed-0/episodes.parquet")
    again = live.sample(Congestion(steps=6), team, len(sealed)).episodes
    assert again["reward"].tolist() == sealed["reward"].to_pylist()
