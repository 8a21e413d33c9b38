"""Assign whole units to folds, and freeze the cohort."""

from foldseal.data.cohort import freeze_cohort
from foldseal.data.division import dependence, divide
from foldseal.data.hdf5 import read_dataset
from foldseal.data.tables import write_folds, write_table
from foldseal.stages.task import Task


def split(task: Task) -> None:
    dataset = read_dataset(task.inputs["dataset"])
    folds, facts = divide(dataset, task.settings["split"])
    write_folds(task.out / "folds.parquet", folds, facts)
    write_table(
        task.out / "cohort.parquet",
        freeze_cohort(dataset, folds, dependence(dataset, task.settings["links"])),
    )
