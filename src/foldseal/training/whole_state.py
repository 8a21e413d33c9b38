"""Everything that the rest of a fit depends on, as one tree."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from foldseal.training.history import History
from foldseal.training.memory import memory_of
from foldseal.training.state import State


class WholeState:
    """A learner, its history, and each of the `callbacks` that has `state` and `restore`.

    Any other is taken to have no state. If it turns out to have some, nothing more is captured: to start
    again is slow, but to go on without that state would be wrong.
    """

    def __init__(self, learner: Any, callbacks: Sequence[Any]) -> None:
        stateful = [each for each in callbacks if hasattr(each, "state") and hasattr(each, "restore")]
        self._parts = [learner, *stateful]
        saved = [*self._parts, *getattr(learner, "__dict__", {}).values()]
        # A number's id says nothing of who owns it.
        self._covered = {id(each) for each in saved if not isinstance(each, int | float | str)}
        self._trusted = [(each, memory_of(each, self._covered)) for each in callbacks]
        self._reliable = True

    def capture(self, history: History) -> State | None:
        for callback, before in self._trusted:
            if self._reliable and memory_of(callback, self._covered) != before:
                self._reliable = False
                print(
                    f"The callback {callback!r} remembers something but has no state() and restore(state), "
                    "so this fit cannot be resumed or extended.",
                    file=sys.stderr,
                )
        if not self._reliable:
            return None
        return {"history": asdict(history), "parts": [each.state() for each in self._parts]}

    def restore(self, state: State, history: History) -> None:
        history.epochs[:], history.phases[:] = state["history"]["epochs"], state["history"]["phases"]
        for each, own in zip(self._parts, state["parts"], strict=True):
            each.restore(own)
