"""How far a fit has come, from the end of its running log."""

import json
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from foldseal.provenance.attempts import EPOCHS

_TAIL_BYTES = 1 << 20


class Progress(msgspec.Struct, frozen=True):
    """What is shown of one line of the running log."""

    epoch: int
    most_epochs: int
    most_seconds_left: float
    peak_memory_bytes: int
    loss_ema: float | None = None
    """None for a learner that reports no loss."""


def last_epoch(attempt: Path) -> Progress | None:
    """The last whole line of the log in that attempt's folder, if any. The fit may be writing the next."""
    with suppress(FileNotFoundError), (attempt / EPOCHS).open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        for line in reversed(file.readlines()):
            with suppress(ValueError):
                return msgspec.convert(json.loads(line), Progress)  # msgspec's own parser refuses NaN
    return None
