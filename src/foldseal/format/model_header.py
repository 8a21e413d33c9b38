"""What a model's file says of itself."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from safetensors import SafetensorError, safe_open

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.format.concealment import Ids

HEADER = "foldseal"
"""The one key of the file's metadata. With several, safetensors would write them in any order."""


class Origin(Struct, frozen=True):
    """Ties a model to one fit, so that it cannot pass for another's. Each field is a digest."""

    view: str
    units: str
    settings: str


class Provenance(Struct, frozen=True):
    """The part of a fitted model's header that `verify` checks."""

    origin: Origin
    inherited: Ids = []


def read_header(path: Path) -> Any:
    """Raise `IntegrityError` unless it is a safetensors file with JSON under `HEADER`."""
    try:
        with safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {})[HEADER])
    except (SafetensorError, KeyError, ValueError, RecursionError) as error:
        raise IntegrityError(path, "is not a safetensors file with foldseal's header.") from error


def units_digest(units: Iterable[str]) -> str:
    return digests.of_json(sorted(units))
