"""A short fit that must pass before the real ones may start. Nothing that it learns is kept."""

from contextlib import closing
from dataclasses import replace

from foldseal.errors import TrainingError
from foldseal.format.gates import failure_of
from foldseal.format.job_settings import Gating, Seeding
from foldseal.stages.assembly import assemble, write_record
from foldseal.stages.task import Task
from foldseal.training.loop import fit
from foldseal.training.telemetry import Telemetry


def gate(task: Task) -> None:
    declared = task.told(Gating).gate
    made = assemble(task, declared.items)
    phases = [
        replace(phase, epochs=min(phase.epochs, declared.epochs or phase.epochs)) for phase in made.phases
    ]
    with closing(Telemetry(task.log, phases)) as log:
        history = fit(made.training.learner, *phases, seed=task.told(Seeding).stream, observer=log)
    if cause := failure_of(record := made.record(history), declared.fall):
        raise TrainingError(
            f'The gate "{declared.name}" has failed: {cause}. The arm\'s fits wait for it. Check the '
            "model and its learning rate, or list other gates in the study."
        )
    write_record(task, record)
