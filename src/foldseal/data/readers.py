"""A user's table, from whichever kind of file it is in."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.data.delimited import PACKINGS, read_delimited
from foldseal.data.header import Cells, Wish
from foldseal.data.parquet import PARQUET_SUFFIXES, read_parquet
from foldseal.data.sheet import Sheet
from foldseal.data.workbook import read_workbook
from foldseal.errors import InputError
from foldseal.format.spelling import spelling
from foldseal.integer_codes import Codes

__all__ = ["Sheet", "read_sheet"]

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(
    path: Path,
    wanted: Collection[str],
    encoding: str = "utf-8",
    *,
    only: Collection[str] | None = None,
    columns: Sequence[str] | None = None,
    may_be_named: bool = False,
    sheet: str | int | None = None,
) -> Sheet:
    """`wanted` are the columns by which to know the header, and `only` those to read, if not all.

    `columns` names those of a file without a header, which a message suggests if they `may_be_named`.
    `sheet` is one of a workbook.
    """
    wish = Wish(set(wanted), only, columns, may_be_named)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in PARQUET_SUFFIXES:
        read = partial(read_parquet, path)
    elif suffix in _WORKBOOKS:
        read = partial(_without_idle_rows, partial(read_workbook, path, sheet=sheet))
    elif suffix in _TEXT or (suffix in PACKINGS and Path(path.stem).suffix.lower() in _TEXT):
        read = partial(_without_idle_rows, partial(read_delimited, path, encoding=encoding))
    else:
        raise InputError(
            f"{path.name} is not a .csv, .tsv, .csv.gz, .xlsx or .parquet file. "
            "Save the table as one of those."
        )
    cells = read(wish)
    if not cells.table.num_rows:
        raise InputError(f"{path.name} has no rows.")
    read_all = None if only is None or path.is_dir() else lambda: read(wish._replace(only=None)).table
    return Sheet(path.name, cells.table, cells.rows, cells.separator, header=cells.header, read_all=read_all)


def _without_idle_rows(read: Callable[[Wish], Cells], wish: Wish) -> Cells:
    """Without empty rows, and without the header where it comes again, as in files that were joined."""
    cells = read(wish)
    table = cells.table
    if len(blank := _blank(table)) and table.num_columns < len(cells.header):  # an unread cell may be filled
        blank = _blank(read(wish._replace(only=None)).table)
    repeats = np.arange(table.num_rows if table.num_columns > 1 else 0)
    for title, column in zip(table.column_names, table.columns, strict=True):
        if len(repeats):
            plain = pc.utf8_lower(pc.utf8_trim(column.take(repeats), ' \t\ufeff"#'))
            repeats = repeats[pc.is_in(plain, pa.array([spelling(title), title.lower()])).to_numpy()]
    if not len(blank) + len(repeats):
        return cells
    kept = np.setdiff1d(np.arange(table.num_rows), np.concatenate([blank, repeats]))
    return cells._replace(table=table.take(kept), rows=cells.rows[kept])


def _blank(table: pa.Table) -> Codes:
    rows = np.arange(table.num_rows)
    for column in table.columns:
        if len(rows):
            rows = rows[pc.equal(pc.utf8_trim_whitespace(column.take(rows)), "").to_numpy()]
    return rows
