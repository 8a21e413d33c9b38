"""Rows that hold the totals or means of other rows, and so would carry held values into training."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from foldseal.coding import Codes
from foldseal.data.dataset import Array
from foldseal.data.sheet import Sheet
from foldseal.errors import InputError

_LABEL = (
    r"^\W*((grand|sub)[ -]?)?(totals?|sums?|all|overall|means?|averages?|avg|summe|gesamt|mittel(wert)?|"
    r"durchschnitt|somme|moyenne|totale|media|totaal)\b"
)
_FEWEST = 5
"""Rows before an unlabelled total. One with a label needs two."""
_ENDS = 3
"""So many rows at either end are where a summary usually stands."""
_MOST_LABELLED = 200
_OUTLIERS = 0.02
"""How often an honest value is taken to be as large as a sum of several others."""
_CLOSE, _LEAST_CHANCE, _FALSE_ALARMS = 1e-3, 1e-6, 1e-4


def refuse_totals(sheet: Sheet, columns: Iterable[Array], unit: Codes) -> None:
    """A row is refused if chance would hardly match its numbers so well. A label lowers that bar."""
    numeric, alone = [values for values in columns if values.dtype != object], np.bincount(unit)[unit] == 1
    labelled = sheet.rows_matching(_LABEL)[:_MOST_LABELLED]
    matches: dict[tuple[int, str], list[float]] = {}
    for values in numeric if alone.any() or len(labelled) else ():
        found = dict(_matches(values, labelled))
        found |= {
            (len(unit) - 1 - row, what): each
            for (row, what), each in _matches(values[::-1], len(unit) - 1 - labelled[::-1])
        }
        for place, chance in found.items():
            matches.setdefault(place, []).append(chance)

    for row in sorted({row for row, _ in matches}):
        sums, means = (matches.get((row, what), []) for what in ("totals", "means"))
        filled, at_end = (
            sum(not math.isnan(values[row]) for values in numeric),
            min(row, len(unit) - 1 - row) < _ENDS,
        )
        chances = sums + means if len(sums) + len(means) <= filled else max(sums, means, key=len)
        log_chance = sum(map(math.log, chances)) + math.log(math.comb(filled, len(chances)))
        if row in labelled:
            is_summary = (alone[row] and at_end) or log_chance < math.log(0.01 / len(labelled))
        else:  # a cell that was filled in with its column's mean does not make a row of means
            rare = log_chance < math.log(_FALSE_ALARMS / (2 if at_end else len(unit)))
            is_summary = alone[row] and rare and bool(sums or len(means) == filled)
        if is_summary:
            raise InputError(
                f"{sheet.name}, row {sheet.rows[row]} holds the {'totals' if sums else 'means'} of other "
                "rows, and so would carry held values into training. Remove it."
            )


def _matches(values: Array, labelled: Codes) -> Iterator[tuple[tuple[int, str], float]]:
    """Each value that is the sum or the mean of those before it, and how often that would be so by chance."""
    column, known = np.nan_to_num(values), ~np.isnan(values)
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
        slack, has_label = _half_digit(value), row in labelled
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
            yield (int(row), "totals" if is_sum else "means"), max(chance, _LEAST_CHANCE)


def _half_digit(value: float) -> float:
    """The most that rounding to its own digits could have moved it."""
    return next(
        (0.5 / 10**digits for digits in range(9) if round(value, digits) == value), 1e-9 * max(abs(value), 1)
    )
