"""Validation against the JSON Schemas in `schemas/`, this release's or a bundle's."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from foldseal.errors import IntegrityError
from foldseal.files import MOST_DEPTH, Json, read_json, shipped, write_json
from foldseal.format.validation import violations

NAMES = ("attempt", "lock", "receipt", "study", "summary")

_MOST_SUBSCHEMAS = 5000

_PATTERNS = (
    r"^[0-9a-f]{64}$",
    r"^[A-Za-z0-9][A-Za-z0-9._-]*$",
    r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$",
    r"^[A-Za-z_][A-Za-z0-9_]*$",
    r"^[\w.]+:[\w.]+$",
    r"(^|/)\.{0,2}(/|$)",
)
"""All that any release's schemas have had. These match in linear time, and a stranger's might not."""

_Type = Literal["array", "boolean", "integer", "null", "number", "object", "string"]

_ANNOTATIONS = ("$schema", "$defs", "$comment", "title", "description", "default", "format")
_ASSERTIONS: dict[str, object] = {
    "type": _Type | list[_Type],
    "const": object,
    "enum": list,
    "required": list[str],
    "dependentRequired": dict[str, list[str]],
    "uniqueItems": bool,
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), int | float),
    **dict.fromkeys(
        ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"), int
    ),
}
"""The keywords that hold no subschema, with the type of what they hold."""


class Schema:
    """One schema file, which may come from a stranger.

    Raises:
        IntegrityError: It refers to another file, expands too far, or has a keyword or a pattern that
            foldseal's own schemas have no use for.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        document = read_json(path)
        try:
            self._rules = _Expansion(document).expand(document)
        except ValueError as error:
            raise IntegrityError(
                path, f"is not a self-contained JSON Schema of foldseal's: {error}."
            ) from error

    def check(self, document: object, file: Path) -> None:
        """Raise an `IntegrityError` that names `file` and the place, if `document` breaks this schema."""
        if violation := next(violations(self._rules, document), None):
            place = ".".join(violation.place) or "the top level"
            raise IntegrityError(file, f"breaks {self.path.name} at {place}: {violation.message}")

    def read(self, path: Path) -> Any:
        """Read a JSON file, and `check` it."""
        document = read_json(path)
        self.check(document, path)
        return document

    def write(self, path: Path, document: Json) -> None:
        """`check` the document, and write it atomically."""
        self.check(document, path)
        write_json(path, document)


class _Expansion:
    """Copies a schema with its references filled in, so that the validator sees only what is vetted here."""

    def __init__(self, root: object) -> None:
        self._root = root
        self._subschemas = 0

    def expand(self, node: object, depth: int = 0) -> Json | bool:
        self._subschemas += 1
        if depth > MOST_DEPTH or self._subschemas > _MOST_SUBSCHEMAS:
            raise ValueError(f"it has over {_MOST_SUBSCHEMAS:,} parts, or nests them over {MOST_DEPTH} deep")
        if isinstance(node, bool):
            return node
        if not isinstance(node, dict):
            raise ValueError("a subschema is not a mapping")
        rules = {
            keyword: self._argument(keyword, argument, depth + 1)
            for keyword, argument in node.items()
            if keyword not in (*_ANNOTATIONS, "$ref")
        }
        if "$ref" not in node:
            return rules
        target = self.expand(self._target(node["$ref"]), depth + 1)
        return {"allOf": [target, rules]} if rules else target

    def _argument(self, keyword: str, argument: object, depth: int) -> object:
        match keyword, argument:
            case "additionalProperties" | "propertyNames" | "items" | "not" | "if" | "then" | "else", _:
                return self.expand(argument, depth)
            case "allOf" | "anyOf" | "oneOf", list(options):
                return [self.expand(option, depth) for option in options]
            case "properties", dict(properties):
                return {name: self.expand(rule, depth) for name, rule in properties.items()}
            case "pattern", str(pattern) if pattern in _PATTERNS:
                return pattern
            case _ if keyword in _ASSERTIONS:
                try:
                    return msgspec.convert(argument, _ASSERTIONS[keyword])
                except msgspec.ValidationError as error:
                    raise ValueError(f'its "{keyword}" is malformed: {error}') from error
        raise ValueError(f"this release does not evaluate {keyword!r:.50} with {argument!r:.100}")

    def _target(self, reference: object) -> object:
        start, *steps = str(reference).split("/")
        node = self._root if start == "#" else None
        for step in steps:
            node = node.get(step) if isinstance(node, dict) else None
        if node is None:
            raise ValueError(f"it refers to {reference!r:.100}, which is no part of it")
        return node


def file_name(name: str) -> str:
    """Where the schema of that name lies, among the shipped files and in a bundle's payload."""
    return f"schemas/{name}.schema.json"


@cache
def schema(name: str) -> Schema:
    """This release's schema of that name."""
    return Schema(shipped(file_name(name)))
