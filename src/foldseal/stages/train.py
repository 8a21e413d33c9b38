"""Fit from the training view alone, and apply the selection rule.

An extended fit is a chain of these jobs. Each runs one further phase, from the state that the last one left.
"""

from contextlib import closing
from dataclasses import asdict

from foldseal import digests
from foldseal.errors import InputError
from foldseal.format.concealment import concealed
from foldseal.format.model_header import origin, units_digest
from foldseal.stages.assembly import assemble
from foldseal.stages.task import Task
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.history import History, Stop
from foldseal.training.loop import begin, fit
from foldseal.training.state import read_state, write_state
from foldseal.training.telemetry import Telemetry
from foldseal.training.whole_state import WholeState


def train(task: Task) -> None:
    made = assemble(task)
    learner, phases, history = made.training.learner, made.phases, History()
    whole = WholeState(learner, phases[-1].callbacks)
    if "earlier" in task.inputs:
        begin(learner, *phases[:-1])
        inherited = _take_over(task, whole, history)
        phases = phases[-1:] if history.phases[-1]["stop"] == Stop.CAP else []
    else:
        inherited = task.function("inherit")(task, made.training) if "donor" in task.inputs else []

    seconds, board = task.resources["checkpoint_seconds"], task.resources["tensorboard"]
    checkpoints = Checkpoints(task.checkpoints, seconds) if task.checkpoints else None
    with closing(Telemetry(task.log, made.phases, task.log.parent if board else None)) as log:
        fit(
            learner,
            *phases,
            seed=task.settings["stream"],
            history=history,
            checkpoints=checkpoints,
            observer=log,
        )

    epoch, state = made.selection.choose(learner, history)
    fitted = {
        "weights": state["model"],
        "config": made.training.config,
        "origin": origin(
            digests.of_file(task.inputs["view"]), units_digest(made.units), concealed(task.settings)
        ),
        "inherited": inherited,
    }
    album = made.album.up_to(made.cap, learner.state()["model"]) if made.album else {}
    write_state(
        task.out / "state.safetensors", {"selected": fitted, "album": album, "end": whole.capture(history)}
    )
    choice = {"select": made.rule, "selected_epoch": epoch, "validation_units": made.validation_units}
    made.write_history(task.out / "history.json", choice | {"inherited": inherited} | asdict(history))


def _take_over(task: Task, whole: WholeState, history: History) -> list[str]:
    earlier = read_state(task.inputs["earlier"])
    if earlier["end"] is None:
        raise InputError(
            "This fit cannot be extended: one of its callbacks remembers something but has no state() and "
            "restore(state). The log of the earlier phase names it."
        )
    whole.restore(earlier["end"], history)
    return list(earlier["selected"]["inherited"])
