"""Draft the bundle. The worker publishes it, since a stage cannot write among the results."""

from foldseal.bundle import seal as sealing
from foldseal.bundle.publishing import BUNDLE_DRAFT, POINTER
from foldseal.stages.task import Task


def seal(task: Task) -> None:
    digest = sealing.seal(task.settings["study"], task.inputs, task.out / BUNDLE_DRAFT)
    (task.out / POINTER).write_text(f"{digest}\n", encoding="ascii")
