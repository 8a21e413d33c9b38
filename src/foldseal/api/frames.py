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
    """Those columns, or levels of a pandas index, with their types.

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
            columns[name] = _as_array(found[name])
        except pa.ArrowException as error:
            raise InputError(f'The column "{name}" does not hold one type of value: {error}') from error
    return pa.table(columns)


def wordy(table: pa.Table, names: Collection[str]) -> list[str]:
    """Those that the frame has as text or as categories, even if they hold digits."""
    return [name for name in names if _is_text(table[name].type) or _is_category(table[name].type)]


def are_plain_numbers(table: pa.Table, names: Collection[str]) -> bool:
    """Whether any estimator can take those columns as they are."""
    columns = (table[name] for name in names)
    return all((_is_number(own) or pa.types.is_boolean(own.type)) and not own.null_count for own in columns)


def types_of(table: pa.Table, names: Collection[str]) -> dict[str, str]:
    """As `options.column_types` has them. Floats and categories need none."""
    return {name: own for name in names if (own := _type_name(table[name].type)) not in (None, "float")}


def class_type(table: pa.Table, target: str) -> str:
    kind = table[target].type
    return _type_name(kind.value_type if _is_category(kind) else kind) or "text"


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
        paths = _plain(table[name])
        moved = pc.if_else(pc.starts_with(paths, "/"), paths, pc.binary_join_element_wise(folder, paths, "/"))
        table = table.set_column(table.column_names.index(name), name, moved)
    return table


def as_parquet(table: pa.Table) -> bytes:
    """Equal values give equal bytes, whichever library had them."""
    plain = pa.table(list(map(_plain, table.columns)), table.column_names)
    pq.write_table(plain, content := io.BytesIO())
    return content.getvalue()


def _as_array(column: Any) -> pa.Array:
    """A NaN is a missing value."""
    if hasattr(column, "to_arrow"):
        values = column.to_arrow()
    elif isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype.name.startswith(
        "interval"
    ):
        values = pa.array(pd.Categorical(column).rename_categories(str))  # as pd.cut makes them
    else:
        values = pa.array(column, from_pandas=True)
    return pc.if_else(pc.is_nan(values), None, values) if pa.types.is_floating(values.type) else values


def _plain(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    if _is_category(values.type):
        return values.dictionary.cast(pa.string()).take(values.indices)
    return values.cast(pa.string()) if _is_text(values.type) else values


def _type_name(kind: pa.DataType) -> str | None:
    tests = {
        "boolean": pa.types.is_boolean(kind),
        "datetime": pa.types.is_timestamp(kind) or pa.types.is_date(kind),
        "duration": pa.types.is_duration(kind),
        "float": pa.types.is_floating(kind),
        "integer": pa.types.is_integer(kind),
        "text": _is_text(kind),
    }
    return next((name for name, holds in tests.items() if holds), None)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_category(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind))


def _is_number(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
