"""Out-of-fold predictions, joined to a training view. It is apart, so that it is in no other fit's key."""

from dataclasses import replace
from itertools import count, takewhile

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.errors import IntegrityError
from foldseal.format.tables import read_table, select, stack
from foldseal.stages.task import Task


def join(task: Task, view: Dataset) -> Dataset:
    paths = list(map(task.input, takewhile(task.inputs.__contains__, map("needs-{}".format, count()))))
    items = view[view.items]
    found = stack([read_table(path, "row") for path in paths])
    found = select(found, np.argsort(found["row"]))
    if not np.array_equal(found.pop("row"), np.arange(len(items))):
        raise IntegrityError(paths[0], "and the other inner folds do not predict each row of the view once.")
    return replace(view, blocks={**view.blocks, view.items: replace(items, arrays={**items.arrays, **found})})
