"""A user's Parquet file, or a folder of them as Spark, Dask and Arrow write."""

import re
import uuid
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from foldseal.data.header import Cells, Wish
from foldseal.errors import InputError, listing
from foldseal.format.spelling import spelling

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")

_CELLS_AT_ONCE = 1 << 22

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, wish: Wish) -> Cells:
    files = [path] if path.is_file() else _parts(path)
    if not files:
        raise InputError(f"The folder {path.name} has no Parquet file.")
    parts = [_read(file, path, wish) for file in files]
    for file, part in zip(files, parts, strict=True):
        if differing := set(part.table.column_names) ^ set(parts[0].table.column_names):
            raise InputError(f"Only one of {files[0]} and {file} has {listing(sorted(differing))}.")
    try:
        table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files in {path.name} do not make one table: {error}") from error
    return Cells(table, np.arange(table.num_rows) + 1, parts[0].header)


def _parts(folder: Path) -> list[Path]:
    """With part.2 before part.10."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in PARQUET_SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _read(file: Path, root: Path, wish: Wish) -> Cells:
    """With a column of text for each folder above it that is named COLUMN=VALUE."""
    folders = (part.partition("=") for part in file.relative_to(root).parent.parts)
    partition = {unquote(name): unquote(value) for name, equals, value in folders if equals}
    try:
        with pq.ParquetFile(file) as opened:
            stored = opened.schema_arrow.names
            header = [*stored, *(name for name in partition if name not in stored)]
            chosen = wish.chosen(header)
            if root.is_dir() and wish.only and spelling(header[0]) not in map(spelling, wish.only):
                chosen = chosen[1:]  # it may differ from part to part
            table = _in_one_piece(opened, [stored[index] for index in chosen if index < len(stored)])
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.name} is not a readable Parquet file: {error}") from error
    columns = {name: _plain(column) for name, column in zip(table.column_names, table.columns, strict=True)}
    for name in (header[index] for index in chosen if index >= len(stored)):
        columns[name] = pa.repeat("" if partition[name] == _HIVE_NULL else partition[name], table.num_rows)
    return Cells(pa.table(columns), np.zeros(0), header)


def _in_one_piece(file: pq.ParquetFile, names: list[str]) -> pa.Table:
    """NumPy can then use a column of floats where it lies. A long table is read a few columns at a time."""
    together = max(_CELLS_AT_ONCE // max(file.metadata.num_rows, 1), 1)
    if len(names) <= together:
        return file.read(names)
    starts = range(0, len(names), together)
    pieces = [file.read(names[start : start + together]).combine_chunks() for start in starts]
    titles = [title for piece in pieces for title in piece.column_names]
    return pa.table([column for piece in pieces for column in piece.columns], titles)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A UUID is its 16 bytes in the file, and its usual text here."""
    if getattr(column.type, "storage_type", column.type) != pa.binary(16):
        return column
    values = column.cast(pa.binary(16)).to_pylist()
    return pa.chunked_array([[value and str(uuid.UUID(bytes=value)) for value in values]], pa.string())
