"""A study file's YAML as plain JSON values."""

import math
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from foldseal.errors import InputError

MOST_BYTES = 1_000_000
MOST_VALUES = 200_000
MOST_DEPTH = 20


def parse(path: Path) -> Any:
    """Read YAML 1.2: `1e-3` is a number, `no` is text, and a repeated key is an error.

    Raises:
        InputError: The file is unreadable, too large or not plain JSON values. The message omits its name.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"a study file may have at most {MOST_BYTES:,} bytes.")
        return _plain(YAML(typ="safe", pure=True).load(content), (), iter(range(MOST_VALUES)))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from error
    except MarkedYAMLError as error:
        raise InputError(f"line {error.problem_mark.line + 1} is not valid YAML: {error.problem}.") from error
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"is not valid YAML: {error}") from error


def _plain(value: object, place: tuple[str, ...], budget: Iterator[int]) -> object:
    """The `budget` stops a few nested aliases from expanding without end."""
    if len(place) > MOST_DEPTH or next(budget, None) is None:
        raise InputError(
            f"a study may have at most {MOST_VALUES:,} values, nested at most {MOST_DEPTH} deep."
        )
    if isinstance(value, dict):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise InputError(
                f"{'.'.join(place) or 'the top level'} has the key {odd[0]}, which is not text. Quote it."
            )
        return {key: _plain(entry, (*place, key), budget) for key, entry in value.items()}
    if isinstance(value, list):
        return [_plain(entry, (*place, str(index)), budget) for index, entry in enumerate(value)]
    if type(value) is date and place == ("publish", "date"):
        return value.isoformat()
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise InputError(f"{'.'.join(place)} is {value}, which is not text or a finite number. Put it in quotes.")
