"""A CSV or TSV file as a table of text, so that an id such as 007 keeps its zeros.

The separator is the one that sets the study's columns apart: nothing is guessed from the shape of the rows.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldseal.data.dataset import Array
from foldseal.data.header import MOST_TITLE_ROWS, Cells, Header, Wish, find_header, require_header
from foldseal.data.quotes import refuse_open_quote
from foldseal.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t| "
"""A space stands for any run of spaces and tabs, and is the last resort."""

PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_BLOCK_BYTES = 1 << 24
_CELL = re.compile(r'(?:"[^"]*"|\S)+')


def read_delimited(path: Path, wish: Wish, encoding: str) -> Cells:
    try:
        with _text(path, encoding) as file:
            separator, header = _find_header(list(islice(file, MOST_TITLE_ROWS + 2)), path.name, wish)
        table, rows = _read_rows(path, encoding, separator, header, chosen := wish.chosen(header.titles))
    except (UnicodeError, pa.ArrowInvalid, csv.Error, LookupError) as error:
        raise InputError(
            f"{path.name} cannot be read as {encoding} text: {error}\n"
            "Save it as UTF-8, or name its encoding, such as cp1252 or utf-16, in source.encoding."
        ) from error
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error}") from error
    named = pa.table(list(map(_unquoted, table.columns)), [header.titles[index] for index in chosen])
    return Cells(named, rows, header.titles, separator)


def _unpacked(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, PACKINGS.get(path.suffix.lower()))


def _text(path: Path, encoding: str) -> TextIO:
    return io.TextIOWrapper(_unpacked(path), "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def _spaced(line: str) -> str:
    return " ".join(_CELL.findall(line)) + "\n"


def _records(lines: Iterator[str], separator: str) -> "Reader":
    return csv.reader(
        map(_spaced, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )


def _find_header(lines: list[str], file: str, wish: Wish) -> tuple[str, Header]:
    def numbered(separator: str) -> Iterator[tuple[int, list[str]]]:
        reader = _records(iter(lines[: MOST_TITLE_ROWS + 1]), separator)
        with suppress(csv.Error):  # a field past the module's limit, and so no header
            rows = ((reader.line_num, cells) for cells in reader if any(cells))
            yield from _as_wide_as_the_next(list(rows)) if separator == " " else rows

    def rank(separator: str) -> tuple[int, ...]:
        header = headers[separator]
        if header is None:
            return (-1,)
        is_whole = header.found == len(wish.wanted) and header.width > 1
        return header.found, separator != " " or not header.found, -header.row if is_whole else header.width

    present = [mark for mark in SEPARATORS if mark == "," or any(mark in line for line in lines)]
    if wish.names is not None:  # if another separator gives as many cells, the commas are decimal ones
        present.sort(key=lambda separator: separator in ", ")
    headers = {separator: find_header(numbered(separator), wish) for separator in present}
    separator = max(present, key=lambda mark: rank(mark) if mark != " " or rank(mark)[0] > 0 else (-1,))
    header = require_header(headers[separator], file, wish)
    first: list[str] = []
    with suppress(csv.Error):  # a cell past that module's limit, such as a long document
        first = next(filter(any, _records(iter(lines[header.row :]), separator)), [])
    # R's write.table quotes the titles, and gives the rows' names none.
    is_quoted = wish.names is None and lines[header.row - 1].startswith('"')
    if separator in " \t" and is_quoted and len(first) == len(header.titles) + 1 and first[-1]:
        header = header._replace(titles=["", *header.titles])
    return separator, header


def _as_wide_as_the_next(rows: list[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """A title has spaces too, and may name the columns. But no row as wide follows it."""
    rows = [(number, cells[1:] if cells[0] == "#" else cells) for number, cells in rows]
    for (number, cells), (_, following) in pairwise([*rows, *rows[-1:]]):
        if len(following) - len(cells) in (0, 1):
            yield number, cells


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """After a stray space, Arrow takes a cell's quotes for part of it."""
    if not pc.any(pc.match_substring(cells, '"')).as_py():
        return cells
    return pc.replace_substring_regex(cells, r'^\s+"([^"]*)"\s*$', r"\1")


def _read_rows(
    path: Path, encoding: str, separator: str, header: Header, chosen: list[int]
) -> tuple[pa.Table, Array]:
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    def check_quotes() -> None:
        with _text(path, encoding) as file:
            refuse_open_quote(
                _records(islice(file, header.row, None), separator), path.name, header, separator
            )

    with _text(path, encoding) as file:
        respaced = io.BytesIO("".join(map(_spaced, file)).encode()) if separator == " " else None
    names = list(map(str, range(len(header.titles))))
    width = len(header.titles)
    read = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=_BLOCK_BYTES,
        skip_rows=header.row,
        column_names=names,
        encoding="utf-8" if respaced else encoding,
    )
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), include_columns=[names[index] for index in chosen]
    )
    try:
        table = pyarrow.csv.read_csv(respaced or _unpacked(path), read, parse, as_text)
    except pa.ArrowInvalid as error:
        if "Empty CSV file" in str(error) or "Could not skip" in str(error):
            raise InputError(f"{path.name} has no rows.") from error
        check_quotes()
        if ragged:
            row = ragged[0]
            remedy = "Mend the row, or remove it. Quote a cell that holds the separator."
            if (row.number, row.actual_columns) == (header.row + 1, width + 1):
                remedy += " If a column has no title, as R's row names have none, give it one."
            raise InputError(
                f"{path.name}, row {row.number} has {row.actual_columns} cells, but the header has {width}: "
                f'"{row.text[:60]}". {remedy}'
            ) from error
        raise
    count = table.num_rows + len(blank)
    with _text(path, encoding) as file:
        if sum(1 for _ in file) > header.row + count:  # some cell, perhaps unread, has several lines
            check_quotes()
    return table, np.setdiff1d(np.arange(count) + header.row + 1, blank, assume_unique=True)
