"""What a gate requires of its short fit. `verify` holds sealed gates to it too, so it may not change."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from foldseal.format.records import FitRecord

STARTING_LOSS = "starting_loss"
"""The loss before anything was learned, from a learner that does most of its learning in one go."""


def failure_of(record: FitRecord, fall: float | None) -> str | None:
    """The `shortfall` of a gate's fit. Another library's whole fit has no losses, and passes by finishing."""
    is_whole = [phase.stop for phase in record.phases] == ["finished"]
    return shortfall(record.epochs, None if is_whole else fall)


def shortfall(epochs: Sequence[Mapping[str, float]], fall: float | None) -> str | None:
    """Why these epochs do not pass, if they do not.

    No update may be skipped. With a `fall`, every loss of the last quarter must be below the mean of the
    first quarter by that share of it. A `starting_loss` takes the place of that mean, and then one
    epoch is enough.
    """
    if skipped := sum(epoch.get("skipped_updates", 0) for epoch in epochs):
        return f"{skipped:.0f} update(s) were skipped, as their gradients were not finite"
    if fall is None:
        return None
    losses = [epoch["loss"] for epoch in epochs if "loss" in epoch]
    quarter = len(losses) // 4
    if losses and STARTING_LOSS in epochs[0]:
        first, worst = epochs[0][STARTING_LOSS], max(losses[-max(quarter, 1) :])
    elif quarter:
        first, worst = fmean(losses[:quarter]), max(losses[-quarter:])
    else:
        return f"a fall needs at least four epochs with a loss, and it had {len(losses)}"
    if worst >= first - fall * abs(first):
        return (
            f"the loss began at {first:.4g}, and was as high as {worst:.4g} in the last quarter. It must "
            f"stay {fall:.0%} lower"
        )
    return None
