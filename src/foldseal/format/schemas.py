"""Validation against the JSON Schemas in `schemas/`."""

from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs

from foldseal.errors import IntegrityError
from foldseal.files import Json, read_json, shipped, write_json

NAMES = ("attempt", "lock", "receipt", "study", "summary")


class Schema:
    """One schema file. It may come from a stranger, so it gets no network and linear-time patterns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._validator = jsonschema_rs.Draft202012Validator(
                read_json(path), offline=True, pattern_options=jsonschema_rs.RegexOptions()
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise IntegrityError(path, f"is not a self-contained JSON Schema: {error}") from error

    def check(self, document: object, file: Path) -> None:
        for error in self._validator.iter_errors(document):
            place = ".".join(map(str, error.instance_path)) or "the top level"
            raise IntegrityError(file, f"breaks {self.path.name} at {place}: {error.message[:200]}")

    def read(self, path: Path) -> Any:
        document = read_json(path)
        self.check(document, path)
        return document

    def write(self, path: Path, document: Json) -> None:
        self.check(document, path)
        write_json(path, document)


def file_name(name: str) -> str:
    return f"schemas/{name}.schema.json"


@cache
def schema(name: str) -> Schema:
    """This release's schema of that name."""
    return Schema(shipped(file_name(name)))
