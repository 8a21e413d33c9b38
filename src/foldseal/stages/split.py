"""Assign whole units to folds, and freeze the cohort.

Parts are split apart, and numbered on from one another.
"""

import numpy as np

from foldseal.data.classes import unseen_classes
from foldseal.data.cohort import freeze_cohort, thinly_known
from foldseal.data.dataset import CLASS
from foldseal.data.division import dependence, divide
from foldseal.data.hdf5 import parts_in, read_dataset
from foldseal.format.cohort import THIN, UNSEEN, VALIDATION
from foldseal.format.splits import Folds, within
from foldseal.format.tables import stack, write_folds, write_table
from foldseal.stages.task import Task


def split(task: Task) -> None:
    every: list[Folds] = [{} for _ in range(task.settings["split"].get("repeats", 1))]
    scored = dict.fromkeys(task.settings.get("scored", ()), VALIDATION)
    facts, cohorts, items = [], [], 0
    for part in parts_in(task.inputs["dataset"]):
        dataset, scheme = read_dataset(task.inputs["dataset"], part), within(task.settings["split"], part)
        divisions = [divide(dataset, scheme, repeat) for repeat in range(len(every))]
        repeats, found = [folds for folds, _ in divisions], divisions[0][1]
        component = dependence(dataset, task.settings["links"])
        if part:  # which must have the columns of the other parts
            alone = np.arange(len(dataset.units))
            found.setdefault("cluster", alone)
            component = len(every[0]) + (alone if component is None else component)
        cohort = freeze_cohort(dataset, [folds | scored for folds in repeats], component)
        if CLASS in dataset.labels:
            cohort[UNSEEN] = unseen_classes(dataset, repeats, scheme)[cohort["item"]]
        cohort[THIN] = thinly_known(dataset, cohort)
        cohort["item"] += items
        cohorts.append(cohort | ({"part": np.full(len(cohort["item"]), part, dtype=object)} if part else {}))
        facts.append(found)
        items += len(dataset[dataset.items])
        for joined, folds in zip(every, repeats, strict=True):
            joined |= folds
    write_folds(task.out / "folds.parquet", every, stack(facts))
    write_table(task.out / "cohort.parquet", stack(cohorts))
