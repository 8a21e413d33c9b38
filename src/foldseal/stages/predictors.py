"""What a kind's evaluators are given in place of a model: its predictor, or a baseline."""

from dataclasses import replace

from foldseal.data.dataset import Dataset
from foldseal.format.job_settings import Asking
from foldseal.stages.task import Task
from foldseal.training.snapshots import Snapshot


def predictor_of(task: Task, view: Dataset | None = None) -> object:
    """The task's frozen model, or else its baseline, made from the training view. That may be given."""
    if "model" in task.inputs:
        return loaded(task, Snapshot.read(task.input("model")))
    return task.function("baseline")(view or task.view.take(), task.told(Asking).task)


def loaded(task: Task, snapshot: Snapshot) -> object:
    """The kind's predictor for that snapshot, given the user's own classes if it takes any."""
    roles = [role for role in task.code.calls if role.startswith("load.")]
    return task.function("load")(
        replace(snapshot, device=task.told(Asking).device),
        **{role.removeprefix("load."): task.function(role) for role in roles},
    )
