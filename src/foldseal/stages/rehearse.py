"""A few steps of a fit, timed. Nothing that it learns is kept."""

import time

import numpy as np

from foldseal.files import write_json
from foldseal.stages.assembly import assemble
from foldseal.stages.task import Task
from foldseal.training.history import History
from foldseal.training.loop import Learner, begin
from foldseal.training.state import write_state
from foldseal.training.whole_state import WholeState

_UPDATES = 10


def rehearse(task: Task) -> None:
    made = assemble(task)
    learner, callbacks = made.training.learner, made.phases[0].callbacks
    whole, history = WholeState(learner, callbacks), History()
    begin(learner, made.phases[0])
    rehearsing = time.monotonic()
    for index in range(2):  # the first pays for warming up, and is not counted
        metrics, seconds = _sample(learner, index)
        history.epochs.append(metrics)
        started = time.monotonic()
        for callback in callbacks:
            callback(learner, history)
        seconds += time.monotonic() - started
    rehearsing = time.monotonic() - rehearsing

    write_state(state := task.out / "state.safetensors", {"end": whole.capture(history)})
    write_state(model := task.out / "model.safetensors", learner.state()["model"])
    snapshots = made.cap // made.album.every + 1 if made.album else 0
    measured = {
        "epochs": made.cap,
        "epoch_seconds": seconds,
        "rehearsal_seconds": rehearsing,
        "state_bytes": state.stat().st_size,
        "album_bytes": snapshots * model.stat().st_size,
    }
    write_json(task.out / "rehearsal.json", measured)


def _sample(learner: Learner, index: int) -> tuple[dict[str, float], float]:
    """Metrics, and the seconds that an epoch takes: from part of one, if the learner can stop midway."""
    rng, started = np.random.default_rng(index), time.monotonic()
    if sample := getattr(learner, "sample", None):
        metrics, seconds = sample(index, rng, _UPDATES)
        return metrics, seconds
    return dict(learner.epoch(index, rng)), time.monotonic() - started
