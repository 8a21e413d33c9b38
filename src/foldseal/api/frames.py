"""A data frame as the table of a study."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldseal.errors import InputError, listing, require_known

_FEW_CLASSES = 20


def column_names(frame: Any) -> list[str]:
    """Raise `InputError` unless `frame` is a data frame whose columns have distinct names."""
    if not (isinstance(frame, pd.DataFrame) or hasattr(frame, "to_arrow")) or not hasattr(frame, "columns"):
        raise InputError(
            f"The data must be a pandas or Polars DataFrame with the target as a column, not a "
            f"{type(frame).__name__}."
        )
    names = list(map(str, frame.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The frame has several columns called {listing(repeated)}. Rename them.")
    return names


def as_table(frame: Any, wanted: Sequence[str]) -> pa.Table:
    """Those columns, or levels of a pandas index. Equal values give equal tables, whichever library had them.

    Raises:
        InputError: The frame lacks one, or one mixes types.
    """
    found = {str(name): frame[name] for name in frame.columns}
    if isinstance(frame, pd.DataFrame):
        levels = (name for name in frame.index.names if name is not None)
        found = {str(name): frame.index.get_level_values(name) for name in levels} | found
    columns = {}
    for name in dict.fromkeys(wanted):
        require_known("cross_validate", "column", name, found)
        try:
            columns[name] = _plain(_as_array(found[name]))
        except pa.ArrowException as error:
            raise InputError(f'The column "{name}" does not hold one type of value: {error}') from error
    return pa.table(columns)


def wordy(table: pa.Table, names: Collection[str]) -> list[str]:
    """Those that the frame has as text or as categories, even if they hold digits."""
    return [name for name in names if pa.types.is_string(table[name].type)]


def are_plain_numbers(table: pa.Table, names: Collection[str]) -> bool:
    """Whether any estimator can take those columns as they are."""
    return all(_is_number(table[name]) and not table[name].null_count for name in names)


def problem_of(table: pa.Table, target: str) -> str:
    """Raise `InputError` if the target could as well be classes as numbers."""
    values = table[target].drop_null()
    if not _is_number(values) or (count := len(values.unique())) <= 2:
        return "classification"
    if count > _FEW_CLASSES or not pc.all(pc.equal(values, pc.round(values))).as_py():
        return "regression"
    raise InputError(
        f'"{target}" holds {count} whole numbers, which could be classes or amounts. Pass '
        'problem="classification" or problem="regression".'
    )


def with_paths_from(folder: str, table: pa.Table, names: Collection[str]) -> pa.Table:
    """With `folder` before each relative path in those columns."""
    for name in names:
        paths = table[name]
        moved = pc.if_else(pc.starts_with(paths, "/"), paths, pc.binary_join_element_wise(folder, paths, "/"))
        table = table.set_column(table.column_names.index(name), name, moved)
    return table


def as_parquet(table: pa.Table) -> bytes:
    pq.write_table(table, content := io.BytesIO(), store_schema=False)
    return content.getvalue()


def _as_array(column: Any) -> pa.Array:
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    if isinstance(column.dtype, pd.CategoricalDtype):  # the categories may be intervals, as those of pd.cut
        return pa.array(column.astype(str), pa.string(), mask=pd.array(column.isna()).to_numpy(bool))
    return pa.array(column, from_pandas=True)


def _plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if pa.types.is_dictionary(values.type):
        values = values.dictionary.cast(pa.string()).take(values.indices)
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, values)
    return values.cast(pa.string()) if values.type in (pa.large_string(), pa.string_view()) else values


def _is_number(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
