"""The Parquet tables that stages hand to one another."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from foldseal.errors import IntegrityError
from foldseal.format.expansion import is_too_dense, read_within_limits
from foldseal.integer_codes import Array

Columns = dict[str, Array]
"""A table in memory. A null, which stands for an item that could not be scored, is NaN here."""


def write_table(path: Path, columns: Mapping[str, object] | pa.Table, salt: str | None = None) -> None:
    """Write `columns`; the masked entries of a masked array become nulls. A `salt` changes its digest."""
    table = columns if isinstance(columns, pa.Table) else pa.table(dict(columns))
    table = table.replace_schema_metadata({"salt": salt}) if salt else table
    pq.write_table(table, path, compression="zstd")
    if is_too_dense(table, path):
        pq.write_table(table, path, compression="none", use_dictionary=False)


def read_arrow(path: Path, *required: str) -> pa.Table:
    try:
        metadata = pq.read_metadata(path)
        text = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        with pq.ParquetFile(path, metadata=metadata, read_dictionary=text) as file:
            table = read_within_limits(file, path)
    except (pa.ArrowException, OSError) as error:
        raise IntegrityError(path, f"is not a readable Parquet file: {error}") from error
    if len(set(table.column_names)) < table.num_columns:
        raise IntegrityError(path, "has two columns of one name.")
    for name in required:
        if name not in table.column_names:
            raise IntegrityError(path, f'has no column "{name}".')
    return table


def read_table(path: Path, *required: str) -> Columns:
    """Read a table, and refuse it if it lacks a `required` column or stores a non-finite number."""
    return as_columns(read_arrow(path, *required), path)


def as_columns(table: pa.Table, path: Path) -> Columns:
    columns = {name: _as_array(table[name]) for name in table.column_names}
    for name, values in columns.items():
        if values.dtype.kind == "f" and np.count_nonzero(~np.isfinite(values)) > table[name].null_count:
            raise IntegrityError(path, f'column "{name}" holds a value that is not finite.')
    return columns


def _as_array(column: pa.ChunkedArray) -> Array:
    """Equal texts share one string, which keeps a long column small."""
    if column.type != pa.string() or column.null_count or not len(column):
        return np.asarray(column.to_numpy())
    coded = column.dictionary_encode().combine_chunks()
    return np.asarray(coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()])


def select(columns: Columns, rows: Array) -> Columns:
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows  # once, and not for each column
    return {name: values[rows] for name, values in columns.items()}


def stack(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def with_nulls(columns: Columns) -> dict[str, object]:
    """`columns` as they were read, made ready to be written again."""
    return {
        name: np.ma.masked_invalid(values) if values.dtype.kind == "f" else values
        for name, values in columns.items()
    }


def fold_column(repeat: int) -> str:
    """In the fold table and the cohort."""
    return f"fold_in_repeat_{repeat}" if repeat else "fold"


def fold_columns(table: Columns) -> list[Array]:
    """One for each repeat."""
    return [table[name] for name in takewhile(table.__contains__, map(fold_column, count()))]
