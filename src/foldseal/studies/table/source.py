"""A table as a data set: one block of rows, whose units are the groups in `split.by`, or single rows."""

from collections import Counter
from itertools import pairwise

import numpy as np

from foldseal.coding import Codes
from foldseal.data.dataset import CLASS, Array, Block, Dataset, Source
from foldseal.data.grouping import groups, label, open_grouped, refuse_totals
from foldseal.data.names import spelling
from foldseal.data.readers import Sheet
from foldseal.data.words import is_known, named, unified, vocabulary
from foldseal.errors import InputError, listing, suggest


def read(source: Source) -> Dataset:
    wanted = {name for use in source.uses for name in (use["target"], *use["features"])}
    sheet, by = open_grouped(source.path, source, wanted)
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
    units, unit, notes = groups(sheet, by)
    _require_data_rows(sheet, {name: columns[name] for name in sorted(used)}, target, unit)
    notes += _describe(sheet, {name: columns[name] for name in sorted(used)})

    labels = {name: label(sheet, name, as_text=sheet.title(name) in wordy) for name in source.labels}
    if classifies:
        labels[CLASS] = columns[target]
        _require_class(source.uses[0].get("positive"), columns[target])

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
        labels=labels,
        notes=tuple(notes),
        target=stored[target],
        features=tuple(stored[name] for name in sorted(used - {target})),
        titles={stored[name]: name for name in used},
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


def _require_class(positive: object, target: Array) -> None:
    if positive is not None and not named(positive, classes := vocabulary(target[is_known(target)])):
        raise InputError(
            f'evaluate.positive is "{positive}", which is no class. {suggest(str(positive), classes)}'
        )


def _require_data_rows(sheet: Sheet, used: dict[str, Array], target: str, unit: Codes) -> None:
    for name, values in used.items():
        if not is_known(values).any():
            raise InputError(f'{sheet.name}: column "{name}" has no values.')
    for index in np.flatnonzero(~np.any([is_known(values) for values in used.values()], axis=0))[:1]:
        raise InputError(
            f'{sheet.name}, row {sheet.rows[index]} has neither "{target}" nor any feature. '
            "If it is a note, remove it."
        )
    refuse_totals(sheet, used.values(), unit)


def _describe(sheet: Sheet, used: dict[str, Array]) -> list[str]:
    wordy = [name for name, values in used.items() if values.dtype == object]
    gaps = {name: int(np.sum(~is_known(values))) for name, values in used.items()}
    counts = ", ".join(f'{count:,} in "{name}"' for name, count in gaps.items() if count)
    return [
        *(["Numbers were read with a decimal comma."] if sheet.decimal == "," else []),
        *([f"Categorical: {listing(wordy, most=len(wordy))}."] if wordy else []),
        *([f"Missing values: {counts}."] if counts else []),
    ]
