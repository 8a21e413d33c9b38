"""One table, put together from the shares that the folds' evaluations wrote."""

from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldseal.errors import IntegrityError
from foldseal.format.cohort import COMPONENT, VALIDATION, check_cover, of_fold, of_other_folds, of_part
from foldseal.format.evaluations import Cohort, Weights
from foldseal.format.job_id import JobId
from foldseal.format.subgroups import subgroup_of
from foldseal.format.summary import SCREEN
from foldseal.format.table_reader import (
    INTEGERS,
    LABELS,
    NUMBERS,
    SCORES,
    TEXT,
    VALUES,
    Need,
    Tables,
    is_text,
    require,
)
from foldseal.format.tables import Columns, as_columns, select
from foldseal.integer_codes import Array
from foldseal.statistics.analysis import ARMS, EPOCH, Analysis, TableEntry, ViewEntry


def gather(
    analysis: Analysis, tables: Tables, cohort: Columns, table: TableEntry, group: str, name: str
) -> Columns:
    """One subject's rows of `table`, with the columns that the analysis reads, and those that say whose fit.

    Raises:
        IntegrityError: A fold's share does not cover its cohort exactly, lacks a column that the analysis
            names or has it in an unusable type, stores a number that is not finite, or differs from the rest.
    """
    needs = list(_needs(analysis, table, group, name))
    shares, shapes = [], set()
    for job_id, view in analysis.evaluations(table, group, name):
        file = job_id.file(table.file)
        labels = _labels(job_id, view)
        path = tables.path(file)
        share = tables.arrow(file, *table.keys)
        # Format 1 knew no components, and an evaluator was free to use the name.
        if COMPONENT in share.column_names and analysis.contrasts is not None:
            raise IntegrityError(path, f'has a column "{COMPONENT}", which only the cohort may have.')
        require(_labelled(share, labels, path), needs, path)
        wanted = [column for column in dict(needs) if column not in labels]
        floats = [field.name for field in share.schema if pa.types.is_floating(field.type)]
        found = as_columns(share.select(list(dict.fromkeys([*wanted, *floats]))), path)
        rows = {column: found[column] for column in wanted}

        covered = _covered(analysis, cohort, table, view)
        if share.num_rows and not len(covered["item"]):
            raise IntegrityError(path, "scores items, though the cohort has none for this fold.")
        check_cover(rows, table.keys, covered, path)
        shapes.add((*share.column_names, *(is_text(share[column]) for column in wanted)))
        if len(shapes) > 1:
            raise IntegrityError(path, "does not have the columns that its sibling tables have.")
        shares.append({label: _repeated(value, share.num_rows) for label, value in labels.items()} | rows)
    if table.evaluation.weights is Weights.PERIODIC:
        shared = _shared_epochs(rows[EPOCH] for rows in shares)
        shares = [select(rows, np.isin(rows[EPOCH], shared)) for rows in shares]
    # Each column is let go of as it is joined, so that the table is not in memory twice.
    return {column: _joined([rows.pop(column) for rows in shares]) for column in list(shares[0])}


def merged(analysis: Analysis, tables: Tables, table: TableEntry) -> pa.Table:
    """The rows of all arms, one fit after another, with every column. `gather` checks their cover.

    Raises:
        IntegrityError: The shares have columns that cannot be joined.
    """
    every = []
    is_periodic = table.evaluation.weights is Weights.PERIODIC
    for arm in (name for group, name in analysis.subjects(table) if group == ARMS):
        shares = []
        for job_id, view in analysis.evaluations(table, ARMS, arm):
            file = job_id.file(table.file)
            shares.append(_labelled(tables.arrow(file), _labels(job_id, view), tables.path(file)))
            require(shares[-1], [(EPOCH, INTEGERS)] if is_periodic else [], tables.path(file))
        if is_periodic:
            shared = _shared_epochs(share[EPOCH].to_numpy() for share in shares)
            shares = [share.filter(np.isin(share[EPOCH].to_numpy(), shared)) for share in shares]
        every += shares
    try:
        return pa.concat_tables(every, promote_options="permissive")
    except pa.ArrowException as error:
        raise IntegrityError(
            tables.path(table.file), f"cannot be made of its folds' tables: {error}"
        ) from error


def _needs(analysis: Analysis, table: TableEntry, group: str, name: str) -> Iterator[tuple[str, Need]]:
    """The columns that are read from this subject's rows. One with several uses comes once for each."""
    yield from (("unit", TEXT), ("item", INTEGERS))
    yield from ((key, LABELS) for key in table.keys)
    yield from ((flag, SCORES) for flag in table.flags)
    for estimate in analysis.estimates:
        if estimate.table == table.name:
            by = [column for column in estimate.by if column != "seed" or group == ARMS]
            by = [column for column in by if not subgroup_of(column)]  # those are the cohort's
            yield from (
                (column, SCORES) for column in filter(None, (estimate.column, estimate.sample_weight))
            )
            yield from ((column, LABELS) for column in (estimate.resample, *estimate.given, *by))
            yield from ((column, VALUES) for column in estimate.where)
    for binning in analysis.binnings if group == ARMS else ():
        if binning.table == table.name:
            yield from ((column, SCORES) for column in filter(None, (binning.column, binning.sample_weight)))
            yield from ((column, LABELS) for column in binning.given)
    for check in (check for check in analysis.checks or () if check.table == table.name):
        if check.rule == SCREEN and (group == ARMS or name == check.against):
            yield from ((column, SCORES) for column in check.columns)
        elif group == ARMS:
            yield from ((column, NUMBERS) for column in (*check.columns, check.against))
    for measure in analysis.agreements.measures if analysis.agreements and group == ARMS else ():
        if measure.table == table.name:
            yield from ((column, SCORES) for column in measure.columns)
            yield from ((column, VALUES) for column in measure.where)


def _covered(analysis: Analysis, cohort: Columns, table: TableEntry, view: ViewEntry) -> Columns:
    own = of_part(cohort, view.part)
    match table.evaluation.cohort:
        case Cohort.HELD:
            return of_fold(own, view.fold)
        case Cohort.TRAINING:
            reserve = len(analysis.views)  # its number follows the last fold's
            return of_other_folds(own, view.fold, reserve)
        case Cohort.VALIDATION:
            return of_fold(own, VALIDATION)


def _labels(job_id: JobId, view: ViewEntry) -> dict[str, str | int]:
    labels = {"arm": job_id.arm, "seed": job_id.seed, "part": view.part, "repeat": view.repeat}
    return {label: value for label, value in labels.items() if value is not None} | {"fold": view.fold}


def _labelled(share: pa.Table, labels: dict[str, str | int], path: Path) -> pa.Table:
    if clashes := sorted({"arm", "seed", *labels}.intersection(share.column_names)):
        raise IntegrityError(path, f'has a column "{clashes[0]}", which foldseal adds itself.')
    for place, (label, value) in enumerate(labels.items()):
        share = share.add_column(place, label, pa.repeat(value, share.num_rows))
    return share


def _shared_epochs(epochs: Iterable[Array]) -> Array:
    """Where one fold trained for longer, its epochs alone are another cohort."""
    return reduce(np.intersect1d, epochs)


def _repeated(value: str | int, length: int) -> Array:
    return np.broadcast_to(np.array(value, dtype=object if isinstance(value, str) else np.int64), length)


def _joined(pieces: list[Array]) -> Array:
    """Pieces that are all one `_repeated` value still take no room."""
    if all(piece.strides == (0,) and len(piece) and piece[0] == pieces[0][0] for piece in pieces):
        return np.broadcast_to(pieces[0][:1], sum(map(len, pieces)))
    return np.concatenate(pieces)
