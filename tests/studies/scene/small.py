"""Generated rooms that are small enough for tests."""

import json

from foldseal.data.masks import keep
from foldseal.data.sources import sources
from foldseal.provenance.importing import resolve
from foldseal.study.file import load_study

SCENES = {
    "name": "tiny",
    "kind": "scene",
    "source": {"generator": "rooms", "scenes": 5, "windows": 2, "resolution": [24, 32], "seed": 100},
    "split": {"validation": ["room-000"], "test": ["room-001", "room-002"]},
    "options": {
        "grid": [8, 6, 10],
        "width": 8,
        "steps": 4,
        "epoch_steps": 2,
        "warmup": 2,
        "rays": 64,
        "accumulate": 2,
        "learning_rate": 0.01,
    },
    "compare": {"draws": 200},
}


def admitted(folder, study=SCENES):
    """The data set, and the options of the arm."""
    (folder / "study.yaml").write_text(json.dumps(study))
    loaded = load_study(folder / "study.yaml")
    dataset = resolve(loaded.kind.read)(sources(loaded.reading, list(loaded.sources.roots.values()))[None])
    return keep(dataset, dataset.units), loaded.arms["main"]
