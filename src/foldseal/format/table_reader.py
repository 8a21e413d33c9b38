"""A folder's tables, for code that does no I/O itself, and what a column must hold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from foldseal.errors import IntegrityError, suggest
from foldseal.format.tables import Columns, as_columns, read_arrow


class Need(NamedTuple):
    """What some use of a column takes."""

    words: str
    is_met_by: Callable[[pa.ChunkedArray], bool]


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _is_number(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _is_score(column: pa.ChunkedArray) -> bool:
    return _is_number(column) or column.type in (pa.bool_(), pa.null())


def _is_label(column: pa.ChunkedArray) -> bool:
    return _is_number(column) or ((is_text(column) or column.type == pa.bool_()) and not column.null_count)


TEXT = Need("text, without gaps", lambda column: is_text(column) and not column.null_count)
INTEGERS = Need(
    "whole numbers, without gaps",
    lambda column: pa.types.is_signed_integer(column.type) and not column.null_count,
)
NUMBERS = Need("numbers", _is_number)
SCORES = Need("numbers or truth values", _is_score)
LABELS = Need("numbers, or else text or truth values without gaps", _is_label)
VALUES = Need("numbers, text or truth values", lambda column: _is_score(column) or is_text(column))


def require(table: pa.Table, needs: Iterable[tuple[str, Need]], path: Path) -> None:
    """Raise `IntegrityError`, naming `path`, unless `table` has each column, and it meets its need."""
    for name, need in needs:
        if name not in table.column_names:
            raise IntegrityError(path, f'has no column "{name}". {suggest(name, table.column_names)}')
        if not need.is_met_by(table[name]):
            raise IntegrityError(path, f'column "{name}" must hold {need.words}. It has {table[name].type}.')


@dataclass(frozen=True)
class Tables:
    """It reads a table when it is asked for, and keeps none, so that memory stays bounded.

    A `name` is relative to `folder`. A file that is missing or unsound raises `IntegrityError`.
    """

    folder: Path

    def path(self, name: str) -> Path:
        """For messages."""
        return self.folder / name

    def arrow(self, name: str, *required: str) -> pa.Table:
        table = read_arrow(self.path(name), *required)
        try:
            table.validate(full=True)
        except pa.ArrowInvalid as error:
            raise IntegrityError(self.path(name), f"is not a sound table: {error}") from error
        return table

    def columns(self, name: str, needs: Iterable[tuple[str, Need]]) -> Columns:
        """Only those that are needed."""
        table, needs = self.arrow(name), list(needs)
        require(table, needs, self.path(name))
        return as_columns(table.select(list(dict(needs))), self.path(name))
