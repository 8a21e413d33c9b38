"""The columns of a table that say when its rows are from."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Array
from foldseal.data.sheet import Sheet
from foldseal.errors import InputError
from foldseal.files import Json

_SMALL_COLUMNS, _SMALL_CELLS = 200, 5_000_000
_MOST_OF_A_CENTURY = 90 * 365

_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])[.,]?(19|20)\d\d|([0-3]?\d)([01]\d)(19|20)\d\d")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d[.,]([1-9]|1[0-2])")


def times(sheet: Sheet, name: str, settings: Json) -> Array:
    """Numbers, or dates as days. What might be put in a wrong order is refused, as that leaks the future."""
    if sheet.is_temporal(name):
        days = sheet.moments(name, settings.get("dates")).days
        if np.nanmax(days) - np.nanmin(days) > _MOST_OF_A_CENTURY and not sheet.is_dated(name):
            raise InputError(
                f'{sheet.name}: the years in "{name}" may be of two centuries. Write them in full.'
            )
        return days
    sheet = sheet.with_decimal_of([name], settings.get("decimal"))
    numbers = sheet.numbers(name, " split.forward needs numbers, or dates such as 2024-03-01 or 2024-03.")
    if sheet.separator and _are_dates_in_disguise(set(sheet.ids(name, blanks=True))):
        raise InputError(
            f'{sheet.place(0, name)} holds "{sheet.ids(name, blanks=True)[0]}", which looks like a date but '
            "would be ordered as a number. Write dates such as 2024-03-01 or 2024-03."
        )
    return numbers


def extent(sheet: Sheet, name: str, read: Array) -> str:
    """A note by which the user can see how the column was understood."""
    first, last = sheet.ids(name, blanks=True)[[np.nanargmin(read), np.nanargmax(read)]]
    return f'Time runs from "{first}" to "{last}".'


def _are_dates_in_disguise(cells: set[str]) -> bool:
    """Such as 03.2024, or 2024.10 beside 2024.9."""
    if all(map(_YEAR_AND_MONTH.fullmatch, cells)):
        return len({len(cell) for cell in cells}) > 1
    return all(map(_MONTH_AND_YEAR.fullmatch, cells))


def date_columns(sheet: Sheet) -> tuple[str, ...]:
    """The titles of those that hold dates. Unless the table is large, the unused ones are read for this."""
    is_small = len(sheet.header) <= _SMALL_COLUMNS and len(sheet.header) * len(sheet.rows) <= _SMALL_CELLS
    if is_small and sheet.read_all and sheet.table.num_columns < len(sheet.header):
        with suppress(InputError):  # an unused column may hold anything
            sheet = replace(sheet, table=sheet.read_all())
    found = []
    for title in sheet.table.column_names:
        with suppress(InputError):
            found += [title] if sheet.is_temporal(title) and sheet.is_dated(title) else []
    return tuple(found)
