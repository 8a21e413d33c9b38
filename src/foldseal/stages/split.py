"""Assign whole units to folds, and freeze the cohort.

Parts are split apart, and numbered on from one another.
"""

import numpy as np

from foldseal.data.cohort import VALIDATION, freeze_cohort
from foldseal.data.division import dependence, divide
from foldseal.data.hdf5 import parts_in, read_dataset
from foldseal.data.splits import Folds, within
from foldseal.data.tables import stack, write_folds, write_table
from foldseal.stages.task import Task


def split(task: Task) -> None:
    every: Folds = {}
    facts, cohorts, items = [], [], 0
    for part in parts_in(task.inputs["dataset"]):
        dataset = read_dataset(task.inputs["dataset"], part)
        folds, found = divide(dataset, within(task.settings["split"], part))
        component = dependence(dataset, task.settings["links"])
        if part:  # which must have the columns of the other parts
            alone = np.arange(len(folds))
            found["cluster"], component = (
                found.get("cluster", alone),
                len(every) + (alone if component is None else component),
            )
        cohort = freeze_cohort(
            dataset, folds | dict.fromkeys(task.settings.get("scored", ()), VALIDATION), component
        )
        cohort["item"] += items
        cohorts.append(cohort | ({"part": np.full(len(cohort["item"]), part, dtype=object)} if part else {}))
        facts.append(found)
        every, items = every | folds, items + len(dataset[dataset.items])
    write_folds(task.out / "folds.parquet", every, stack(facts))
    write_table(task.out / "cohort.parquet", stack(cohorts))
