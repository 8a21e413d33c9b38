"""A table whose units are the groups in `split.by`, or single rows."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldseal.data.dataset import Array, Source
from foldseal.data.readers import Sheet, read_sheet
from foldseal.data.times import times
from foldseal.data.words import is_known, unified
from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.integer_codes import Codes, factorize

BY_ROW = "row"


def open_sheet(
    path: Path, settings: Json, wanted: Collection[str], only: Collection[str] | None = None
) -> Sheet:
    """`settings` are those of `schema.TABLE_FILE`, or some of them."""
    sheet = read_sheet(
        path,
        wanted,
        settings.get("encoding", "utf-8"),
        only=only,
        columns=settings.get("columns"),
        may_be_named="columns" in settings,
        sheet=settings.get("sheet"),
    )
    return with_marks(sheet, settings)


def with_marks(sheet: Sheet, settings: Json) -> Sheet:
    """The sheet, with the texts that `settings` list under `missing` and `not_missing`."""
    missing, not_missing = (list(map(str, settings.get(name, ()))) for name in ("missing", "not_missing"))
    return replace(sheet, missing=missing, not_missing=not_missing)


def open_grouped(
    path: Path | None, source: Source, wanted: Collection[str], *, whole: bool = False
) -> tuple[Sheet, str | None]:
    """With the title of the groups' column, if there is one. Unless `whole`, it has just those in use."""
    if path is None or source.by is None:
        raise InputError(
            "A table needs split.by: the column whose groups must never straddle a fold. If the rows are "
            f"independent of one another, write by: {BY_ROW}."
        )
    only = None if whole else {*wanted, source.by, *source.labels}
    sheet = open_sheet(path, source.settings, {*wanted, *{source.by} - {BY_ROW, ""}}, only)
    by_row = source.by == BY_ROW and BY_ROW not in sheet.header
    return sheet, None if by_row else sheet.title(source.by)


def groups(sheet: Sheet, by: str | None) -> tuple[tuple[str, ...], Codes, list[str]]:
    """Ids that differ only in case or spacing are one group, under its commonest spelling."""
    if by is None:
        return tuple(map(str, range(len(sheet.rows)))), np.arange(len(sheet.rows)), ["Each row is a unit."]
    ids = sheet.ids(by)
    units, unit = factorize(unified(ids))
    others = sorted(set(ids).difference(units))
    notes = [f"These ids were read as another spelling of the same: {listing(others)}."] if others else []
    return tuple(units), unit, notes


def label(sheet: Sheet, source: Source, name: str, *, as_text: bool = False) -> Array:
    """A column as floats if every known cell is a number, and otherwise as text in one spelling.

    The column that orders the rows in time may hold dates too, which become days.
    """
    if name == source.forward:
        return times(sheet, name, source.settings)
    words = sheet.words(name)
    numbers = None if as_text else sheet.numbers_or_nan(name)
    if numbers is not None and np.array_equal(is_known(numbers), is_known(words)):
        return numbers
    return unified(words)
