"""What lets a fit stop at the end of any epoch and go on as if it never had."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from foldseal.errors import PausedError
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.history import History
from foldseal.training.state import State, Stateful
from foldseal.training.whole_state import WholeState


class Checkpointer:
    """Checkpoints a fit when one is due, and when a signal asks the fit to stop."""

    def __init__(self, checkpoints: Checkpoints, learner: Stateful, callbacks: Sequence[object]) -> None:
        self._checkpoints = checkpoints
        self._learner = learner
        self._whole = WholeState(learner, callbacks)
        self._loaded: State | None = None
        self._signalled = False

    def saved(self) -> History | None:
        """How far the newest checkpoint had come."""
        self._loaded = self._checkpoints.load()
        return History(**self._loaded["history"]) if self._loaded else None

    def resume(self, history: History) -> None:
        if self._loaded:
            self._whole.restore(self._loaded, history)
            self._loaded = None
            print(f"Resuming after epoch {len(history.epochs)}.", file=sys.stderr)

    def after_epoch(self, history: History) -> None:
        signalled, is_time = self._signalled, self._checkpoints.is_time_to_pause
        digest = None
        if (signalled or is_time or self._checkpoints.due) and (state := self._whole.capture(history)):
            digest = self._checkpoints.save(len(history.epochs), state)
        if signalled or (is_time and digest):
            raise PausedError(len(history.epochs), getattr(self._learner, "updates", None), digest)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """SIGINT and SIGTERM wait for the end of the epoch."""
        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        previous = {number: signal.signal(number, self._note_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _note_signal(self, *_: object) -> None:
        self._signalled = True
