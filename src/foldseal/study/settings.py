"""Settings checked against a schema and completed from it."""

import copy
from collections.abc import Mapping
from typing import Any

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.format.validation import Violation, violations


def closed(properties: Mapping[str, Json]) -> Json:
    """The schema of a mapping with just these keys, of which those without a default are required."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": [name for name, schema in properties.items() if "default" not in schema],
        "additionalProperties": False,
    }


def resolve(schema: Json, settings: object, *place: str) -> Json:
    """Give `settings` with every default of `schema` filled in.

    Raises:
        InputError: They break the schema. The message names the key, after the keys in `place`.
    """
    if found := list(violations(schema, settings)):
        # A misspelt key also makes the right one missing. The misspelling is the cause.
        cause = min(found, key=lambda violation: violation.keyword != "additionalProperties")
        raise InputError(_explain(cause, (*place, *cause.place)))
    return dict(_complete(schema, settings))


def _explain(violation: Violation, path: tuple[str, ...]) -> str:
    match violation.keyword, violation.value, violation.rule:
        case "additionalProperties", dict(given), {"properties": known}:
            key = next(key for key in given if key not in known)
            return f'"{".".join([*path, str(key)])}" is not a setting. {suggest(str(key), known)}'
        case "required", dict(given), {"required": required}:
            key = next(key for key in required if key not in given)
            return f"{'.'.join([*path, key])} is required."
        case "pattern", text, {"description": advice}:
            return f'{".".join(path)}: "{text}" will not do. {advice}'
    return f"{'.'.join(path) or 'the top level'}: {violation.message}."


def _complete(schema: Json, value: Any) -> Any:
    """Numbers take their declared type too, so that `1`, `1.0` and `1e0` are one setting in a key."""
    if isinstance(value, dict):
        known = schema.get("properties", {})
        defaults = {name: copy.deepcopy(rule["default"]) for name, rule in known.items() if "default" in rule}
        return {name: _complete(known.get(name, {}), entry) for name, entry in (defaults | value).items()}
    if isinstance(value, list):
        return [_complete(schema.get("items", {}), entry) for entry in value]
    if type(value) in (int, float) and "type" in schema:
        return float(value) if "number" in schema["type"] else int(value)
    return value
