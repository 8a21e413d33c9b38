"""The disk that a study takes, in times its data or its weights, and the memory of a very long table."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from ruamel.yaml import YAML

from foldseal.data.hdf5 import read_dataset
from tests.benchmarks.measure import cost, peaks
from tests.benchmarks.overhead import RUN
from tests.project import REPOSITORY, Project


def on_disk(folder):
    """Bytes of the results and the store. A file with two names counts once, as it does for `du`."""
    statuses = (path.stat() for name in ("results", ".foldseal") for path in (folder / name).rglob("*"))
    return sum({status.st_ino: status.st_blocks * 512 for status in statuses}.values())


def long_table(folder, rows, folds, **options):
    """20 columns of float64, the target among them, in groups of 100 rows."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    columns = {f"x{column}": rng.normal(size=rows) for column in range(19)}
    columns |= {"y": columns["x0"] - columns["x1"] + rng.normal(size=rows), "site": np.arange(rows) // 100}
    pq.write_table(pa.table(columns), folder / "rows.parquet")
    study = {"name": "tiny", "kind": "table", "source": {"path": "rows.parquet"}}
    study |= {
        "split": {"by": "site", "folds": folds},
        "options": {"target": "y", "features": "all"} | options,
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder


def of_studies(folder):
    cost(RUN, table := long_table(folder / "table", 1_000_000, 10, hidden=[]))
    yield f"a table of 160 MB in 10 folds: {on_disk(table) / 160e6:.2f} times the data"

    (scenes := folder / "scenes").mkdir()
    study = YAML(typ="safe").load(REPOSITORY / "config/studies/rooms.yaml")
    study |= {"name": "tiny", "arms": {"main": {}}, "compare": {}}
    study |= {
        "split": {"folds": 10},
        "options": study["options"] | {"steps": 10, "epoch_steps": 10, "warmup": 1, "grid": [8, 4, 8]},
    }
    (scenes / "study.yaml").write_text(json.dumps(study))
    cost(RUN, scenes)
    blocks = read_dataset(scenes / "results/tiny/dataset/dataset.h5").blocks.values()
    frames = sum(len(stream) * stream[0].nbytes for block in blocks for stream in block.streams.values())
    yield f"{frames / 1e6:.0f} MB of frames in 10 folds: {on_disk(scenes) / frames:.2f} times the frames"

    own = {"model": "model:Net", "model_options": {"width": 2_000_000}}
    for label, options in (("your own", own), ("built-in", {"hidden": [2000, 2000], "learning_rate": 1e-4})):
        for select in ("last", "best_validation"):
            project = Project.create(folder / f"{label} {select}")
            shutil.copy(REPOSITORY / "resources/template/model.py", project.folder)
            project.change(options=options | {"select": select, "hooks": [], "epochs": 12})
            project.change(publish={"models": True})
            cost(RUN, project.folder)
            weights = sum(path.stat().st_size for path in project.results.glob("fits/**/model.safetensors"))
            times = on_disk(project.folder) / weights
            yield f"a large model, {label}, select {select}: {times:.2f} times the weights"


def ten_million_rows(folder):
    for label, options in (("linear", {"hidden": []}), ("a network", {"epochs": 1})):
        table = long_table(folder / label, 10_000_000, 3, **options)
        seconds = cost(RUN, table).seconds
        listed = ", ".join(f"{stage} {size / 1e9:.1f}" for stage, size in peaks(table).items())
        yield f"{label}: {seconds:.0f} s; {on_disk(table) / 1.6e9:.2f} times the data; GB of memory: {listed}"
        shutil.rmtree(table)
