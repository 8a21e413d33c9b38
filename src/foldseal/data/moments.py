"""Dates, times and durations as people and programs write them, in days."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.data.dataset import Array

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SECONDS = 86_400
_CENTURY_TURNS = 69
"""A year of two digits below this is in the 2000s, as POSIX has it."""

_CLOCK = r"(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>am|pm)?"
_TIME = rf"(?:(?:t|,? +){_CLOCK} ?(?:z|utc|gmt|(?P<ahead>[+-]\d\d):?(?P<more>\d\d)?)?)?"
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_UNAMBIGUOUS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>\d{4})-(?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>\d{4})",
    rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ]?{_NAME},?[- ]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
    rf"{_NAME}[- ](?P<year>\d{{4}})",
)
ORDERS = {
    "day-first": rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    "month-first": rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}",
    "year-first": r"(?P<year>\d\d)[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
}
_DURATIONS = (
    rf"(?P<days>-?\d+) days?(?:,? \+?{_CLOCK})?",
    r"p(?:(?P<days>\d+)d)?(?:t(?:(?P<hour>\d+)h)?(?:(?P<minute>\d+)m)?(?:(?P<second>\d+(?:\.\d+)?)s)?)?",
)


class Moments(NamedTuple):
    """NaN where a cell is none."""

    days: Array
    """Since 1970 began in UTC, since midnight, or in all."""
    clock: Array
    """The same by the local clock, for the cycles of the day, the week and the year. Of a duration, 0."""


def dates(cells: pa.ChunkedArray, order: str) -> Moments:
    """`order` says how to read the likes of 01/02/2024. A time without a zone counts as UTC."""
    with suppress(pa.ArrowInvalid):  # the usual case, ten times as fast
        stamps = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.timestamp("us"))
        days = _floats(stamps.cast(pa.int64())) / 1e6 / _SECONDS
        return Moments(days, days)
    found = Moments(*np.full((2, len(cells)), np.nan))
    for pattern in (*_UNAMBIGUOUS, ORDERS[order]):
        if (fields := _fields(cells, pattern + _TIME)) is not None:
            time = _time(fields)
            ahead = _number(fields, "ahead")
            local = np.where(time < 1, _day(fields) + time, np.nan)
            shift = (ahead + np.copysign(_number(fields, "more"), ahead) / 60) / 24
            found = Moments(np.fmax(found.days, local - shift), np.fmax(found.clock, local))
    return found


def spans(cells: pa.ChunkedArray) -> Moments:
    """Times of day, or else durations. They are the latter if any is written as one, or reaches 24 hours."""
    fields = _fields(cells, _CLOCK)
    days = np.full(len(cells), np.nan) if fields is None else _time(fields)
    are_times = not np.any(days >= 1)
    for pattern in _DURATIONS:
        if (fields := _fields(cells, pattern)) is not None:
            lengths = np.where(
                pc.match_substring_regex(cells, r"\d"), _number(fields, "days") + _time(fields), np.nan
            )
            days = np.fmax(days, lengths)
            are_times = are_times and bool(np.isnan(lengths).all())
    return Moments(days, days if are_times else 0 * days)


def of_durations(column: pa.ChunkedArray) -> Moments:
    days = _floats(column.cast(pa.int64())) / (np.timedelta64(1, "D") / np.timedelta64(1, column.type.unit))
    return Moments(days, 0 * days)


def _fields(cells: pa.ChunkedArray, pattern: str) -> dict[str, pa.ChunkedArray] | None:
    """Null in each cell that does not match. None if none does."""
    matches = pc.extract_regex(pc.utf8_lower(cells), f"^{pattern}$")
    if matches.null_count == len(matches):
        return None
    return dict(zip(matches.type.names, matches.flatten(), strict=True))


def _number(fields: dict[str, pa.ChunkedArray], name: str, absent: float = 0) -> Array:
    text = fields[name] if name in fields else pc.utf8_slice_codeunits(next(iter(fields.values())), 0, 0)
    return _floats(pc.if_else(pc.equal(text, ""), str(absent), text))


def _day(fields: dict[str, pa.ChunkedArray]) -> Array:
    named = _floats(pc.index_in(fields["month"], pa.array(_MONTHS)))
    month = _number(fields, "month") - 1 if np.isnan(named).all() else named
    year, day = _number(fields, "year"), _number(fields, "day", 1)
    year = np.where(year < 100, year + np.where(year < _CENTURY_TURNS, 2000, 1900), year)
    months = np.nan_to_num((year - 1970) * 12 + month).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").astype(np.float64) for start in (months, months + 1))
    return np.where(
        (month >= 0) & (month < 12) & (day >= 1) & (day <= following - first), first + day - 1, np.nan
    )


def _time(fields: dict[str, pa.ChunkedArray]) -> Array:
    hour = _number(fields, "hour")
    if "half" in fields:
        half = _floats(pc.index_in(fields["half"], pa.array(["am", "pm"])))
        hour = np.where(np.isnan(half), hour, np.where(hour <= 12, hour % 12 + 12 * half, np.nan))
    return np.asarray((3600 * hour + 60 * _number(fields, "minute") + _number(fields, "second")) / _SECONDS)


def _floats(column: pa.ChunkedArray) -> Array:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
