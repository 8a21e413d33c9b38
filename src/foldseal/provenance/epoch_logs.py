"""A fit's running log, put together from the attempts that it took."""

import json
from collections.abc import Sequence
from pathlib import Path

from foldseal.files import Json
from foldseal.provenance.attempts import EPOCHS


def whole_log(attempts: Sequence[Path]) -> list[Json]:
    """A line for each epoch, up to where the last of these attempts has come. They are from the oldest.

    An attempt that resumed goes on from an earlier one, whose epochs after that checkpoint were lost.
    """
    lines: list[Json] = []
    for folder in reversed(attempts):
        if lines and lines[0]["epoch"] == 1:
            break
        lines = [line for line in _lines(folder) if not lines or line["epoch"] < lines[0]["epoch"]] + lines
    return lines


def _lines(attempt: Path) -> list[Json]:
    """The last may still be being written."""
    log = attempt / EPOCHS
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []
