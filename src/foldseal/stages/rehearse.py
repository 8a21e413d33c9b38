"""A few steps of a fit, timed. Nothing that it learns is kept."""

import time

import numpy as np

from foldseal.format.documents import write_document
from foldseal.stages.assembly import assemble
from foldseal.stages.rehearsal import Rehearsal
from foldseal.stages.task import Task
from foldseal.training.history import History
from foldseal.training.loop import Learner, begin
from foldseal.training.state import write_state
from foldseal.training.whole_state import WholeState

_UPDATES = 10


def rehearse(task: Task) -> None:
    made = assemble(task)
    learner = made.training.learner
    callbacks = made.phases[0].callbacks
    whole = WholeState(learner, callbacks)
    history = History()
    begin(learner, made.phases[0])
    rehearsing = time.monotonic()
    for index in range(1 if made.phases[0].is_whole else 2):  # of two, the first only pays for warming up
        metrics, seconds = _sample(learner, index)
        history.epochs.append(metrics)
        started = time.monotonic()
        for callback in callbacks:
            callback(learner, history)
        seconds += time.monotonic() - started
    rehearsing = time.monotonic() - rehearsing

    write_state(state := task.out / "whole", {"end": whole.capture(history)})
    write_state(model := task.out / "weights", learner.state()["model"])
    snapshots = made.cap // made.periodic.every + 1 if made.periodic else 0
    measured = Rehearsal(
        made.cap, seconds, rehearsing, state.stat().st_size, snapshots * model.stat().st_size
    )
    write_document(task.output("rehearsal"), measured)


def _sample(learner: Learner, index: int) -> tuple[dict[str, float], float]:
    """Metrics, and the seconds that an epoch takes: from part of one, if the learner can stop midway."""
    rng = np.random.default_rng(index)
    started = time.monotonic()
    if sample := getattr(learner, "sample", None):
        metrics, seconds = sample(index, rng, _UPDATES)
        return metrics, seconds
    return dict(learner.epoch(index, rng)), time.monotonic() - started
