"""What a frozen model or a baseline says to the study's questions. No held data plays a part."""

from foldseal.data.halves import halved
from foldseal.format.job_settings import Asking, Halving
from foldseal.format.tables import write_table
from foldseal.stages.predictors import predictor_of
from foldseal.stages.task import Task
from foldseal.statistics.answers import tabulate


def answer(task: Task) -> None:
    task.seed()
    view = halved(task.view.take(), task.told(Halving).half)
    answers = task.function("answer")(predictor_of(task, view), view, task.told(Asking).merged)
    write_table(task.output("answers"), tabulate(answers))
