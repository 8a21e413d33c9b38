"""The one fit loop. It needs no store and no study, so it also runs in a notebook."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from foldseal.errors import InputError, TrainingError
from foldseal.files import Json
from foldseal.training.checkpointer import Checkpointer
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.history import History, PhaseEnding, Stop
from foldseal.training.state import Stateful

FULL_GRADIENT_NORM = "full_gradient_norm"
"""The metric that `Phase.tolerance` tests: the norm of the whole objective's gradient."""


class Learner(Stateful, Protocol):
    """What the loop trains."""

    def epoch(self, index: int, rng: np.random.Generator) -> Mapping[str, float]:
        """Learn for one epoch, with all randomness drawn from `rng`, and return its metrics."""


Callback = Callable[[Any, History], Stop | bool | None]
"""Called with the learner after each epoch. It ends the phase by returning True or `Stop.PLATEAU`.

One that remembers anything between epochs needs `state()` and `restore(state)`, as a learner has. One
with `begin(learner)` is also called before the phase's first epoch, and again before a resume.
"""


@dataclass(frozen=True)
class Phase:
    """A run of epochs with callbacks of its own. It ends at its cap, at its tolerance, or when one asks."""

    epochs: int
    """The cap."""
    callbacks: Sequence[Callback] = ()
    name: str = "fit"
    tolerance: float | None = None
    """Stop as `converged` once the learner reports a `full_gradient_norm` no larger."""
    is_whole: bool = False
    """Whether its one epoch is another library's whole fit. It has no checkpoint, and a signal ends it.

    A callback returns `Stop.CAP` if that library gave up before it had converged.
    """

    def __post_init__(self) -> None:
        if self.epochs < 1:
            raise InputError(f'The phase "{self.name}" needs at least one epoch.')


@dataclass(frozen=True)
class Training:
    """What a kind's `learner` function returns."""

    learner: Learner
    phases: Sequence[Phase]
    config: Json = field(default_factory=dict)
    """What the kind needs, beside the tensors, to rebuild the model."""
    patience: int | None = None
    """Under `select: best_validation`, a phase ends after so many epochs without a lower validation loss."""
    validates: bool = True
    """False if the learner could not keep the validation units apart and judge by them."""
    discloses: str = ""
    """If the model holds something of a single item, a clause that says so. A private bundle omits it."""
    measured: Sequence[str] = ()
    """The model's tensors that describe this fit's own data, and that a warm start therefore leaves alone."""


def fit(
    learner: Learner,
    *phases: Phase,
    seed: int = 0,
    history: History | None = None,
    checkpoints: Checkpoints | None = None,
    observer: Callable[[Learner, History], None] | None = None,
) -> History:
    """Run the phases in turn, and return the history.

    Args:
        seed: With an epoch's index, it seeds the generator that the epoch is given.
        history: An earlier one, to go on from its last epoch. It is extended in place.
        checkpoints: With these, the fit resumes from the newest.
        observer: It sees each epoch after the callbacks, and must change nothing.

    Raises:
        TrainingError: A metric is not finite.
        PausedError: With `checkpoints`, SIGINT or SIGTERM came. The epoch under way was finished first.
    """
    history = History() if history is None else history
    before = len(history.phases)
    callbacks = [callback for phase in phases for callback in phase.callbacks]
    can_pause = not all(phase.is_whole for phase in phases)
    checkpointer = Checkpointer(checkpoints, learner, callbacks) if checkpoints and can_pause else None
    if checkpointer and (saved := checkpointer.saved()):
        begun = len(saved.phases) + bool(saved.current) - before
        begin(learner, *phases[:begun])  # what they install, such as a gradient hook, is in no state
        checkpointer.resume(history)
    with checkpointer.listening() if checkpointer else nullcontext():
        while (ended := len(history.phases) - before) < len(phases):
            phase = phases[ended]
            index = len(history.epochs)
            if not history.current:
                begin(learner, phase)
            metrics = learner.epoch(index, np.random.default_rng([seed, index]))
            history.epochs.append(_finite(metrics, index))
            if stop := _after_epoch(learner, phase, history):
                ending = PhaseEnding(name=phase.name, epochs=len(history.current), stop=str(stop))
                if FULL_GRADIENT_NORM in metrics:
                    ending["full_gradient_norm"] = history.epochs[-1][FULL_GRADIENT_NORM]
                history.phases.append(ending)
            if observer:
                observer(learner, history)
            if checkpointer:
                checkpointer.after_epoch(history)
    return history


def begin(learner: Learner, *phases: Phase) -> None:
    """Call `begin(learner)` on each of these phases' callbacks that has one."""
    for callback in (callback for phase in phases for callback in phase.callbacks):
        if hasattr(callback, "begin"):
            callback.begin(learner)


def _finite(metrics: Mapping[str, float], index: int) -> dict[str, float]:
    for name, value in metrics.items():
        if not math.isfinite(value):
            raise TrainingError(f"In epoch {index + 1}, {name} is {value}. Try a lower learning rate.")
    return {name: float(value) for name, value in metrics.items()}


def _after_epoch(learner: Learner, phase: Phase, history: History) -> Stop | None:
    wishes = [callback(learner, history) for callback in phase.callbacks]  # each one sees every epoch
    if phase.is_whole:
        return Stop.CAP if Stop.CAP in wishes else Stop.FINISHED
    if phase.tolerance is not None:
        if FULL_GRADIENT_NORM not in history.epochs[-1]:
            raise TrainingError(
                f"A phase with a tolerance needs a learner that reports {FULL_GRADIENT_NORM}."
            )
        if history.epochs[-1][FULL_GRADIENT_NORM] <= phase.tolerance:
            return Stop.CONVERGED
    if any(wish is Stop.PLATEAU for wish in wishes):
        return Stop.PLATEAU
    if any(wishes):
        return Stop.CALLBACK
    return Stop.CAP if len(history.current) >= phase.epochs else None
