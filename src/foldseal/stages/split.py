"""Assign whole units to folds, and freeze the cohort.

Parts are split apart, and numbered on from one another.
"""

import numpy as np

from foldseal.data.classes import unseen_classes
from foldseal.data.cohort import freeze_cohort, thinly_known
from foldseal.data.dataset import CLASS
from foldseal.data.division import dependence, divide
from foldseal.data.hdf5 import open_file, parts_in, unread_dataset
from foldseal.data.subgroups import subgroups
from foldseal.format.cohort import THIN, UNSEEN, VALIDATION
from foldseal.format.dealing import Folds
from foldseal.format.division import CLUSTER, timeline_of, write_folds
from foldseal.format.job_settings import Dividing
from foldseal.format.splits import parse_split
from foldseal.format.subgroups import subgroup_column
from foldseal.format.tables import stack, write_table
from foldseal.stages.task import Task


def split(task: Task) -> None:
    dividing = task.told(Dividing)
    scheme = parse_split(dividing.split)
    scored = dict.fromkeys(dividing.scored if isinstance(dividing.scored, list) else (), VALIDATION)
    of_all_parts: list[Folds] = [{} for _ in range(scheme.repeats)]
    facts, cohorts = [], []
    items = 0
    for part in parts_in(task.input("dataset")):
        dataset = unread_dataset(open_file(task.input("dataset")), part)
        divisions = [divide(dataset, scheme.within(part), repeat) for repeat in range(scheme.repeats)]
        repeats = [folds for folds, _ in divisions]
        facts.append(divisions[0][1])
        timeline = timeline_of(facts[-1]) if scheme.walk else None
        blocks = timeline.blocks(np.array([*repeats[0].values()]), scheme.folds) if timeline else None
        component = dependence(dataset, dividing.links or [], blocks)
        if part:  # which must have the columns of the other parts
            alone = np.arange(len(dataset.units))
            facts[-1].setdefault(CLUSTER, alone)
            component = len(of_all_parts[0]) + (alone if component is None else component)
        cohort = freeze_cohort(dataset, [folds | scored for folds in repeats], component)
        own_items = cohort["item"]
        if CLASS in dataset.labels:
            cohort[UNSEEN] = unseen_classes(dataset, repeats, scheme.within(part), timeline)[own_items]
        for label in dividing.subgroups:
            cohort[subgroup_column(label)] = subgroups(label, dataset.labels[label])[own_items]
        cohort |= {THIN: thinly_known(dataset, cohort), "item": items + own_items}
        cohorts.append(cohort | ({"part": np.full(len(own_items), part, dtype=object)} if part else {}))
        items += len(dataset[dataset.items])
        for joined, folds in zip(of_all_parts, repeats, strict=True):
            joined |= folds
    write_folds(task.output("folds"), of_all_parts, stack(facts))
    write_table(task.output("cohort"), stack(cohorts))
