"""Cut a training view into inner folds, by the study's own scheme."""

from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Block, Dataset
from foldseal.data.division import AdmittedUnits
from foldseal.data.hdf5 import open_file, unread_dataset
from foldseal.data.masks import keep
from foldseal.errors import InputError
from foldseal.format.division import division_of, read_folds, write_folds
from foldseal.format.job_settings import Holdout, Nesting
from foldseal.format.splits import parse_split
from foldseal.stages.task import Task


def nest(task: Task) -> None:
    """The table follows from the view's own units alone, so a change to held ones spares its trials."""
    holdout, nesting = task.told(Holdout), task.told(Nesting)
    dataset = unread_dataset(open_file(task.input("dataset")), holdout.part)
    kept = set(division_of(read_folds(task.input("folds")), holdout).training_units)
    units, count = AdmittedUnits(_labels_of(dataset, kept)), nesting.inner_folds
    too_few = f"tuning.folds is {count}, but a training view of {len(kept):,} unit(s) cannot be cut so."
    try:
        folds = parse_split(nesting.split).assign_inner(units, count)
    except InputError as error:
        raise InputError(f"{too_few} {error}") from error
    if not set(range(count)) <= set(folds):
        raise InputError(f"{too_few} Lower it, or use more outer folds.")
    write_folds(task.output("inner_folds"), [dict(zip(units.ids, folds, strict=True))], units.facts)


def _labels_of(dataset: Dataset, units: set[str]) -> Dataset:
    """Those units, with all that a scheme may go by and nothing else."""
    items = Block(dataset[dataset.items].unit, {"item": np.arange(len(dataset[dataset.items]))})
    view = keep(replace(dataset, blocks={dataset.items: items}), units)
    rows = view[view.items]["item"]
    return replace(view, labels={name: label[rows] for name, label in dataset.labels.items()})
