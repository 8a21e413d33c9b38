"""What a model's file says of itself."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.files import Json

HEADER = "foldseal"
"""The one key of the file's metadata. With several, safetensors would write them in any order."""


def read_header(path: Path) -> Any:
    try:
        with safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {})[HEADER])
    except (SafetensorError, KeyError, ValueError) as error:
        raise IntegrityError(path, "is not a safetensors file with foldseal's header.") from error


def units_digest(units: Iterable[str]) -> str:
    return digests.of_json(sorted(units))


def origin(view_sha256: str, units_sha256: str, settings: Json) -> Json:
    """Ties a model to one fit from inside its own file, so that it cannot pass for another's."""
    return {
        "view": view_sha256,
        "units": units_sha256,
        "settings": digests.of_json(settings),
    }
