"""What a frozen model or a baseline says to the study's questions. No held data plays a part."""

from foldseal.data.hdf5 import read_dataset
from foldseal.format.receipts import ANSWERS
from foldseal.format.tables import write_table
from foldseal.stages.evaluate import subject
from foldseal.stages.task import Task
from foldseal.statistics.answers import tabulate


def answer(task: Task) -> None:
    task.seed()
    view = read_dataset(task.inputs["view"], roots=task.roots)
    settings = task.settings["task"] | task.settings["evaluate"]
    write_table(task.out / ANSWERS, tabulate(task.function("answer")(subject(task), view, settings)))
