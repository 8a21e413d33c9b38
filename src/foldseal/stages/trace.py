"""Score a fit's periodic snapshots on its held data. That draws a learning curve, and chooses nothing."""

import numpy as np

from foldseal.stages.evaluate import Examination, predictor
from foldseal.stages.task import Task
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import read_state, write_tensors


def trace(task: Task) -> None:
    fitted, examination = read_state(task.inputs["state"]), Examination(task)
    (table,) = task.settings["tables"]
    parts = []
    for epoch, weights in fitted["album"].items():
        rows = examination.tables(predictor(task, Snapshot(**fitted["selected"] | {"weights": weights})))[
            table
        ]
        parts.append(rows | {"epoch": np.full(len(rows["item"]), epoch)})
    joined = {name: _join([part[name] for part in parts]) for name in parts[0]}
    examination.write("trace", joined)

    tensors = {
        f"{epoch}/{name}": each for epoch, kept in fitted["album"].items() for name, each in kept.items()
    }
    write_tensors(task.out / "snapshots.safetensors", tensors, {"config": fitted["selected"]["config"]})


def _join(columns: list[np.ndarray]) -> np.ndarray:
    values, unscored = (np.concatenate(list(map(part, columns))) for part in (np.asarray, np.ma.getmaskarray))
    return np.ma.MaskedArray(values, unscored) if unscored.any() else values
