"""A fit made again on a random half of its view's units. Its answers show how far the fit's could vary."""

from foldseal.stages.assembly import assemble
from foldseal.stages.task import Task
from foldseal.stages.train import run_phases
from foldseal.training.history import History


def refit(task: Task) -> None:
    made = assemble(task)
    _, snapshot = run_phases(task, made, made.phases, History(), [])
    snapshot.write(task.output("model"))
