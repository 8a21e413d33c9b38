"""Draft the bundle. The worker publishes it, since a stage cannot write among the results."""

from foldseal.bundle import seal as sealing
from foldseal.bundle.publishing import BUNDLE_DRAFT, ITEMS_DRAFT
from foldseal.files import write_json
from foldseal.format.job_settings import Sealing
from foldseal.stages.task import Task


def seal(task: Task) -> None:
    contents = task.told(Sealing)
    digest = sealing.seal(contents, task.inputs, task.out / BUNDLE_DRAFT, task.out / ITEMS_DRAFT)
    task.output("pointer").write_text(f"{digest}\n", encoding="ascii")
    write_json(task.output("study"), contents.study)
