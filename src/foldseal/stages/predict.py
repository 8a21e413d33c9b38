"""An inner fit's predictions for the rows that its view holds out, which its outer fit needs."""

import numpy as np

from foldseal.data.hdf5 import read_dataset
from foldseal.data.masks import held_view
from foldseal.format.receipts import OUT_OF_FOLD
from foldseal.format.tables import read_division, write_table
from foldseal.stages.evaluate import predictor
from foldseal.stages.task import Task
from foldseal.training.snapshots import Snapshot


def predict(task: Task) -> None:
    """`row` counts in the outer view, and so says nothing of what that holds out."""
    view, (folds, (fold,)) = (
        read_dataset(task.inputs["view"], roots=task.roots),
        read_division(task.inputs["folds"], task.settings),
    )
    task.seed()
    model = predictor(task, Snapshot.read(task.inputs["model"]))
    found = task.function("predict")(model, held_view(view, folds, fold))
    is_held = np.array([folds[unit] == fold for unit in view.units])
    write_table(task.out / OUT_OF_FOLD, {"row": np.flatnonzero(is_held[view[view.items].unit])} | found)
