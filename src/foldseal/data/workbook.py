"""A sheet of a workbook, as a table of text."""

from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldseal.data.header import MOST_TITLE_ROWS, Cells, Wish, find_header, require_header
from foldseal.errors import InputError, listing, suggest
from foldseal.format.spelling import spelling


def read_workbook(path: Path, wish: Wish, sheet: str | int | None) -> Cells:
    """`sheet` is a name, or a number from 1. By default it is the one sheet that has the study's columns."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError as error:
        raise InputError(f'{path.name} needs the extra for workbooks: pip install ".[excel]".') from error
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in _named(book.sheet_names, sheet, path.name)
        }
    except CalamineError as error:
        raise InputError(f"{path.name} is not a readable workbook: {error}") from error

    headers = {
        name: find_header(
            enumerate((list(map(_text, row)) for row in islice(rows, MOST_TITLE_ROWS + 1)), 1), wish
        )
        for name, rows in sheets.items()
    }
    found = {name: header.found if header else -1 for name, header in headers.items()}
    if len(whole := [name for name in found if found[name] == len(wish.wanted)]) > 1:
        raise InputError(
            f"{path.name} has the study's columns in {listing(whole)}. Choose one as source.sheet."
        )
    name = max(found, key=found.__getitem__)
    header = require_header(headers[name], path.name, wish)
    rows = sheets[name][header.row :]
    columns = {
        header.titles[index]: pa.array([_text(row[index]) for row in rows], pa.string())
        for index in wish.chosen(header.titles)
    }
    return Cells(pa.table(columns), np.arange(len(rows)) + header.row + 1, header.titles)


def _named(names: list[str], sheet: str | int | None, file: str) -> list[str]:
    if sheet is None:
        return names
    if found := [name for name in names if spelling(name) == spelling(str(sheet))]:
        return found
    if isinstance(sheet, int) and 0 < sheet <= len(names):
        return [names[sheet - 1]]
    raise InputError(f'{file} has no sheet "{sheet}". {suggest(str(sheet), names)}')


def _text(cell: object) -> str:
    """A workbook has every number as a float. Dates and times come out as ISO 8601 has them."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
