"""Fit from the training view alone, and apply the selection rule.

An extended fit is a chain of these jobs. Each runs one further phase, from the state that the last one left.
"""

from collections.abc import Sequence
from contextlib import closing

from msgspec import structs

from foldseal import digests
from foldseal.errors import InputError
from foldseal.format.concealment import Ids, concealed
from foldseal.format.job_settings import Seeding
from foldseal.format.model_header import Origin, units_digest
from foldseal.stages.assembly import Assembly, assemble, write_record
from foldseal.stages.task import Task
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.fitted import Fitted
from foldseal.training.history import History, Stop
from foldseal.training.loop import Phase, begin, fit
from foldseal.training.snapshots import Snapshot
from foldseal.training.telemetry import Telemetry
from foldseal.training.whole_state import WholeState


def train(task: Task) -> None:
    made = assemble(task)
    learner, phases = made.training.learner, made.phases
    history = History()
    whole = WholeState(learner, phases[-1].callbacks)
    if "earlier" in task.inputs:
        begin(learner, *phases[:-1])
        inherited = _take_over(Fitted.read(task.input("earlier")), whole, history)
        phases = phases[-1:] if history.phases[-1]["stop"] == Stop.CAP else []
    else:
        inherited = task.function("inherit")(task, made.training) if "donor" in task.inputs else []

    epoch, selected = run_phases(task, made, phases, history, inherited)
    periodic = made.periodic.up_to(made.cap, learner.state()["model"]) if made.periodic else {}
    Fitted(selected, periodic, whole.capture(history)).write(task.output("state"))
    write_record(task, structs.replace(made.record(history), selected_epoch=epoch, inherited=inherited))


def run_phases(
    task: Task, made: Assembly, phases: Sequence[Phase], history: History, inherited: Ids
) -> tuple[int, Snapshot]:
    """With checkpoints and a running log. Returns the selected epoch, and its model."""
    learner, resources = made.training.learner, task.resources
    checkpoints = None
    if task.checkpoints:
        checkpoints = Checkpoints(task.checkpoints, resources.checkpoint_seconds, task.pause_seconds)
    with closing(Telemetry(task.log, made.phases, task.log.parent if resources.tensorboard else None)) as log:
        stream = task.told(Seeding).stream
        fit(learner, *phases, seed=stream, history=history, checkpoints=checkpoints, observer=log)

    epoch, state = made.selection.choose(learner, history)
    origin = Origin(
        digests.of_file(task.input("view")),
        units_digest(made.units),
        digests.of_json(concealed(task.settings)),
    )
    return epoch, Snapshot(state["model"], made.training.config, structs.asdict(origin), inherited)


def _take_over(earlier: Fitted, whole: WholeState, history: History) -> Ids:
    if earlier.end is None:
        raise InputError(
            "This fit cannot be extended: one of its callbacks remembers something but has no state() and "
            "restore(state). The log of the earlier phase names it."
        )
    whole.restore(earlier.end, history)
    return earlier.selected.inherited
