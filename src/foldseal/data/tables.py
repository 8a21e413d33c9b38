"""The Parquet tables that stages hand to one another."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from foldseal.data.dataset import Array
from foldseal.data.splits import Folds, nested, part_of
from foldseal.errors import IntegrityError
from foldseal.files import Json

Columns = dict[str, Array]
"""A table in memory. A null, which stands for an item that could not be scored, is NaN here."""


def write_table(path: Path, columns: Mapping[str, object]) -> None:
    """Write `columns`; the masked entries of a masked array become nulls."""
    pq.write_table(pa.table(dict(columns)), path, compression="zstd")


def read_table(path: Path, *required: str) -> Columns:
    """Read a table, and refuse it if it lacks a `required` column or stores a non-finite number."""
    try:
        with pq.ParquetFile(path) as file:
            table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise IntegrityError(path, f"is not a readable Parquet file: {error}") from error
    if len(set(table.column_names)) < table.num_columns:
        raise IntegrityError(path, "has two columns of one name.")
    for name in required:
        if name not in table.column_names:
            raise IntegrityError(path, f'has no column "{name}".')
    columns = {name: table[name].to_numpy() for name in table.column_names}
    for name, values in columns.items():
        if values.dtype.kind == "f" and np.count_nonzero(~np.isfinite(values)) > table[name].null_count:
            raise IntegrityError(path, f'column "{name}" holds a value that is not finite.')
    return columns


def select(columns: Columns, rows: Array) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def stack(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def with_nulls(columns: Columns) -> dict[str, object]:
    """`columns` as they were read, made ready to be written again."""
    return {
        name: np.ma.masked_invalid(values) if values.dtype.kind == "f" else values
        for name, values in columns.items()
    }


def write_folds(path: Path, folds: Folds, facts: Mapping[str, Array]) -> None:
    write_table(path, {"unit": list(folds), "fold": pa.array(folds.values(), pa.int64()), **facts})


def read_folds(path: Path) -> Folds:
    table = read_table(path, "unit", "fold")
    pairs = zip(table["unit"], table["fold"].tolist(), strict=True)
    folds = {unit: None if math.isnan(fold) else int(fold) for unit, fold in pairs}
    if len(folds) < len(table["unit"]):
        raise IntegrityError(path, "lists a unit twice.")
    return folds


def read_division(path: Path, view: Json) -> tuple[Folds, list[int]]:
    """The folds of what the view with these settings is masked from, and those that it holds out."""
    folds, held = read_folds(path), [view[name] for name in ("fold", "reserve") if name in view]
    own = {unit: fold for unit, fold in folds.items() if "part" not in view or part_of(unit) == view["part"]}
    if "inner" not in view:
        return own, held
    fold, count = view["inner"]
    clusters = read_table(path).get("cluster", np.arange(len(folds)))
    return nested(own, held, count, dict(zip(folds, clusters.tolist(), strict=True))), [fold]
