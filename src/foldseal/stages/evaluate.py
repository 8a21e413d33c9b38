"""Every evaluation: a kind's evaluator, on a cohort of items, with a fit's weights or with a baseline."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.data.hdf5 import open_file, unread_dataset
from foldseal.data.masks import keep
from foldseal.errors import FoldsealError
from foldseal.format.cohort import check_cover, examined, of_part, read_cohort
from foldseal.format.evaluations import Weights
from foldseal.format.job_settings import Asking, Examining, Holdout
from foldseal.format.tables import Columns, fold_column, write_table
from foldseal.stages.predictors import loaded, predictor_of
from foldseal.stages.task import Task, table_role
from foldseal.training.fitted import Fitted
from foldseal.training.state import write_tensors

_SALTED_VALUES = 256


def evaluate(task: Task) -> None:
    examination = _Examination(task)
    if task.told(Examining).weights is Weights.PERIODIC:
        tables = _by_epoch(task, examination)
    else:
        tables = examination.tables(predictor_of(task))
    for name, rows in tables.items():
        # A bundle has its digest. Without a salt, trying every class for a few items would match that.
        write_table(task.output(table_role(name)), rows, examination.salt)


class _Examination:
    """A task's evaluator and the data of its cohort, for any number of predictors."""

    def __init__(self, task: Task) -> None:
        task.seed()
        self._task = task
        self._examining = task.told(Examining)
        view = task.told(Holdout)
        every = of_part(read_cohort(task.input("cohort")), view.part)
        dataset = unread_dataset(open_file(task.input("dataset")), view.part, task.roots)
        self._cohort = examined(every, self._examining.cohort, view)
        self._held = keep(dataset, set(self._cohort["unit"]))
        self.salt = _salt(self._held)
        self._around = {}
        if self._examining.whole:
            reserved = every["unit"][every["fold"] == view.reserve]
            self._around = {"whole": keep(dataset, set(dataset.units).difference(reserved))}

    def tables(self, predictor: object) -> dict[str, Columns]:
        settings = self._task.told(Asking).merged
        found = self._task.function("evaluate")(predictor, self._held, settings, **self._around)
        tables = {name: _identified(found[name], self._cohort, name) for name in self._examining.tables}
        for name, keys in self._examining.tables.items():
            check_cover(tables[name], keys, self._cohort, f'The table "{name}"')
        return tables


def _by_epoch(task: Task, examination: _Examination) -> dict[str, Columns]:
    """Each periodic snapshot's rows, one after another. That draws a learning curve, and chooses nothing."""
    fitted = Fitted.read(task.input("state"))
    parts: dict[str, list[Columns]] = {}
    for epoch, weights in fitted.periodic.items():
        for name, rows in examination.tables(loaded(task, replace(fitted.selected, weights=weights))).items():
            parts.setdefault(name, []).append(rows | {"epoch": np.full(len(rows["item"]), epoch)})
    if "snapshots" in task.outputs:
        periodic = fitted.periodic.items()
        tensors = {f"{epoch}/{name}": weights[name] for epoch, weights in periodic for name in weights}
        write_tensors(task.output("snapshots"), tensors, {"config": fitted.selected.config})
    return {
        name: {column: _joined([rows[column] for rows in epochs]) for column in epochs[0]}
        for name, epochs in parts.items()
    }


def _joined(columns: list[Array]) -> Array:
    values = np.concatenate(list(map(np.asarray, columns)))
    unscored = np.concatenate(list(map(np.ma.getmaskarray, columns)))
    return np.ma.MaskedArray(values, unscored) if unscored.any() else values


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
    items = cohort["item"][place]
    added = {"arm", "seed", "fold", "unit", "component"} | (cohort.keys() & {"part"})
    added |= {"repeat"} if fold_column(1) in cohort else set()
    for column, values in rows.items():
        if column in added:
            raise FoldsealError(f'The table "{name}" has a column "{column}". foldseal adds that itself.')
        if values.dtype.kind == "f" and len(bad := np.flatnonzero(~np.isfinite(np.ma.filled(values, 0)))):
            raise FoldsealError(
                f'In the table "{name}", "{column}" is {values[bad[0]]} for item {items[bad[0]]}. '
                "To count an item as unscored, return a masked array."
            )
    return {"unit": cohort["unit"][place], "item": items} | rows
