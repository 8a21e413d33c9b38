"""A further phase for a fit that has hit its cap."""

from dataclasses import replace

from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase


def further(last: Phase, name: str, epochs: int, learning_rate: float | None = None) -> Phase:
    """The `last` phase once more, with a cap of its own.

    A cosine has brought the rate to 0 by then, so it starts again: from `learning_rate`, or else from
    where it started before.
    """
    rates = [callback.rate for callback in last.callbacks if isinstance(callback, Cosine)]
    rate = learning_rate or next(reversed(rates), None)
    others = [callback for callback in last.callbacks if not isinstance(callback, Cosine)]
    schedule = [] if rate is None else [Cosine(rate, epochs)]
    return replace(last, name=name, epochs=epochs, callbacks=[*schedule, *others])
