"""`score`, `reach` and `rollout`: a frozen model or a baseline, on the data that its view holds out."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.data.hdf5 import read_dataset
from foldseal.data.masks import keep
from foldseal.errors import FoldsealError
from foldseal.format.cohort import check_cover, of_fold, of_part, read_cohort
from foldseal.format.tables import Columns, fold_column, write_table
from foldseal.stages.task import Task
from foldseal.training.snapshots import Snapshot

_SALTED_VALUES = 256


def evaluate(task: Task) -> None:
    examination = Examination(task)
    for name, rows in examination.tables(subject(task)).items():
        examination.write(name, rows)


def subject(task: Task) -> Any:
    if "model" in task.inputs:
        return predictor(task, Snapshot.read(task.inputs["model"]))
    view = read_dataset(task.inputs["view"], roots=task.roots)
    return task.function("baseline")(view, task.settings["task"])


def predictor(task: Task, snapshot: Snapshot) -> Any:
    own = {role.removeprefix("load."): task.function(role) for role in task.calls if role.startswith("load.")}
    return task.function("load")(snapshot, **own)


class Examination:
    """A task's evaluator and the data of a `cohort`, by default its fold's, for any number of predictors."""

    def __init__(self, task: Task, cohort: Columns | None = None) -> None:
        self._task = task
        task.seed()
        every, dataset = (
            of_part(read_cohort(task.inputs["cohort"]), task.part),
            read_dataset(task.inputs["dataset"], task.part, task.roots),
        )
        self._cohort = cohort or of_fold(every, task.settings["fold"])
        self._held, self._around = keep(dataset, set(self._cohort["unit"])), {}
        self._salt = _salt(self._held)
        if task.settings.get("whole"):
            reserved = every["unit"][every["fold"] == task.settings.get("reserve")]
            self._around = {"whole": keep(dataset, set(dataset.units).difference(reserved))}

    def tables(self, predictor: Any) -> dict[str, Columns]:
        settings = self._task.settings
        found = self._task.function("evaluate")(
            predictor, self._held, settings["task"] | settings["evaluate"], **self._around
        )
        tables = {name: _identified(found[name], self._cohort, name) for name in settings["tables"]}
        for name, keys in settings["tables"].items():
            check_cover(tables[name], keys, self._cohort, f'The table "{name}"')
        return tables

    def write(self, name: str, rows: Columns) -> None:
        """A bundle has its digest. Without a salt, trying every class for a few items would match that."""
        write_table(self._task.out / f"{name}.parquet", rows, self._salt)


def _salt(held: Dataset) -> str:
    """From the start of each array, features included, which no private bundle has."""
    digest = hashlib.sha256()
    for _, block in sorted(held.blocks.items()):
        columns = {name: files.digests for name, files in block.admitted_files.items()} | dict(block.arrays)
        columns |= {name: stream[0] for name, stream in block.streams.items() if len(stream)}
        for _, array in sorted(columns.items()):
            digest.update(repr(array.flat[:_SALTED_VALUES].tolist()).encode())
    return digest.hexdigest()


def _identified(table: Mapping[str, Array], cohort: Columns, name: str) -> Columns:
    """Turn rows of the held view into the ids of the whole data set."""
    rows = {column: np.asanyarray(values) for column, values in table.items()}
    place = rows.pop("item")
    added = {"arm", "seed", "fold", "unit", "component"} | (cohort.keys() & {"part"})
    added |= {"repeat"} if fold_column(1) in cohort else set()
    for column, values in rows.items():
        if column in added:
            raise FoldsealError(f'The table "{name}" has a column "{column}". foldseal adds that itself.')
        if values.dtype.kind == "f":
            for row in np.flatnonzero(~np.isfinite(np.ma.filled(values, 0))):
                item = cohort["item"][place[row]]
                raise FoldsealError(
                    f'In the table "{name}", "{column}" is {values[row]} for item {item}. '
                    "To count an item as unscored, return a masked array."
                )
    return {"unit": cohort["unit"][place], "item": cohort["item"][place]} | rows
