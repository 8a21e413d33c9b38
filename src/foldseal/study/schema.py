"""Short forms of the JSON Schemas with which kinds declare their settings."""

from collections.abc import Mapping

from foldseal.files import Json

IN_ONE_PIECE: Mapping[str, object] = {
    "hooks": [],
    "rate_schedule": None,
    "extend": [],
    "snapshot_every": None,
}
"""The options of a fit without foldseal's epochs. Arms of all sorts may share their options even so."""


def integer(default: int, least: int = 1, most: int = 10**9) -> Json:
    return {"type": "integer", "minimum": least, "maximum": most, "default": default}


def number(default: float, least: float = 0, most: float = 1e9) -> Json:
    return {"type": "number", "minimum": least, "maximum": most, "default": default}


def network(hidden: list[int], epochs: int, batch_size: int, learning_rate: float) -> dict[str, Json]:
    """The options of an MLP that AdamW trains."""
    width = {"type": "integer", "minimum": 1, "maximum": 65_536}
    return {
        "hidden": {"type": "array", "items": width, "default": hidden},
        "epochs": integer(epochs),
        "batch_size": integer(batch_size),
        "learning_rate": number(learning_rate),
        "weight_decay": number(0.01),
    }


PATH: Json = {"type": "string"}
"""For the key `path` of a `source`. foldseal finds that file and hashes it, and `read` gets it."""

SEED = integer(0, least=0, most=2**32 - 1)

SHEET: dict[str, Json] = {
    "missing": {"type": "array", "items": {"type": ["string", "number"]}, "default": []},
    "decimal": {"enum": [".", ",", None], "default": None},
    "encoding": {"type": "string", "default": "utf-8"},
}
"""The keys of `source` that say how to read a table."""

TABLE_FILE: dict[str, Json] = SHEET | {
    "not_missing": {"type": "array", "items": {"type": "string"}, "default": []},
    "columns": {"type": ["array", "null"], "items": {"type": "string"}, "minItems": 1, "default": None},
    "sheet": {"type": ["string", "integer", "null"], "default": None},
}
"""With those for a table that has no header, or lies in a workbook."""

SHEET_FOLDER = ("**/*.[pP][aA][rR][qQ]*", "**/*.[pP][qQ]")
"""The `source_files` of a table that is a folder."""

_REFERENCE = {"pattern": r"^[\w.]+:[\w.]+$", "description": "Write module:name."}

CODE = {"type": ["string", "null"], "default": None, **_REFERENCE}
"""The user's own class or function, if any. The kind must list the key under `code`."""

NAMED_CODE = {
    "type": "object",
    "propertyNames": {
        "pattern": r"^[A-Za-z]\w{0,63}$",
        "description": "Use letters, digits and underscores.",
    },
    "additionalProperties": {"type": "string", **_REFERENCE},
    "default": {},
}
