"""Export the selected state for inference only."""

from foldseal.stages.task import Task
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import read_state


def snapshot(task: Task) -> None:
    Snapshot(**read_state(task.inputs["state"])["selected"]).write(task.out / "model.safetensors")
