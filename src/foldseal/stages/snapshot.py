"""Export the selected state for inference only."""

from foldseal.stages.task import Task
from foldseal.training.fitted import Fitted


def snapshot(task: Task) -> None:
    Fitted.read(task.input("state")).selected.write(task.output("model"))
