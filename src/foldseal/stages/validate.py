"""Score the frozen model on the declared validation units, as the test units are scored."""

from foldseal.format.cohort import VALIDATION, of_fold, read_cohort
from foldseal.stages.evaluate import Examination, subject
from foldseal.stages.task import Task


def validate(task: Task) -> None:
    examination = Examination(task, of_fold(read_cohort(task.inputs["cohort"]), VALIDATION))
    (rows,) = examination.tables(subject(task)).values()
    examination.write("fit.validation", rows)
