"""The scene kind's speed and memory, at the reduced size and the full one, on generated rooms."""

import json
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

from tests.benchmarks.measure import cost, peaks
from tests.project import BIN, REPOSITORY


def _study(folder, name, scenes=4, **options):
    """The study file's own protocol and resolution, on a few rooms and the CPU."""
    study = YAML(typ="safe").load(REPOSITORY / f"config/studies/{name}.yaml")
    study["source"] = {
        "generator": "rooms",
        "scenes": scenes,
        "windows": 2,
        "resolution": study["source"]["resolution"],
    }
    study["split"], study["arms"] = (
        {"validation": ["room-000"], "test": ["room-001", "room-002"]},
        {"main": {}},
    )
    study["compare"] = {}
    study["options"] |= {"device": "cpu", "precision": "float32"} | options
    (folder / f"{name}.yaml").write_text(json.dumps(study))
    return folder / f"{name}.yaml"


def _measure(task, path):
    from foldseal.data.hdf5 import read_dataset, write_dataset
    from foldseal.data.sources import sources
    from foldseal.studies.scene.learner import learner
    from foldseal.studies.scene.predictors import Reconstructor
    from foldseal.studies.scene.rooms.source import generate
    from foldseal.studies.scene.windows import Window
    from foldseal.study.file import load_study
    from foldseal.training.determinism import configure_torch
    from foldseal.training.loop import Phase, fit

    study = load_study(path)
    write_dataset(path.with_suffix(".h5"), generate(sources(study.reading, [])[None]))
    configure_torch(0, 2, "cpu")
    made = learner(dataset := read_dataset(path.with_suffix(".h5")), None, study.arms["main"])
    fitted = made.learner
    if task == "train":
        fit(fitted, Phase(1))
    started = time.perf_counter()
    if task == "train":
        fit(fitted, Phase(3))
    else:
        context = Window(dataset, 0).context
        Reconstructor(fitted.model, made.config).view(context, context.cameras[1], (768, 1024))
    return time.perf_counter() - started


def _apart(task, path):
    megabytes = cost([sys.executable, "-m", "tests.benchmarks.scenes", task, str(path)], REPOSITORY).megabytes
    return float(path.with_suffix(".txt").read_text()), megabytes


def speed(folder):
    for name, steps in (("rooms", 20), ("hypersim", 1)):
        seconds, megabytes = _apart("train", path := _study(folder, name, epoch_steps=steps))
        yield f"{name}.yaml: {3 * steps / seconds:.2f} steps a second on two threads, {megabytes:,.0f} MB"
    seconds, megabytes = _apart("render", path)
    yield f"a 768×1024 view of the full grid: {seconds:.1f} s, {megabytes:,.0f} MB"


def full_smoke(folder):
    """The full protocol's smoke gate and two steps of its fit, through the whole pipeline."""
    path = _study(folder, "hypersim", steps=2, epoch_steps=1)
    study = json.loads(path.read_text()) | {"gates": [{"name": "full-smoke", "options": {"steps": 2}}]}
    path.write_text(json.dumps(study))
    taken = cost([BIN / "foldseal", "run", path], folder)
    megabytes = max(peaks(folder).values()) / 2**20
    yield f"sealed in {taken.seconds:.0f} s, with {megabytes:,.0f} MB for the largest job"


def streaming(folder):
    """Each stage's memory in MB, for ten times the scenes."""
    for scenes in (8, 80):
        path = _study(folder, "hypersim", scenes, steps=2, epoch_steps=1, grid=[8, 8, 8], accumulate=1)
        path.write_text(json.dumps(json.loads(path.read_text()) | {"gates": [], "name": f"rooms-{scenes}"}))
        cost([BIN / "foldseal", "run", path], folder)
        results, peaks = folder / f"results/rooms-{scenes}", {}
        for record in (json.loads(each.read_text()) for each in results.glob("attempts/**/attempt.json")):
            peaks[record["stage"]] = max(peaks.get(record["stage"], 0), record["peak_memory_bytes"] >> 20)
        size = (results / "dataset/dataset.h5").stat().st_size >> 20
        yield f"{scenes} scenes, {size} MB of data: {dict(sorted(peaks.items()))}"


if __name__ == "__main__":
    Path(sys.argv[2]).with_suffix(".txt").write_text(str(_measure(sys.argv[1], Path(sys.argv[2]))))
