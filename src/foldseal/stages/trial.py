"""One setting on one inner fold: train, and score by the kind's own evaluator. The model is not kept."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.data.masks import held_view, keep
from foldseal.errors import TrainingError
from foldseal.format.division import division_of, read_folds
from foldseal.format.documents import write_document
from foldseal.format.job_settings import Asking, Holdout, Trying, Walking
from foldseal.format.tuning import TrialScore
from foldseal.stages.assembly import assemble
from foldseal.stages.predictors import loaded
from foldseal.stages.task import Task
from foldseal.stages.train import run_phases
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.evidence import value_of
from foldseal.statistics.scores import Scores
from foldseal.training.history import History
from foldseal.training.snapshots import Snapshot


def trial(task: Task) -> None:
    """A fit that diverges is a bad setting, and no failure of the study."""
    trying = task.told(Trying)
    training = held = view = task.view.take()
    if "inner_folds" in task.inputs:
        holdout = Holdout(trying.inner_fold, walk=task.told(Walking).walk)
        division = division_of(read_folds(task.input("inner_folds")), holdout)
        training, held = (
            keep(view, set(division.training_units)),
            held_view(view, division.folds, holdout.fold),
        )
    try:
        made = assemble(task, view=training)
        _, snapshot = run_phases(task, made, made.phases, History(), [])
        score = _score(task, _as_saved(snapshot), held, {"whole": view} if trying.whole else {})
    except TrainingError as error:
        score = TrialScore(None, str(error))
    write_document(task.output("trial"), score)


def _as_saved(snapshot: Snapshot) -> Snapshot:
    """A kind's `load` expects what a file gives: NumPy arrays, and plain JSON."""
    with TemporaryDirectory() as folder:
        snapshot.write(path := Path(folder, "model"))
        return Snapshot.read(path)


def _score(task: Task, snapshot: Snapshot, held: Dataset, around: dict[str, Dataset]) -> TrialScore:
    trying = task.told(Trying)
    estimate = msgspec.convert(trying.estimate, Estimate)
    task.seed()
    tables = task.function("evaluate")(loaded(task, snapshot), held, task.told(Asking).merged, **around)
    table = tables[estimate.table]
    if not np.isfinite(np.ma.filled(table[estimate.column], 0)).all():
        return TrialScore(None, f"Some of its scores in {estimate.column} are not finite.")
    rows = {name: _with_nans(column) for name, column in table.items()}
    rows["unit"] = held[held.items].unit[rows["item"]]
    figure = value_of(estimate, Scores(rows, trying.keys))
    return TrialScore(figure if math.isfinite(figure) else None)


def _with_nans(column: Array) -> Array:
    is_masked = np.ma.is_masked(column)
    return np.asarray(np.ma.filled(column.astype(np.float64), np.nan) if is_masked else column)
