"""Everything that the rest of a fit depends on, as one tree."""

import sys
from collections.abc import Sequence
from dataclasses import asdict

from foldseal.training.history import History
from foldseal.training.memory import memory_of
from foldseal.training.state import State, Stateful


class WholeState:
    """A learner, its history, and each of the `callbacks` that has `state` and `restore`.

    Any other must be marked `stateless`, or be seen to stay as it was. Otherwise nothing more is captured:
    to start again is slow, but to go on without its state would be wrong.
    """

    def __init__(self, learner: Stateful, callbacks: Sequence[object]) -> None:
        self._parts = [learner, *(callback for callback in callbacks if isinstance(callback, Stateful))]
        self._saved = [*self._parts, *getattr(learner, "__dict__", {}).values()]
        self._watched = [
            (callback, memory_of(callback, self._saved))
            for callback in callbacks
            if not isinstance(callback, Stateful) and not getattr(callback, "stateless", False)
        ]
        self._reliable = True

    def capture(self, history: History) -> State | None:
        """None if a callback may have remembered something. The first time, the log says which."""
        for callback, before in self._watched:
            if self._reliable and (before is None or memory_of(callback, self._saved) != before):
                self._reliable = False
                print(
                    f"The callback {callback!r} may remember something but has no state() and "
                    "restore(state), so this fit cannot be resumed or extended. If it remembers nothing, "
                    "give it the attribute stateless = True.",
                    file=sys.stderr,
                )
        if not self._reliable:
            return None
        return {"history": asdict(history), "parts": [part.state() for part in self._parts]}

    def restore(self, state: State, history: History) -> None:
        """Put what `capture` gave back into the learner, the callbacks and `history`."""
        saved = History(**state["history"])
        history.epochs[:] = saved.epochs
        history.phases[:] = saved.phases
        for part, own in zip(self._parts, state["parts"], strict=True):
            part.restore(own)
