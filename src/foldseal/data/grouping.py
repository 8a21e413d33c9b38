"""A table whose units are the groups in `split.by`, or single rows."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.data.dataset import Array, Source
from foldseal.data.readers import Sheet, read_sheet
from foldseal.data.words import is_known, unified
from foldseal.errors import InputError, listing

BY_ROW = "row"


def open_sheet(path: Path, source: Source, wanted: Collection[str]) -> Sheet:
    sheet = read_sheet(path, wanted, source.settings["encoding"])
    return replace(sheet, missing=list(map(str, source.settings["missing"])))


def open_grouped(path: Path | None, source: Source, wanted: Collection[str]) -> tuple[Sheet, str | None]:
    """With the title of the groups' column, if there is one."""
    if path is None or source.by is None:
        raise InputError(
            "A table needs split.by: the column whose groups must never straddle a fold. If the rows are "
            f"independent of one another, write by: {BY_ROW}."
        )
    sheet = open_sheet(path, source, {*wanted, *{source.by} - {BY_ROW}})
    by_row = source.by == BY_ROW and BY_ROW not in sheet.table.column_names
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


def label(sheet: Sheet, name: str, *, as_text: bool) -> Array:
    words = sheet.words(name)
    numbers = None if as_text else sheet.numbers_or_nan(name)
    if numbers is not None and np.array_equal(is_known(numbers), is_known(words)):
        return numbers
    return unified(words)


def refuse_totals(sheet: Sheet, columns: Iterable[Array], unit: Codes) -> None:
    suspects, filled = np.bincount(unit)[unit] == 1, np.zeros(len(unit), dtype=np.int64)
    for values in (values for values in columns if values.dtype != object):
        if suspects.any():
            blank, column = np.isnan(values), np.nan_to_num(values)
            suspects &= blank | _sums_up(column) | _sums_up(column[::-1])[::-1]
            filled += ~blank
    # Within the table one column proves little: some value may be near a running sum by chance.
    suspects[1:-1] &= filled[1:-1] > 1
    for index in np.flatnonzero(suspects & (filled > 0))[:1]:
        raise InputError(
            f"{sheet.name}, row {sheet.rows[index]} holds the totals of other rows, and so would carry held "
            "values into training. Remove it."
        )


def _sums_up(column: Array) -> Array:
    """Which values are the sum of five or more before them, and no repeat of one of those."""
    sums = np.isclose(column, np.cumsum(column) - column, rtol=1e-3, atol=0)
    sums[:5] = False
    first = np.zeros_like(sums)
    first[np.unique(column, return_index=True)[1]] = True
    return np.asarray(sums & first)
