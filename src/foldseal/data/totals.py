"""Rows that hold the totals or means of other rows, and so would carry held values into training."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldseal.data.dataset import Array
from foldseal.data.sheet import Sheet
from foldseal.errors import InputError
from foldseal.integer_codes import Codes

_MEAN = r"^\W*(grand[ -]?)?(means?|averages?|avg|mittel(wert)?|durchschnitt|moyenne|media)\b"
_LABEL = _MEAN + r"|^\W*((grand|sub)[ -]?)?(totals?|sums?|all|overall|summe|gesamt|somme|totale|totaal)\b"
_FEWEST = 5
"""Rows before an unlabelled total. One with a label needs two."""
_ENDS = 3
"""So many rows at either end are where a summary usually stands."""
_MOST_LABELLED = 200
_OUTLIERS = 0.02
"""How often an honest value is taken to be as large as a sum of several others."""
_CLOSE = 1e-3
_LEAST_CHANCE = 1e-6
_FALSE_ALARMS = 1e-4


class _Match(NamedTuple):
    """A row with numbers that are the sums or the means of other rows."""

    what: str
    log_chance: float
    is_whole: bool
    """Whether all its numbers are."""


def refuse_totals(sheet: Sheet, columns: Iterable[Array], unit: Codes) -> None:
    """A row is refused if chance would hardly match its numbers so well. A label lowers that bar."""
    numeric = [values for values in columns if values.dtype != object]
    alone = np.bincount(unit)[unit] == 1
    labelled = sheet.rows_matching(_LABEL)[:_MOST_LABELLED]
    if not (alone.any() or len(labelled)):
        return

    def at_end(row: int) -> bool:
        return min(row, len(unit) - 1 - row) < _ENDS

    def stands_apart(row: int) -> bool:
        return bool(matches[row].is_whole and alone[row] and at_end(row))

    def needs_no_label(row: int) -> bool:
        match = matches[row]
        is_rare = match.log_chance < math.log(_FALSE_ALARMS / (2 if at_end(row) else len(unit)))
        # A cell that was filled in with its column's mean does not make a row of means.
        return bool(alone[row] and is_rare and (match.what == "totals" or match.is_whole))

    matches = _matching_rows(numeric, labelled)
    if not len(labelled) and _ends_in_summary(numeric):
        labelled = sheet.rows_matching(_LABEL, in_unread=True)[:_MOST_LABELLED]
        matches = _matching_rows(numeric, labelled)
    for row in sheet.rows_matching(_MEAN).tolist() if len(labelled) else ():
        if row in matches and matches[row].what == "totals" and not matches[row].is_whole:
            del matches[row]  # a chance sum does not bear that label out
    summaries = [
        row
        for row in labelled.tolist()
        if row in matches and (stands_apart(row) or matches[row].log_chance < math.log(0.01))
    ]
    if 2 * len(summaries) < len(labelled):  # the word is a category, as Average is beside Good and Poor
        summaries = [
            row for row in summaries if matches[row].log_chance < math.log(_FALSE_ALARMS / len(unit))
        ]
    if summaries := sorted({*summaries, *filter(needs_no_label, matches)}):
        raise InputError(
            f"{sheet.name}, row {sheet.rows[summaries[0]]} holds the {matches[summaries[0]].what} of other "
            "rows, and so would carry held values into training. Remove it."
        )


def _ends_in_summary(numeric: list[Array]) -> bool:
    filled = [(values[-1], np.nansum(values[:-1]), np.isfinite(values[:-1]).sum()) for values in numeric]
    filled = [(last, total, count) for last, total, count in filled if count and not math.isnan(last)]
    sums = [math.isclose(last, total, rel_tol=_CLOSE) for last, total, _ in filled]
    means = [abs(last - total / count) <= _half_digit(last) for last, total, count in filled]
    return any(sums) or 2 * sum(means) > len(means)


def _matching_rows(numeric: list[Array], labelled: Codes) -> dict[int, _Match]:
    matched: dict[int, list[tuple[float, str]]] = {}
    for values in numeric:
        last = len(values) - 1
        flipped = _matches(values[::-1], last - labelled[::-1])
        upward = [(last - row, chance, what) for row, chance, what in flipped]
        best: dict[int, tuple[float, str]] = {}
        for row, chance, what in (*_matches(values, labelled), *upward):
            best[row] = min(best.get(row, (chance, what)), (chance, what))
        for row, match in best.items():
            matched.setdefault(row, []).append(match)

    matches = {}
    for row, cells in matched.items():
        filled = sum(not math.isnan(values[row]) for values in numeric)
        log_chance = sum(math.log(chance) for chance, _ in cells) + math.log(math.comb(filled, len(cells)))
        what = "totals" if any(what == "totals" for _, what in cells) else "means"
        matches[row] = _Match(what, log_chance, len(cells) == filled)
    return matches


def _matches(values: Array, labelled: Codes) -> Iterator[tuple[int, float, str]]:
    """Each value that is the sum or the mean of those before it, and how often that would be so by chance."""
    column = np.nan_to_num(values)
    known = ~np.isnan(values)
    sums, counts = np.cumsum(column) - column, np.cumsum(known) - known
    close = np.flatnonzero(
        (np.abs(column - sums) <= _CLOSE * np.abs(sums)) & (sums != 0) & (counts >= _FEWEST)
    )
    last = np.arange(max(len(values) - _ENDS, _FEWEST), len(values))
    starts = [(row, 0) for row in {*close[:_MOST_LABELLED], *last, *labelled}]
    starts += [(row, before + 1) for before, row in pairwise(labelled)]  # subtotals
    for row, start in starts:
        value, total, count = values[row], sums[row] - sums[start], counts[row] - counts[start]
        if count < 2 or math.isnan(value):
            continue
        slack = _half_digit(value)
        has_label = row in labelled
        # In a series that doubles, each value is about the sum of all before it.
        doubles = abs(value - 2 * column[row - 1]) <= 0.01 * abs(value) and not has_label
        is_sum = bool(total and abs(value - total) <= _CLOSE * abs(total) and not doubles)
        if is_sum or abs(value - total / count) <= slack:
            others = np.delete(values, row)
            others = others[~np.isnan(others)]
            if is_sum:
                as_large = max(float(np.mean(np.abs(others) >= abs(value))), _OUTLIERS)
                chance = as_large * min(2 * max(slack, abs(value - total)) / abs(value), 1)
            else:
                chance = min(2 * slack / (others.std() or slack), 1)
            yield int(row), max(chance, _LEAST_CHANCE), "totals" if is_sum else "means"


def _half_digit(value: float) -> float:
    """The most that rounding to its own digits could have moved it."""
    return next(
        (0.5 / 10**digits for digits in range(9) if round(value, digits) == value), 1e-9 * max(abs(value), 1)
    )
