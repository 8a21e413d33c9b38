"""JSON documents as typed values, and back."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from foldseal.errors import InputError, IntegrityError
from foldseal.files import Json, read_json, write_json

Typed = TypeVar("Typed")


def parse_document(document: object, shape: type[Typed], file: str | Path) -> Typed:
    """Give `document` as a value of the type `shape`, which may leave some of its keys out.

    Raises:
        IntegrityError: It does not have that shape. The message names `file` and the place in it.
    """
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, InputError, IntegrityError) as error:
        raise IntegrityError(file, f"is malformed: {str(error).rstrip('.')}.") from error


def read_document(path: Path, shape: type[Typed]) -> Typed:
    """Read a JSON file, and parse it as `parse_document` does."""
    return parse_document(read_json(path), shape, path)


def write_document(path: Path, typed: object) -> None:
    write_json(path, msgspec.to_builtins(typed))


def as_json(typed: object) -> Json:
    """Give a struct or a dataclass as plain JSON values, with its fields in their order."""
    return dict(json.loads(json.dumps(msgspec.to_builtins(typed))))
