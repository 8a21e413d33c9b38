"""A user's table, from whichever kind of file it is in."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.data.delimited import read_delimited
from foldseal.data.header import Cells, Wish
from foldseal.data.names import spelling
from foldseal.data.parquet import read_parquet
from foldseal.data.sheet import Sheet
from foldseal.data.workbook import read_workbook
from foldseal.errors import InputError

__all__ = ["Sheet", "read_sheet"]

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data")
_PACKED = (".gz", ".bz2", ".zst")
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
    wish, suffix = Wish(set(wanted), only, columns, may_be_named), path.suffix.lower()
    if path.is_dir() or suffix in (".parquet", ".pq"):
        cells = read_parquet(path, wish)
    elif suffix in _WORKBOOKS:
        cells = _without_idle_rows(read_workbook(path, wish, sheet))
    elif suffix in _TEXT or (path.suffix in _PACKED and Path(path.stem).suffix.lower() in _TEXT):
        cells = _without_idle_rows(read_delimited(path, wish, encoding))
    else:
        raise InputError(
            f"{path.name} is not a .csv, .tsv, .csv.gz, .xlsx or .parquet file. "
            "Save the table as one of those."
        )
    if not cells.table.num_rows:
        raise InputError(f"{path.name} has no rows.")
    return Sheet(path.name, cells.table, cells.rows, cells.separator, header=cells.header)


def _without_idle_rows(cells: Cells) -> Cells:
    """Without empty rows, and without the header where it comes again, as in files that were joined."""
    table = cells.table
    blank, repeats = np.arange(table.num_rows), np.arange(table.num_rows if table.num_columns > 1 else 0)
    for title, column in zip(table.column_names, table.columns, strict=True):
        if len(blank):
            blank = blank[pc.equal(pc.utf8_trim_whitespace(column.take(blank)), "").to_numpy()]
        if len(repeats):
            plain = pc.utf8_lower(pc.utf8_trim(column.take(repeats), ' \t\ufeff"#'))
            repeats = repeats[pc.is_in(plain, pa.array([spelling(title), title.lower()])).to_numpy()]
    if not len(blank) + len(repeats):
        return cells
    kept = np.setdiff1d(np.arange(table.num_rows), np.concatenate([blank, repeats]))
    return cells._replace(table=table.take(kept), rows=cells.rows[kept])
