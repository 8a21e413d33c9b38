"""An estimate of one arm or baseline, from its rows of one table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.coding import codes
from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import reduce_rows
from foldseal.statistics.sums import Scored

Rows = Mapping[str, NDArray[Any]]
Index = NDArray[np.intp]

COMPONENT = "component"
"""Where the rows have this column, it is resampled in place of `unit`."""


class Items(NamedTuple):
    """Some rows of a table. Those that agree in `item` and the table's keys differ only in their seed."""

    rows: Index
    item: Index
    """For each row, numbered from 0."""
    complete: NDArray[np.bool_]
    """For each item, whether every seed could score it."""


def estimate_groups(estimate: Estimate, rows: Rows, keys: Sequence[str], bootstrap: Bootstrap) -> list[Json]:
    """The figure for each group of `estimate.by`, which `at` names; without groups, one figure.

    Seeds are averaged, never counted as more data. An item that any seed could not score is unscored.
    """
    by = [name for name in estimate.by if name != "seed" or name in rows]  # a baseline has no seed
    index = matching(estimate, rows, by)
    group = codes([rows[name][index] for name in by], len(index))
    ordered = index[np.argsort(group, kind="stable")]
    figures = []
    for members in np.split(ordered, np.cumsum(np.bincount(group))[:-1]) if len(index) or not by else []:
        items = itemize(estimate, rows, keys, members)
        scored, component = scored_rows(estimate, rows, items, items.complete)
        figure = reduce_rows(estimate.reducer, scored, len(items.complete), bootstrap, component)
        if estimate.by:
            figure["at"] = {name: rows[name][members[:1]].tolist()[0] for name in by}
        figures.append(figure)
    return figures


def matching(estimate: Estimate, rows: Rows, by: Sequence[str] = ()) -> Index:
    for name in [estimate.column, estimate.resample, *estimate.given, *estimate.where, *by]:
        if name not in rows:
            raise InputError(f'Table "{estimate.table}" has no column "{name}". {suggest(name, rows)}')
    chosen = np.ones(len(rows["item"]), dtype=bool)
    for name, wanted in estimate.where.items():
        chosen &= rows[name] == wanted
    return np.flatnonzero(chosen)


def itemize(estimate: Estimate, rows: Rows, keys: Sequence[str], members: Index) -> Items:
    item = codes([rows[name][members] for name in ("item", *keys)], len(members))
    gaps = np.bincount(item, np.isnan(rows[estimate.column][members].astype(np.float64)))
    return Items(members, item, gaps == 0)


def scored_rows(
    estimate: Estimate, rows: Rows, items: Items, kept: NDArray[np.bool_]
) -> tuple[Scored, NDArray[Any] | None]:
    """The rows of the `kept` items, and the component of each if there are any."""
    index, item = items.rows[kept[items.item]], items.item[kept[items.item]]
    scored = Scored(
        rows[estimate.column][index].astype(np.float64),
        tuple(rows[name][index] for name in estimate.given),
        1 / np.bincount(item)[item],
        rows["seed"][index] if "seed" in rows else np.zeros(len(index)),
        codes([rows[estimate.resample][index]], len(index)),
        codes([item], len(item)),
    )
    return scored, rows[COMPONENT][index] if COMPONENT in rows and estimate.resample == "unit" else None
