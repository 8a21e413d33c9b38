"""A user's table, with errors that name the row."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.data import moments, numerals
from foldseal.data.dataset import Array
from foldseal.data.moments import Moments
from foldseal.data.words import respelt, without_zero_decimals
from foldseal.errors import InputError, suggest
from foldseal.format.spelling import spelling
from foldseal.integer_codes import Codes, first_true

MISSING = (
    *("", "na", "n/a", "nan", "null", "?"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
"""In any letter case."""

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_PLAIN_NUMBER = re.compile(r" *-?\d+(\.\d+)? *")
_SAMPLED = 20
"""Cells, to tell whether a column holds dates."""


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
    not_missing: Sequence[str] = ()
    """Those of `MISSING` that are values here."""
    header: Sequence[str] = ()
    """The title of every column in the file, if the table does not have them all."""
    read_all: Callable[[], pa.Table] | None = None
    """Reads the table again with all those columns."""

    def has(self, column: str) -> bool:
        return spelling(column) in self._titles

    def title(self, column: str) -> str:
        """As the header spells it."""
        alike = self._titles.get(spelling(column), [])
        found = [title for title in alike if title == column] or alike
        if len(set(found)) > 1:
            raise InputError(
                f'In {self.name}, "{column}" could be "{found[0]}" or "{found[1]}". Spell it exactly.'
            )
        if len(found) > 1:
            raise InputError(
                f'{self.name} has {len(found)} columns named "{found[0]}". Give each its own name.'
            )
        if not found:
            titles = (title for alike in self._titles.values() for title in alike)
            raise InputError(f'{self.name} has no column "{column}". {suggest(column, titles)}')
        return found[0]

    def ids(self, column: str, *, blanks: bool = False) -> Array:
        """Text without the spaces around it."""
        cells = self._text(column)
        if not blanks and (index := first_true(pc.equal(cells, "").to_numpy())) is not None:
            raise InputError(f"{self.place(index, column)} is empty. Fill the cell, or remove the row.")
        return _objects(cells)

    def words(self, column: str, *, as_written: bool = False) -> Array:
        """Text, which is empty where it is missing. `2.0` is `2`, as it would be from a data frame."""
        cells = self._text(column)
        words = _objects(pc.if_else(self._is_missing(cells), "", cells))
        return words if as_written else respelt(words, without_zero_decimals)

    def rows_matching(self, pattern: str, *, in_unread: bool = False) -> Codes:
        """Those with such a cell, in any letter case, in the first column or in any column of words."""
        matching = np.zeros(len(self.rows), dtype=bool)
        table = self.read_all() if in_unread and self.read_all else self.table
        for index, cells in enumerate(table.columns):
            if _is_text_type(cells.type) and not (index and _is_number(cells[0]) and _is_number(cells[-1])):
                text = pc.fill_null(cells.cast(pa.string()), "")
                matching |= pc.match_substring_regex(text, pattern, ignore_case=True).to_numpy()
        return np.flatnonzero(matching)

    def is_temporal(self, column: str) -> bool:
        """Whether it holds dates, times or durations, going by its type or by most of its first cells."""
        if not self._is_text(column):
            return bool(pa.types.is_temporal(self._column(column).type))
        if self._is_plain(column):
            return False
        cells = self._text(column)
        sample = cells.filter(pc.invert(self._is_missing(cells)))[:_SAMPLED]
        readings = [*(moments.dates(sample, order) for order in moments.ORDERS), moments.spans(sample)]
        return any(2 * np.isfinite(reading.days).sum() > len(sample) for reading in readings)

    def is_dated(self, column: str) -> bool:
        """Whether every value is a date with its year in full, and so can hardly be a code."""
        cells = self._text(column)
        filled = cells.filter(pc.invert(self._is_missing(cells)))
        if not pc.all(pc.match_substring_regex(filled, r"\d{4}")).as_py():
            return False
        return any(np.isfinite(moments.dates(filled, order).days).all() for order in moments.ORDERS)

    def moments(self, column: str, order: str | None) -> Moments:
        """NaN where a value is missing. Without an `order` of day and month, the column must show it."""
        if pa.types.is_duration(self._column(column).type):
            return moments.of_durations(self._column(column))
        cells = self._text(column)
        missing = pc.or_(self._is_missing(cells), pc.equal(cells, "NaT"))
        cells = pc.if_else(missing, "", cells)
        readings = [moments.dates(cells, candidate) for candidate in ([order] if order else moments.ORDERS)]
        if not any(np.isfinite(reading.days).any() for reading in readings):
            readings = [moments.spans(cells)]
        failures = [np.flatnonzero(np.isnan(reading.days) & ~missing.to_numpy()) for reading in readings]
        if not (
            whole := [reading for reading, failed in zip(readings, failures, strict=True) if not len(failed)]
        ):
            odd = int(min(failures, key=len)[0])
            raise InputError(
                f'{self.place(odd, column)} holds "{cells[odd].as_py()[:60]}", which is no date, '
                "time or duration like the others. Correct the cell, or list the text under source.missing."
            )
        if (index := first_true(np.ptp([reading.days for reading in whole], axis=0) > 0)) is not None:
            raise InputError(
                f'{self.place(index, column)} holds "{cells[index].as_py()}", whose day, month and year '
                "cannot be told apart. Set source.dates to day-first, month-first or year-first."
            )
        return whole[0]

    def is_wordy(self, column: str) -> bool:
        """Whether most of its cells have no digit, and none is a number. An ordinal such as 3rd is a word."""
        if not self._is_text(column) or self._is_plain(column):
            return False
        cells = self._text(column)
        filled = cells.filter(pc.invert(self._is_missing(cells)))
        without_ordinals = pc.replace_substring_regex(filled, r"\d+(st|nd|rd|th)\b", "")
        with_digits = filled.filter(pc.match_substring_regex(without_ordinals, r"\pN"))
        if 2 * len(with_digits) >= len(filled):
            return False
        return not any(np.isfinite(numerals.parse(with_digits, mark)).any() for mark in numerals.OTHER)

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
        usable = np.isfinite(values) & ~np.asarray(known)
        return values if usable.all() else np.where(usable, values, np.nan)

    def numbers(self, column: str, remedy: str = "") -> Array:
        """NaN where a value is missing. Anything else that is no finite number is refused."""
        values = self.numbers_or_nan(column)
        if values is None:
            raise InputError(
                f'{self.name}: column "{column}" holds {self._column(column).type}, not numbers.'
            )
        if len(suspects := np.flatnonzero(np.isnan(values))):
            cells = self._text(column).take(suspects)
            if (index := first_true(~self._is_missing(cells).to_numpy())) is not None:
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
                if (index := first_true(found)) is not None:
                    first.setdefault(kind, (self.place(index, name), cells[index].as_py()))
        if "." in first and "," in first:
            raise InputError(
                '{} holds "{}", but {} holds "{}". Use one decimal mark.'.format(*first[","], *first["."])
            )
        if "." in first or "," in first or not first:
            return replace(self, decimal="," if "," in first else ".")
        raise InputError(
            '{} holds "{}", whose mark may be a decimal one or may group thousands. '.format(*first["either"])
            + 'Set source.decimal to "." or ",".'
        )

    def place(self, index: int, column: str) -> str:
        return f'{self.name}, row {self.rows[index]}: column "{self.title(column)}"'

    @cached_property
    def _titles(self) -> dict[str, list[str]]:
        """By spelling. A column without a title counts only as the first, where R puts the rows' names."""
        titles: dict[str, list[str]] = {}
        for index, title in enumerate(self.header or self.table.column_names):
            if title or not index:
                titles.setdefault(spelling(title), []).append(title)
        return titles

    @cached_property
    def _marks(self) -> tuple[pa.Array, Array]:
        """Those of a missing value, and the numbers among them."""
        kept = {mark.strip().lower() for mark in self.not_missing}
        marks = [
            mark
            for mark in (*MISSING, *(mark.strip().lower() for mark in self.missing))
            if not mark or mark not in kept
        ]
        numbers = numerals.parse(pa.chunked_array([marks]), ".")
        return pa.array(marks), numbers[np.isfinite(numbers)]

    def _column(self, name: str) -> pa.ChunkedArray:
        return self.table[self.title(name)]

    def _is_plain(self, name: str) -> bool:
        """Whether one of its first cells is a plain number. That is usual, and quick to see."""
        cells = self._column(name)[:_SAMPLED].cast(pa.string()).to_pylist()
        return any(cell and _PLAIN_NUMBER.fullmatch(cell) for cell in cells)

    def _is_text(self, name: str) -> bool:
        return _is_text_type(self._column(name).type)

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
        marks, numbers = self._marks
        missing = pc.is_in(pc.utf8_lower(cells), marks)
        if len(numbers):  # -999 is also written -999.0 and -999,00
            decimal = self.decimal if self.separator else "."
            missing = pc.or_(missing, pa.array(np.isin(numerals.parse(cells, decimal), numbers)))
        return missing


def _is_text_type(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT


def _is_number(cell: pa.Scalar) -> bool:
    return str(cell.as_py()).strip(" -+.,")[:1].isdigit()


def _objects(cells: pa.ChunkedArray) -> Array:
    """Equal cells share one string, which keeps a long column small."""
    encoded = cells.combine_chunks().dictionary_encode()
    words = np.array(encoded.dictionary.to_pylist(), dtype=object)
    return np.asarray(words[encoded.indices.to_numpy()])
