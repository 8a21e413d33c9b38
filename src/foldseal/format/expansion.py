"""How far a sealed table may expand, so that a small bundle cannot take a reviewer's memory."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldseal.errors import IntegrityError

_LIMITS = {"rows": (2_000_000, 10), "values": (20_000_000, 200), "bytes": (200_000_000, 2000)}
"""What any file may hold, and what a larger one may for each of its own bytes."""


def read_within_limits(file: pq.ParquetFile, path: Path) -> pa.Table:
    """`file` must read its text as dictionaries, in which a long text that repeats has not yet expanded."""
    metadata = file.metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    _require(path, "rows", max(metadata.num_rows, sum(group.num_rows for group in groups)))
    _require(path, "values", sum(chunk.num_values for chunk in chunks))
    _require(path, "bytes", sum(chunk.total_uncompressed_size for chunk in chunks))
    table = file.read(use_threads=False)
    coded = [index for index, field in enumerate(table.schema) if pa.types.is_dictionary(field.type)]
    pieces = (piece for index in coded for piece in table.column(index).chunks)
    _require(
        path,
        "bytes",
        sum(pc.sum(pc.binary_length(piece.dictionary).take(piece.indices)).as_py() or 0 for piece in pieces),
    )
    for index in coded:
        column = table.column(index)
        table = table.set_column(index, table.field(index).name, column.cast(column.type.value_type))
    return table


def is_too_dense(table: pa.Table, path: Path) -> bool:
    """Whether `table`, as it was written to `path`, would be refused."""
    counts = {"rows": table.num_rows, "values": table.num_rows * table.num_columns, "bytes": table.nbytes}
    return any(count > _most(path, what) for what, count in counts.items())


def _most(path: Path, what: str) -> int:
    always, for_each_byte = _LIMITS[what]
    return max(always, for_each_byte * path.stat().st_size)


def _require(path: Path, what: str, count: int) -> None:
    if count > (most := _most(path, what)):
        raise IntegrityError(
            path,
            f"expands to {count:,} {what}, but a table of {path.stat().st_size:,} bytes may have {most:,}.",
        )
