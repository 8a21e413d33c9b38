"""A user's table, with errors that name the row."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldseal.data import numerals
from foldseal.data.dataset import Array
from foldseal.data.delimited import read_delimited
from foldseal.data.names import spelling
from foldseal.errors import InputError, suggest

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
"""In any letter case."""

_WHOLE = r"^(-?\d+)\.00?$"

_TEXT = (pa.string(), pa.large_string(), pa.string_view())


@dataclass(frozen=True)
class Sheet:
    """A column is found by its name in any letter case or spacing."""

    name: str
    table: pa.Table
    rows: Array
    """The number by which the user knows each row."""
    separator: str | None = None
    decimal: str = "."
    missing: Sequence[str] = ()
    """What marks a missing value, beside `MISSING`."""

    def __post_init__(self) -> None:
        for name, count in Counter(self.table.column_names).items():
            if count > 1:
                raise InputError(f'{self.name} has {count} columns named "{name}". Give each its own name.')

    def has(self, column: str) -> bool:
        return spelling(column) in map(spelling, self.table.column_names)

    def title(self, column: str) -> str:
        """As the header spells it."""
        titles = self.table.column_names
        found = (
            [column] if column in titles else [each for each in titles if spelling(each) == spelling(column)]
        )
        if len(found) > 1:
            raise InputError(
                f'In {self.name}, "{column}" could be "{found[0]}" or "{found[1]}". Spell it exactly.'
            )
        if not found:
            raise InputError(f'{self.name} has no column "{column}". {suggest(column, titles)}')
        return str(found[0])

    def ids(self, column: str, *, blanks: bool = False) -> Array:
        """Text without the spaces around it."""
        cells = self._text(column)
        for index in np.flatnonzero(pc.equal(cells, "").to_numpy())[: 0 if blanks else 1].tolist():
            raise InputError(f"{self.place(index, column)} is empty. Fill the cell, or remove the row.")
        return _objects(cells)

    def words(self, column: str) -> Array:
        """Text, which is empty where it is missing. `2.0` is `2`, as it would be from a data frame."""
        cells = self._text(column)
        return _objects(
            pc.if_else(self._is_missing(cells), "", pc.replace_substring_regex(cells, _WHOLE, r"\1"))
        )

    def is_wordy(self, column: str) -> bool:
        """Whether it has text, and no digit that could be a number in some spelling."""
        if not self._is_text(column):
            return False
        cells = self._text(column)
        filled = cells.filter(pc.invert(self._is_missing(cells)))
        return len(filled) > 0 and not pc.any(pc.match_substring_regex(filled, r"\pN")).as_py()

    def numbers_or_nan(self, column: str) -> Array | None:
        """Each cell by itself, so that no held value decides another's. None for a nested column."""
        try:
            if self._is_text(column):
                values = numerals.parse(self._column(column).cast(pa.string()), self.decimal)
            else:
                values = np.asarray(self._column(column).cast(pa.float64(), safe=False).to_numpy())
        except pa.ArrowException:
            return None
        known = self._is_missing(self._text(column)).to_numpy() if self.missing else False
        return np.where(np.isfinite(values) & ~np.asarray(known), values, np.nan)

    def numbers(self, column: str, remedy: str = "") -> Array:
        """NaN where a value is missing. Anything else that is no finite number is refused."""
        values = self.numbers_or_nan(column)
        if values is None:
            raise InputError(
                f'{self.name}: column "{column}" holds {self._column(column).type}, not numbers.'
            )
        if len(suspects := np.flatnonzero(np.isnan(values))):
            cells = self._text(column).take(suspects)
            for index in np.flatnonzero(~self._is_missing(cells).to_numpy())[:1].tolist():
                raise InputError(
                    f'{self.place(suspects[index], column)} holds "{cells[index].as_py()[:60]}", which is '
                    f"not a finite number.\nCorrect the cell, or list the text under source.missing.{remedy}"
                )
        return values

    def with_decimal_of(self, columns: Collection[str], declared: str | None) -> "Sheet":
        """With the `declared` decimal mark, or else these columns'. An ambiguous one is refused."""
        if declared:
            return replace(self, decimal=declared)
        texts = {name: self._text(name) for name in columns if self._is_text(name)}
        commas = any(pc.any(pc.match_substring(cells, ",")).as_py() for cells in texts.values())
        if not commas and self.separator != ";":
            return self
        first: dict[str, tuple[str, str]] = {}
        for name, cells in texts.items():
            for kind, found in zip((".", ",", "either"), numerals.readings(cells), strict=True):
                for index in np.flatnonzero(found)[:1].tolist():
                    first.setdefault(kind, (self.place(index, name), cells[index].as_py()))
        if "." in first and "," in first:
            raise InputError(
                '{} holds "{}", but {} holds "{}". Use one decimal mark.'.format(*first[","], *first["."])
            )
        if "." in first or "," in first or not first:
            return replace(self, decimal="," if "," in first else ".")
        points = any(pc.any(pc.match_substring(cells, ".")).as_py() for cells in texts.values())
        if self.separator == ";" and not points:  # semicolons are there for the sake of decimal commas
            return replace(self, decimal=",")
        raise InputError(
            '{} holds "{}", whose mark may be a decimal one or may group thousands. '.format(*first["either"])
            + 'Set source.decimal to "." or ",".'
        )

    def place(self, index: int, column: str) -> str:
        return f'{self.name}, row {self.rows[index]}: column "{self.title(column)}"'

    def _column(self, name: str) -> pa.ChunkedArray:
        return self.table[self.title(name)]

    def _is_text(self, name: str) -> bool:
        kind = self._column(name).type
        return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT

    def _text(self, name: str) -> pa.ChunkedArray:
        column = self._column(name)
        try:
            text = pc.if_else(column.is_null(nan_is_null=True), "", column.cast(pa.string()))
        except pa.ArrowException as error:
            raise InputError(
                f'{self.name}: column "{name}" holds {column.type}, not plain values.'
            ) from error
        return pc.utf8_trim_whitespace(text)

    def _is_missing(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        marks = [*MISSING, *(mark.strip().lower() for mark in self.missing)]
        missing = pc.is_in(pc.utf8_lower(cells), pa.array(marks))
        numbers = numerals.parse(pa.chunked_array([marks]), ".")
        if np.isfinite(numbers).any():  # -999 is also written -999.0 and -999,00
            decimal = self.decimal if self.separator else "."
            missing = pc.or_(
                missing, pa.array(np.isin(numerals.parse(cells, decimal), numbers[np.isfinite(numbers)]))
            )
        return missing


def read_sheet(path: Path, wanted: Collection[str], encoding: str = "utf-8") -> Sheet:
    """`wanted` are the columns by which to know the header."""
    separator = None
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        table, rows, separator = read_delimited(path, wanted, encoding)
    elif path.suffix.lower() == ".parquet":
        table = _read_parquet(path)
        rows = np.arange(table.num_rows) + 1
    else:
        raise InputError(f"{path.name} is not a .csv, .tsv or .parquet file. Save the table as one of those.")
    if not table.num_rows:
        raise InputError(f"{path.name} has no rows.")
    return Sheet(
        path.name,
        table.select([index for index, name in enumerate(table.column_names) if name]),
        rows,
        separator,
    )


def _read_parquet(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is not a readable Parquet file: {error}") from error


def _objects(cells: pa.ChunkedArray) -> Array:
    """Equal cells share one string, which keeps a long column small."""
    encoded = cells.combine_chunks().dictionary_encode()
    words = np.array(encoded.dictionary.to_pylist(), dtype=object)
    return np.asarray(words[encoded.indices.to_numpy()])
