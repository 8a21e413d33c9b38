"""Draft the bundle. The worker publishes it, since a stage cannot write among the results."""

from foldseal.bundle import seal as sealing
from foldseal.bundle.publishing import BUNDLE_DRAFT, ITEMS_DRAFT, POINTER
from foldseal.files import write_json
from foldseal.stages.task import Task


def seal(task: Task) -> None:
    study = task.settings["study"]
    digest = sealing.seal(study, task.inputs, task.out / BUNDLE_DRAFT, task.out / ITEMS_DRAFT)
    (task.out / POINTER).write_text(f"{digest}\n", encoding="ascii")
    write_json(task.out / "study.json", study)
