"""What a few steps of a fit have shown."""

from msgspec import Struct


class Rehearsal(Struct, frozen=True):
    epochs: int
    """That the whole fit may take."""
    epoch_seconds: float
    seconds: float
    """That the steps took."""
    state_bytes: int
    snapshot_bytes: int
    """Of all the periodic snapshots that the whole fit would keep."""
