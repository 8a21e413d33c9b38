"""JSON Schema 2020-12 by `jsonschema`, held to JSON's own types and to ECMA's regular expressions.

The library is imported on first use, which spares the many processes that validate nothing.
"""

import json
import math
import re
from collections.abc import Hashable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from foldseal.files import Json

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_MOST_SHOWN = 100

_DOLLAR = re.compile(r"(\\.|\[(?:\\.|[^\]\\])*\])|\$")
"""An escape or a class, which is captured, or else the anchor `$`."""


class Violation(NamedTuple):
    place: tuple[str, ...]
    """The keys and indices that lead to the `value`."""
    value: object
    keyword: str
    rule: Json
    """The subschema that has the `keyword`."""
    message: str


def violations(schema: Json | bool, document: object) -> Iterator[Violation]:
    """Find each way in which `document` breaks `schema`. No reference is ever fetched."""
    from referencing import Registry

    for error in _validator()(schema, registry=Registry()).iter_errors(document):
        place = tuple(map(str, error.absolute_path))
        yield Violation(place, error.instance, error.validator, error.schema, _message(error))


def _message(error: "ValidationError") -> str:
    """With values as JSON spells them, and so short that the complaint is not lost behind them."""
    message: str = error.message
    if message.startswith(value := repr(error.instance)):
        message = _shown(error.instance) + message.removeprefix(value)
    if error.validator == "enum":
        message = message.replace(repr(error.validator_value), json.dumps(error.validator_value))
    return message[: 3 * _MOST_SHOWN]


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, skipkeys=True, default=repr)
    return text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}…"


@cache
def _validator() -> "type[Validator]":
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(_: object, expression: str, value: object, __: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _compiled(expression).search(value):
            yield ValidationError(f'{value!r} does not match "{expression}"')

    def unique_items(_: object, wanted: bool, value: object, __: object) -> Iterator[ValidationError]:
        """The library's own compares all pairs of a list that it cannot sort."""
        if wanted and isinstance(value, list | tuple) and len(set(map(_hashable, value))) < len(value):
            yield ValidationError(f"{value!r} has non-unique elements")

    types = Draft202012Validator.TYPE_CHECKER.redefine_many(
        {
            "array": lambda _, value: isinstance(value, list | tuple),
            "number": lambda _, value: (
                type(value) is int or (isinstance(value, float) and math.isfinite(value))
            ),
        }
    )
    keywords = {"pattern": pattern, "uniqueItems": unique_items}
    extended: type[Validator] = validators.extend(Draft202012Validator, keywords, type_checker=types)
    return extended


@cache
def _compiled(expression: str) -> re.Pattern[str]:
    """Python's `$` also matches before a final newline, and its `\\w` any script's letters. ECMA's do not."""
    return re.compile(_DOLLAR.sub(lambda found: found[1] or r"\Z", expression), re.ASCII)


def _hashable(value: object) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(entry)) for key, entry in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return isinstance(value, bool), value  # to Python, True is 1
