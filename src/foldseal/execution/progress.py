"""How far a fit has come, from the end of its running log."""

import json
import os
from contextlib import suppress
from pathlib import Path

from foldseal.files import Json
from foldseal.provenance.attempts import EPOCHS

_TAIL_BYTES = 1 << 20


def last_epoch(attempt: Path) -> Json | None:
    """The last whole line. The fit may be writing the next."""
    with suppress(FileNotFoundError), (attempt / EPOCHS).open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        for line in reversed(file.readlines()):
            with suppress(ValueError):
                return dict(json.loads(line))
    return None
