"""Score a model on the units that it was trained on, to set beside their held-out scores."""

from foldseal.format.cohort import of_other_folds, of_part, read_cohort
from foldseal.stages.evaluate import Examination, predictor
from foldseal.stages.task import Task
from foldseal.training.snapshots import Snapshot


def recall(task: Task) -> None:
    examination = Examination(
        task, of_other_folds(of_part(read_cohort(task.inputs["cohort"]), task.part), *task.held)
    )
    (rows,) = examination.tables(predictor(task, Snapshot.read(task.inputs["model"]))).values()
    examination.write("recall", rows)
