"""A short fit that must pass before the real ones may start. Nothing that it learns is kept."""

from contextlib import closing
from dataclasses import asdict, replace

from foldseal.errors import TrainingError
from foldseal.format.gates import shortfall
from foldseal.stages.assembly import assemble
from foldseal.stages.task import Task
from foldseal.training.loop import fit
from foldseal.training.telemetry import Telemetry


def gate(task: Task) -> None:
    declared = task.settings["gate"]
    made = assemble(task, declared["items"])
    phases = [
        replace(each, epochs=min(each.epochs, declared["epochs"] or each.epochs)) for each in made.phases
    ]
    with closing(Telemetry(task.log, phases)) as log:
        history = fit(made.training.learner, *phases, seed=task.settings["stream"], observer=log)
    if cause := shortfall(history.epochs, declared["fall"]):
        raise TrainingError(
            f'The gate "{declared["name"]}" has failed: {cause}. The arm\'s fits wait for it.'
        )
    made.write_history(task.out / "gate.json", asdict(history))
