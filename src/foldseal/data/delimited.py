"""A CSV or TSV file as a table of text, so that an id such as 007 keeps its zeros.

The study names its columns. So the header is the first line that has them, and the separator is the one
that sets them apart: nothing is guessed from the shape of the rows.
"""

import csv
import re
from collections.abc import Collection
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldseal.data.dataset import Array
from foldseal.data.names import spelling
from foldseal.errors import InputError

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 100


class Delimited(NamedTuple):
    table: pa.Table
    rows: Array
    """The number that a spreadsheet shows for each row."""
    separator: str


def read_delimited(path: Path, wanted: Collection[str], encoding: str) -> Delimited:
    try:
        line, separator, names = _find_header(path, wanted, encoding)
        table, rows = _read_rows(path, encoding, line, separator, len(names))
    except (UnicodeError, pa.ArrowInvalid, csv.Error, LookupError) as error:
        raise InputError(
            f"{path.name} cannot be read as {encoding} text: {error}\n"
            "Save it as UTF-8, or name its encoding, such as cp1252 or utf-16, in source.encoding."
        ) from error
    # A cell may have several lines, but not whole rows: a quote that was never closed has swallowed those.
    mark = re.escape(separator)
    swallowed = rf"[\r\n]([^\r\n{mark}]*{mark}){{{min(max(len(names) - 1, 1), 100)}}}"
    for name, column in zip(names, table.columns, strict=True):
        for index in np.flatnonzero(pc.match_substring_regex(column, swallowed).to_numpy())[:1]:
            raise InputError(
                f'{path.name}, row {rows[index]}: column "{name}" opens a quote that runs on through the '
                "next rows. Close it, or remove it."
            )
    filled = ~reduce(np.logical_and, map(is_blank, table.columns))
    table = pa.table(list(map(_unquoted, table.columns)), [name.strip() for name in names])
    return Delimited(table if filled.all() else table.filter(filled), rows[filled], separator)


def is_blank(cells: pa.ChunkedArray) -> Array:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy())


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """After a stray space, Arrow takes a cell's quotes for part of it."""
    if not pc.any(pc.match_substring(cells, '"')).as_py():
        return cells
    return pc.replace_substring_regex(cells, r'^\s+"([^"]*)"\s*$', r"\1")


def _find_header(path: Path, wanted: Collection[str], encoding: str) -> tuple[int, str, list[str]]:
    """The line on which it ends, the separator and the names. Failing a whole match, the nearest."""
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
        lines = list(islice(file, MOST_TITLE_LINES + 1))
    names, candidates = set(map(spelling, wanted)), []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                found = len(names.intersection(map(spelling, cells)))
                rank = (found, 0 if found == len(names) else sum(map(bool, cells)), -reader.line_num)
                candidates.append((rank, reader.line_num, separator, cells))
                if found == len(names):
                    break
        except csv.Error:  # a field past the module's limit, and so no header
            continue
    if not any(cells for *_, cells in candidates):
        raise InputError(f"{path.name} is empty.")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _read_rows(path: Path, encoding: str, line: int, separator: str, width: int) -> tuple[pa.Table, Array]:
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    names = list(map(str, range(width)))
    read = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=1 << 24, skip_rows=line, column_names=names, encoding=encoding
    )
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
    )
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        table = pyarrow.csv.read_csv(path, read, parse, as_text)
    except pa.ArrowInvalid as error:
        for row in ragged:
            raise InputError(
                f"{path.name}, row {row.number} has {row.actual_columns} cells, but the header has {width}: "
                f'"{row.text[:60]}". Mend the row, or remove it. Quote a cell that holds the separator.'
            ) from error
        if "Empty CSV file" in str(error) or "Could not skip" in str(error):
            raise InputError(f"{path.name} has no rows.") from error
        raise
    return table, np.setdiff1d(np.arange(table.num_rows + len(blank)) + line + 1, blank, assume_unique=True)
