"""One fit of a table in this process, through the study file, the `train` stage and the kind's `load`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from foldseal.data.hdf5 import write_dataset
from foldseal.data.masks import keep
from foldseal.data.sources import sources
from foldseal.data.views import StoredView, write_selection, write_view
from foldseal.format.code import Code
from foldseal.planning.catalogue import TRAIN
from foldseal.provenance.importing import resolve
from foldseal.stages.task import Task
from foldseal.stages.train import train
from foldseal.studies.table.predictor import Predictor
from foldseal.study.file import load_study
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import read_state

SET_UP = "foldseal.training.determinism:set_up"


class Fitted(NamedTuple):
    model: Predictor
    history: dict
    snapshot: Snapshot


def admitted(folder, rows, options, by="row", **sections):
    """The study of these rows, and its data set."""
    pd.DataFrame(rows).to_parquet(folder / "rows.parquet", index=False)
    declared = {"name": "tiny", "kind": "table", "split": {"by": by}, "options": options} | sections
    declared["source"] = {"path": "rows.parquet"} | sections.get("source", {})
    (folder / "study.yaml").write_text(json.dumps(declared))
    study = load_study(folder / "study.yaml")
    (source,) = sources(study.reading, list(study.sources.roots.values())).values()
    return study, resolve(study.kind.read)(source)


def fitted(study, view, arm="main", seed=0):
    options = study.arms[arm]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        stored = [folder / name for name in ("view.json", "selection.json", "dataset.h5")]
        write_view(stored[0], keep(view, set(view.units)))
        write_selection(stored[1], None, view.units, view.units)
        write_dataset(stored[2], view)
        task = Task(
            settings={
                "options": options,
                "seed": seed,
                "stream": seed,
                "validation": study.settings.split.validation,
            },
            inputs={"view": stored[0]},
            stored_view=StoredView(*stored),
            code=Code({"learner": study.kind.learner, "torch": SET_UP}, {}, {"torch": ""}, ""),
            outputs={output.role: folder / output.file for output in TRAIN.writes},
            out=folder,
            log=folder / "epochs.jsonl",
            resources=study.resources,
        )
        train(task)
        snapshot = Snapshot(**read_state(folder / "state.safetensors")["selected"])
        history = json.loads((folder / "history.json").read_text())
    own = resolve(options["model"]) if options["model"] else None
    return Fitted(resolve(study.kind.load)(snapshot, own), history, snapshot)
