"""How well scenes are reconstructed: on a real sensor's frames, and by an encoder that is not trained."""

import json
import os
from pathlib import Path

import numpy as np

from foldseal.data.division import divide
from foldseal.data.hdf5 import read_dataset, write_dataset
from foldseal.data.masks import held_view, training_view
from foldseal.data.sources import sources
from foldseal.provenance.importing import resolve
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.metrics import measure
from foldseal.studies.scene.predictors import Reconstructor
from foldseal.studies.scene.start import start
from foldseal.studies.scene.windows import Context, Window
from foldseal.study.file import load_study
from tests.benchmarks.measure import cost
from tests.project import BIN, REPOSITORY

FIGURES = ("point_error", "fscore_025", "fscore_005", "psnr")
RESOLUTION = [60, 90]
HOLOLENS = {
    "format": "rgbd",
    "path": "scenes",
    "intrinsics": [165.189, 165.161, 89.501, 56.065],
    "depth_scale": 1000,
    "depth": "z",
    "axes": "opencv",
    "poses": "camera_to_world",
    "resolution": RESOLUTION,
}


def _cut(sequence, root, parts):
    poses = (sequence / "pose.txt").read_text().splitlines(keepends=True)
    for name, frames in parts.items():
        for role in ("color", "depth"):
            (root / name / role).mkdir(parents=True)
            for path in sorted((sequence / role).iterdir())[frames]:
                (root / name / role / path.name).write_bytes(path.read_bytes())
        (root / name / "pose.txt").write_text("".join(poses[frames]))


def _run(folder, name, **study):
    (folder / f"{name}.yaml").write_text(json.dumps({"name": name, "kind": "scene", **study}))
    cost([BIN / "foldseal", "run", f"{name}.yaml"], folder)
    results = folder / "results" / name
    return results / "bundles" / (results / "bundle.sha256").read_text().strip()


def hololens(folder):
    """400 steps on the first 80 frames, tested on the other 45, with the default box and grid."""
    if "FOLDSEAL_REFERENCE_DATA" not in os.environ:
        yield "skipped: FOLDSEAL_REFERENCE_DATA is not set"
        return
    sequence = Path(os.environ["FOLDSEAL_REFERENCE_DATA"]) / "hololens"
    _cut(sequence, folder / "scenes", {"first": slice(80), "rest": slice(80, None)})
    rooms = {"generator": "rooms", "scenes": 150, "windows": 6, "resolution": RESOLUTION, "seed": 1}
    options = {"warmup": 30, "rays": 1024}
    donor = _run(folder, "pretraining", source=rooms, split={"test": 0.02}, options=options | {"steps": 1500})
    arms = {
        "main": {},
        "pretrained": {"warm_start": {"bundle": str(donor), "trust_ids": True}, "learning_rate": 0.0005},
        "depth": {"context_depth": True},
    }
    bundle = _run(
        folder,
        "hololens",
        source=HOLOLENS,
        split={"test": ["rest"]},
        options=options | {"steps": 400},
        arms=arms,
    )
    summary = json.loads((bundle / "data/summary.json").read_text())
    for name, outcome in (summary["arms"] | summary["baselines"]).items():
        yield f"{name}: " + ", ".join(f"{key} {outcome[key]['value']:.3f}" for key in FIGURES)


def untrained(folder):
    """On the test rooms of the shipped study. An oracle also gets the target's own frame as context."""
    study = load_study(REPOSITORY / "config/studies/rooms.yaml")
    write_dataset(folder / "rooms.h5", resolve(study.kind.read)(sources(study.reading, [])[None]))
    dataset = read_dataset(folder / "rooms.h5")
    folds = divide(dataset, study.settings.split)[0]
    training, held = training_view(dataset, folds, 0), held_view(dataset, folds, 0)
    options = study.arms["main"]

    def line(name, predictor, *, is_oracle=False):
        rows = []
        for index in range(len(held["windows"])):
            window, box = Window(held, index), Box.declared(options)
            context = _with_target(window) if is_oracle else window.given(predictor.config)
            queries = box.queries(window.target, window.shape)
            found = predictor.answer(context, box, window.target, queries)
            rows.append(measure(found, window.labels(queries), queries, window.shape, box.diagonal))
        return f"{name}: " + ", ".join(
            f"{key} {np.nanmean([row[key] for row in rows]):.3f}" for key in FIGURES
        )

    for name in ("plane-sweep", "reprojection"):
        yield line(name, resolve(study.kind.baselines[name])(training, options))
    yield line("from colour", Reconstructor(*start(training, options)))
    for grid in ([24, 14, 24], [48, 28, 48], [96, 56, 96]):
        model = Reconstructor(*start(training, options | {"grid": grid, "context_depth": True}))
        yield line(f"from depth, {grid}", model)
        yield line(f"from depth, {grid}, an oracle", model, is_oracle=True)


def _with_target(window):
    own = window.given({"context_depth": True})
    images, depths = [*own.images, window.measured("colour")], [*own.depths, window.measured("depth")]
    return Context(np.array(images), [*own.cameras, window.target], np.array(depths))
