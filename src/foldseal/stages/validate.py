"""Score the frozen model on the declared validation units, as the test units are scored."""

from foldseal.data.cohort import VALIDATION, of_fold, read_cohort
from foldseal.data.tables import write_table
from foldseal.stages.evaluate import Examination, subject
from foldseal.stages.task import Task


def validate(task: Task) -> None:
    examination = Examination(task, of_fold(read_cohort(task.inputs["cohort"]), VALIDATION))
    (rows,) = examination.tables(subject(task)).values()
    write_table(task.out / "fit.validation.parquet", rows)
