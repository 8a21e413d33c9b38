"""A table as a data set: one block of rows, whose units are the groups in `split.by`, or single rows."""

import re
from collections import Counter
from functools import reduce

import numpy as np

from foldseal.data.dataset import CLASS, Array, Block, Dataset, Source
from foldseal.data.grouping import groups, label, open_grouped
from foldseal.data.named_files import paths_in
from foldseal.data.sheet import Sheet
from foldseal.data.times import date_columns, extent
from foldseal.data.totals import refuse_totals
from foldseal.data.words import is_known, named, vocabulary
from foldseal.errors import InputError, listing, suggest
from foldseal.format.spelling import spelling
from foldseal.studies.table.categories import categories
from foldseal.studies.table.columns import ALL, CLOCK, TEXTS, chosen_features
from foldseal.studies.table.settings import settings_of, uses_of

_ROW_NAMES = re.compile(r"|unnamed: 0(\.\d+)?|__index_level_\d+__")
"""The titles under which R and pandas write a frame's index."""

_MOST_LISTED = 20


def read(source: Source) -> Dataset:
    """Read the target and every arm's features: numbers and dates as floats, and categories as text.

    Raises:
        InputError: A column is absent or empty, or a cell could be read in two ways.
    """
    settings = settings_of(source)
    if source.further and not settings["file_columns"]:
        raise InputError("source.path lists two paths, but a table is one file or one folder.")
    uses = uses_of(source)
    task = uses[0]  # all arms share it
    listed = [use["features"] for use in uses if isinstance(use["features"], list)]
    wanted = {task["target"], *(name for features in listed for name in features), *settings["file_columns"]}
    wanted.update(filter(None, [task["sample_weight"]]))
    takes_all = len(listed) < len(uses)
    sheet, by = open_grouped(source.path, source, wanted, whole=takes_all)
    target = sheet.title(task["target"])
    classifies = task["problem"] == "classification"
    weights = [sheet.title(name) for name in filter(None, [task["sample_weight"]])]
    available = _all_features(source, sheet, {target, by, *weights}) if takes_all else []
    used = _used_features(source, sheet, target, by, available)
    files = {name: paths for name, paths in paths_in(sheet, source).items() if name in used}
    texts = sorted(set(map(sheet.title, settings["text_columns"])).intersection(used).difference(files))
    features = [name for name in used if name not in files and name not in texts]

    declared = {sheet.title(name) for name in settings["categorical"]}
    temporal = [
        name
        for name in features
        if sheet.is_temporal(name) and (name not in declared or _is_date_anyway(sheet, name))
    ]
    wordy = {name for name in features if name in declared or sheet.is_wordy(name)}.difference(temporal)
    wordy |= {target} if classifies else set()
    sheet = sheet.with_decimal_of(
        sorted({target, *features, *weights}.difference(wordy, temporal)), settings["decimal"]
    )
    moments = {name: sheet.moments(name, settings.get("dates")) for name in temporal}

    def values(name: str) -> Array:
        if name in moments:
            return moments[name].days
        if name in texts:
            return sheet.ids(name, blanks=True)
        if name in weights:
            return _weights(sheet, name)
        if name in wordy:
            return categories(sheet, name, settings["spellings"], are_classes=name == target)
        if name == target:
            return sheet.numbers(name, " If the target is a class, set problem: classification.")
        return sheet.numbers(name, " If the column holds categories, list it under source.categorical.")

    columns = {name: values(name) for name in sorted({target, *features, *texts, *weights})}
    units, unit, notes = groups(sheet, by)
    _require_data_rows(sheet, columns, target, has_files=bool(files))
    refuse_totals(sheet, (column for name, column in columns.items() if name not in (*moments, *texts)), unit)
    notes += _describe(sheet, {name: columns[name] for name in columns if name not in texts}, temporal)
    for name in weights:  # a row that counts for nothing is neither trained on nor scored
        weightless = columns[name] == 0
        columns[target] = np.where(weightless, "" if classifies else np.nan, columns[target])
        unscored = f" {weightless.sum():,} with the weight 0 are unscored." if weightless.any() else ""
        notes.append(f'Training and figures weigh the rows by "{name}".{unscored}')

    labels = {
        name: label(sheet, source, name, as_text=sheet.title(name) in wordy | declared)
        for name in source.labels
    }
    if source.forward and is_known(labels[source.forward]).any():
        notes.append(extent(sheet, source.forward, labels[source.forward]))
    if classifies:
        labels[CLASS] = columns[target]
        _require_class(task.get("positive"), columns[target])

    alike = Counter(map(spelling, sheet.header))
    stored = {name: spelling(name) if alike[spelling(name)] == 1 else name for name in (*columns, *files)}
    arrays = {stored[name]: column for name, column in columns.items()}
    clocks = {CLOCK + stored[name]: times.clock for name, times in moments.items()}
    shared = {ALL: available, TEXTS: texts}
    return Dataset(
        units,
        {"rows": Block(unit, arrays | clocks, files={stored[name]: paths for name, paths in files.items()})},
        items="rows",
        shared={name: np.array(titles, dtype=object) for name, titles in shared.items() if titles},
        identity=tuple(("rows", stored[name]) for name in sorted({target, *used})),
        distinct_items=True,
        positional=by is None,
        labels=labels,
        notes=tuple(notes),
        target=stored[target],
        features=tuple(stored[name] for name in features),
        rows=sheet.rows,
        titles={stored[name]: name for name in columns},
        dates=date_columns(sheet),
    )


def _weights(sheet: Sheet, name: str) -> Array:
    weights = sheet.numbers(name)
    if len(wrong := np.flatnonzero(~(weights >= 0))):
        raise InputError(f"{sheet.place(wrong[0], name)} is empty or negative. A weight must be 0 or more.")
    return weights


def _all_features(source: Source, sheet: Sheet, taken: set[str | None]) -> list[str]:
    """All columns but those `taken`, the rows' names, and those that give folds, times and links."""
    harmless = (source.stratify, *source.only_subgroups)
    taken = taken | {sheet.title(name) for name in source.labels if name not in harmless}
    return [
        name
        for name in sheet.table.column_names
        if name not in taken and not _ROW_NAMES.fullmatch(spelling(name))
    ]


def _used_features(
    source: Source, sheet: Sheet, target: str, by: str | None, available: list[str]
) -> list[str]:
    used: set[str] = set()
    for use in uses_of(source):
        left_out = use["features"]["except"] if isinstance(use["features"], dict) else []
        if unknown := [name for name in left_out if not sheet.has(name)]:
            sheet.title(unknown[0])  # which refuses it, since a misspelt id would stay among the features
        if not (features := chosen_features(use["features"], available)):
            raise InputError(f"{sheet.name} has no column left to be a feature.")
        used.update(map(sheet.title, features))
    if target in used:
        raise InputError(f'"{target}" is the target, so it cannot also be one of the features.')
    is_time = source.forward is not None and by == sheet.title(source.forward)
    if by == target or (by in used and not is_time):
        raise InputError(f'"{by}" names the groups, so it cannot also be the target or a feature.')
    return sorted(used)


def _is_date_anyway(sheet: Sheet, name: str) -> bool:
    """Whether what the study calls categories are dates with few rows each, unlike a batch's day."""
    return sheet.is_dated(name) and 3 * len(set(sheet.words(name))) > len(sheet.rows)


def _require_class(positive: object, target: Array) -> None:
    if positive is not None and not named(positive, classes := vocabulary(target[is_known(target)])):
        raise InputError(
            f'evaluate.positive is "{positive}", which is no class. {suggest(str(positive), classes)}'
        )


def _require_data_rows(sheet: Sheet, used: dict[str, Array], target: str, *, has_files: bool) -> None:
    for name, values in used.items():
        if not is_known(values).any():
            raise InputError(f'{sheet.name}: column "{name}" has no values.')
    if len(empty := np.flatnonzero(~reduce(np.logical_or, map(is_known, used.values())))) and not has_files:
        raise InputError(
            f'{sheet.name}, row {sheet.rows[empty[0]]} has neither "{target}" nor any feature. '
            "If it is a note, remove it."
        )


def _describe(sheet: Sheet, used: dict[str, Array], temporal: list[str]) -> list[str]:
    wordy = [name for name, values in used.items() if values.dtype == object]
    gaps = {name: int(np.sum(~is_known(values))) for name, values in used.items()}
    lacking = [f'{count:,} in "{name}"' for name, count in gaps.items() if count]
    counts = ", ".join(lacking[:_MOST_LISTED])
    if len(lacking) > _MOST_LISTED:
        counts += f", and some in {len(lacking) - _MOST_LISTED:,} more"
    marks = sorted(
        {mark for name in wordy for mark in sheet.ids(name, blanks=True)[used[name] == ""]}
        - {"", *sheet.missing}
    )
    notes = []
    if sheet.decimal == ",":
        notes.append("Numbers were read with a decimal comma.")
    if wordy:
        notes.append(f"Categorical: {listing(wordy, _MOST_LISTED)}.")
    if temporal:
        notes.append(f"Dates, times or durations: {listing(temporal, _MOST_LISTED)}.")
    if counts:
        notes.append(f"Missing values: {counts}.")
    if marks:
        notes.append(
            f"Among categories, {listing(marks)} counted as missing. source.not_missing would keep that."
        )
    return notes
