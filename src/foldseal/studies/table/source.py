"""A table as a data set: one block of rows, whose units are the groups in `split.by`, or single rows."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from foldseal.coding import Codes, factorize
from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.data.names import spelling
from foldseal.data.readers import Sheet, read_sheet
from foldseal.errors import InputError, listing
from foldseal.studies.table.columns import is_known, unified, vocabulary

BY_ROW = "row"


def read(source: Source) -> Dataset:
    sheet, by = _open(source)
    used = _used_columns(source, sheet, by)
    target = sheet.title(source.uses[0]["target"])
    classifies = source.uses[0]["problem"] == "classification"
    declared = {sheet.title(name) for name in source.settings["categorical"]}
    wordy = (declared | {name for name in used if sheet.is_wordy(name)} | {target}) - {by}
    if not classifies:
        wordy.remove(target)
    sheet = sheet.with_decimal_of(sorted(used - wordy), source.settings["decimal"])

    def values(name: str) -> Array | None:
        if name in wordy:
            return _categories(sheet, name, source.settings["spellings"])
        if name == target:
            return sheet.numbers(name, " If the target is a class, set problem: classification.")
        if name in used:
            return sheet.numbers(name, " If the column holds categories, list it under source.categorical.")
        # Unused numbers are kept, so that one arm's choice of features changes no other arm's training view.
        return sheet.numbers_or_nan(name)

    titles = [name for name in sheet.table.column_names if name != by]
    columns = {name: found for name in titles if (found := values(name)) is not None}
    units, unit, notes = _groups(sheet, by)
    _require_data_rows(sheet, {name: columns[name] for name in sorted(used)}, target, unit)
    notes += _describe(sheet, {name: columns[name] for name in sorted(used)})

    alike = Counter(map(spelling, sheet.table.column_names))
    stored = {name: spelling(name) if alike[spelling(name)] == 1 else name for name in columns}
    return Dataset(
        units,
        {"rows": Block(unit, {stored[name]: found for name, found in columns.items()})},
        items="rows",
        # Unused columns do not identify a row: a column of row numbers would hide every copy.
        identity=tuple(("rows", stored[name]) for name in used),
        distinct_items=True,
        positional=by is None,
        labels={name: _label(sheet, name, as_text=sheet.title(name) in wordy) for name in source.labels},
        notes=tuple(notes),
    )


def _open(source: Source) -> tuple[Sheet, str | None]:
    """With the title of the groups' column, if there is one."""
    if source.path is None or source.by is None:
        raise InputError(
            "A table needs split.by: the column whose groups must never straddle a fold. If the rows are "
            f"independent of one another, write by: {BY_ROW}."
        )
    wanted = {name for use in source.uses for name in (use["target"], *use["features"])}
    sheet = read_sheet(source.path, wanted | ({source.by} - {BY_ROW}), source.settings["encoding"])
    sheet = replace(sheet, missing=list(map(str, source.settings["missing"])))
    return sheet, None if source.by == BY_ROW and BY_ROW not in sheet.table.column_names else sheet.title(
        source.by
    )


def _used_columns(source: Source, sheet: Sheet, by: str | None) -> set[str]:
    used: set[str] = set()
    for use in source.uses:
        target, features = sheet.title(use["target"]), set(map(sheet.title, use["features"]))
        if target in features:
            raise InputError(f'"{target}" is the target, so it cannot also be one of the features.')
        used |= {target, *features}
    if by in used:
        raise InputError(f'"{by}" names the groups, so it cannot also be the target or a feature.')
    return used


def _groups(sheet: Sheet, by: str | None) -> tuple[tuple[str, ...], Codes, list[str]]:
    """Ids that differ only in case or spacing are one group, under its commonest spelling."""
    if by is None:
        return tuple(map(str, range(len(sheet.rows)))), np.arange(len(sheet.rows)), ["Each row is a unit."]
    ids = sheet.ids(by)
    units, unit = factorize(unified(ids))
    others = sorted(set(ids).difference(units))
    notes = [f"These ids were read as another spelling of the same: {listing(others)}."] if others else []
    return tuple(units), unit, notes


def _categories(sheet: Sheet, name: str, spellings: str | None) -> Array:
    """`Loam` and `loam` are one soil, but `AA` and `aa` may be two genotypes. Of codes, the user must say."""
    words, first = sheet.words(name), dict[str, str]()
    for word in vocabulary(words) if spellings is None else ():
        other = first.setdefault(spelling(word), word)
        if other != word and (_is_code(word) or _is_code(other)):
            raise InputError(
                f'{sheet.place(int(np.argmax(words == word)), name)} holds "{word}", and other rows '
                f'"{other}". Set source.spellings to merge if those are one category, or to keep if they '
                "are two."
            )
    return words if spellings == "keep" else unified(words)


def _is_code(word: str) -> bool:
    """Whether its case may mean something: it is very short, or has a capital after a small letter."""
    capital_inside = any(one.islower() and other.isupper() for one, other in pairwise(word))
    return capital_inside or (sum(map(str.isalpha, word)) <= 2 and spelling(word) != "no")


def _label(sheet: Sheet, name: str, *, as_text: bool) -> Array:
    words = sheet.words(name)
    numbers = None if as_text else sheet.numbers_or_nan(name)
    if numbers is not None and np.array_equal(is_known(numbers), is_known(words)):
        return numbers
    return unified(words)


def _require_data_rows(sheet: Sheet, used: dict[str, Array], target: str, unit: Codes) -> None:
    for name, values in used.items():
        if not is_known(values).any():
            raise InputError(f'{sheet.name}: column "{name}" has no values.')
    for index in np.flatnonzero(~np.any([is_known(values) for values in used.values()], axis=0))[:1]:
        raise InputError(
            f'{sheet.name}, row {sheet.rows[index]} has neither "{target}" nor any feature. '
            "If it is a note, remove it."
        )
    suspects, filled = np.bincount(unit)[unit] == 1, np.zeros(len(unit), dtype=np.int64)
    for values in (values for values in used.values() if values.dtype != object):
        if suspects.any():
            blank, column = np.isnan(values), np.nan_to_num(values)
            suspects &= blank | _sums_up(column) | _sums_up(column[::-1])[::-1]
            filled += ~blank
    # Within the table one column proves little: some value may be near a running sum by chance.
    suspects[1:-1] &= filled[1:-1] > 1
    for index in np.flatnonzero(suspects & (filled > 0))[:1]:
        raise InputError(
            f"{sheet.name}, row {sheet.rows[index]} holds the totals of other rows, and so would carry held "
            "values into training. Remove it."
        )


def _sums_up(column: Array) -> Array:
    """Which values are the sum of five or more before them, and no repeat of one of those."""
    sums = np.isclose(column, np.cumsum(column) - column, rtol=1e-3, atol=0)
    sums[:5] = False
    first = np.zeros_like(sums)
    first[np.unique(column, return_index=True)[1]] = True
    return np.asarray(sums & first)


def _describe(sheet: Sheet, used: dict[str, Array]) -> list[str]:
    wordy = [name for name, values in used.items() if values.dtype == object]
    gaps = {name: int(np.sum(~is_known(values))) for name, values in used.items()}
    counts = ", ".join(f'{count:,} in "{name}"' for name, count in gaps.items() if count)
    return [
        *(["Numbers were read with a decimal comma."] if sheet.decimal == "," else []),
        *([f"Categorical: {listing(wordy, most=len(wordy))}."] if wordy else []),
        *([f"Missing values: {counts}."] if counts else []),
    ]
