"""One arm's or baseline's rows of a table, and which item, unit and fit each row belongs to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.errors import InputError, suggest
from foldseal.integer_codes import Codes, codes, factorize, representatives
from foldseal.statistics.cells import Pooling, cells_of
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS

Rows = Mapping[str, NDArray[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Scores:
    """The arrays beside `rows` have a number for each row. Without one, all rows are alike in that."""

    rows: Rows
    """With `item`, `unit` and, for an arm, `seed`."""
    keys: Sequence[str] = ()
    """The columns that tell an item's rows apart, such as a step."""
    unit: Codes | None = None
    """In the order of the ids. It spares sorting them again."""
    component: Codes | None = None
    """Of units that are linked. It is resampled in their place."""
    view: Codes | None = None
    part: Codes | None = None
    repeat: Codes | None = None
    flags: Mapping[str, Mask] = field(default_factory=dict)
    """By name, the rows that a figure should remark on."""
    home: Codes | None = None
    """The fold that holds the item out in the first repeat. By default, the first `view` that has it."""
    pooling: Pooling | None = None
    """By default, the one that these rows call for."""
    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.pooling is None:
            repeats = _distinct(self.repeat)
            folds = _distinct(self.view) // repeats if self.home is None else _distinct(self.home)
            object.__setattr__(self, "pooling", Pooling.of(_distinct(self.rows["item"]), folds, repeats))

    def items(self, estimate: Estimate) -> "Items":
        """The rows that the estimate takes in. Estimates that take in the same rows share the work."""
        for name in [estimate.column, estimate.resample, *estimate.given, *estimate.where]:
            self.column(name, estimate.table)
        if (key := repr(estimate.where)) not in self._known:
            chosen = np.ones(len(self.rows["item"]), dtype=bool)
            for name, wanted in estimate.where.items():
                chosen &= self.rows[name] == wanted
            # The copy shares the arrays. A cycle would keep them in memory long after their last use.
            self._known[key] = Items(replace(self), np.flatnonzero(chosen))
        items: Items = self._known[key]
        return items

    @cached_property
    def first_repeat(self) -> "Scores":
        if self.repeat is None or not self.repeat.any():
            return self
        index = np.flatnonzero(self.repeat == 0)
        numbers = (self.unit, self.component, self.view, self.part, self.home)
        unit, component, view, part, home = (None if column is None else column[index] for column in numbers)
        rows = {name: column[index] for name, column in self.rows.items()}
        return Scores(rows, self.keys, unit, component, view, part, home=home, pooling=self.pooling)

    def column(self, name: str, table: str) -> NDArray[Any]:
        if name not in self.rows:
            raise InputError(f'Table "{table}" has no column "{name}". {suggest(name, self.rows)}')
        return self.rows[name]

    def given(self, names: Sequence[str]) -> Sequence[NDArray[Any]]:
        """Those columns. Text is numbered across them, so that one class has one number."""
        if (key := tuple(names)) not in self._known:
            numbered = {name: self._levels(name) for name in names if self.rows[name].dtype == object}
            every = np.array(
                sorted({level for levels, _ in numbered.values() for level in levels}), dtype=object
            )
            recoded = {
                name: np.searchsorted(every, levels)[code] for name, (levels, code) in numbered.items()
            }
            self._known[key] = [recoded.get(name, self.rows[name]) for name in names]
        columns: list[NDArray[Any]] = self._known[key]
        return columns

    def _levels(self, name: str) -> tuple[NDArray[Any], Codes]:
        if (key := f"levels of {name}") not in self._known:
            self._known[key] = factorize(self.rows[name])
        levels: tuple[NDArray[Any], Codes] = self._known[key]
        return levels


@dataclass(frozen=True)
class Items:
    """Some rows of a table. A *reading* is the rows of one item in one repeat, which differ in their seed."""

    scores: Scores
    index: Codes
    _complete: dict[str, Mask] = field(default_factory=dict, init=False, repr=False)
    _layouts: dict[tuple[str, bytes], "Layout"] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def item(self) -> Codes:
        columns = [self.scores.rows[name][self.index] for name in ("item", *self.scores.keys)]
        return codes(columns, len(self.index))

    @cached_property
    def reading(self) -> Codes:
        repeat = self.scores.repeat
        return self.item if repeat is None else codes([self.item, repeat[self.index]], len(self.index))

    @property
    def count(self) -> int:
        return int(self.item.max(initial=-1)) + 1

    def complete(self, estimate: Estimate) -> Mask:
        """For each reading, whether every seed could score it."""
        if (key := repr(estimate)) not in self._complete:
            self._complete[key] = self._find_complete(estimate)
        return self._complete[key]

    def _find_complete(self, estimate: Estimate) -> Mask:
        gaps = np.isnan(self.scores.rows[estimate.column][self.index].astype(np.float64, copy=False))
        if REDUCERS[estimate.reducer].ranks and not gaps.all():
            label = factorize(self.scores.given(estimate.given)[0][self.index])[1]
            view = np.zeros_like(label) if self.scores.view is None else self.scores.view[self.index]
            some = np.zeros(view.max() + 1, dtype=np.int64)
            some[view[~gaps]] = label[~gaps]
            gaps |= (np.bincount(view, ~gaps & (label != some[view])) == 0)[view]
        complete = np.ones(self.reading.max(initial=-1) + 1, dtype=bool)
        complete[self.reading[gaps]] = False
        return complete

    @cached_property
    def identities(self) -> list[NDArray[Any]]:
        """The item and the keys of each reading."""
        rows = self.index[representatives(self.reading)]
        return [self.scores.rows[name][rows] for name in ("item", *self.scores.keys)]

    def pairs_with(self, other: "Items") -> bool:
        return all(map(np.array_equal, self.identities, other.identities))

    def scored(self, estimate: Estimate, kept: Mask | None = None) -> "Scored":
        """The rows of the `kept` readings, which by default are the complete ones."""
        kept = self.complete(estimate) if kept is None else kept
        if (key := (estimate.resample, np.packbits(kept).tobytes())) not in self._layouts:
            self._layouts[key] = Layout(self, kept[self.reading], estimate.resample)
        layout = self._layouts[key]
        index = slice(None) if len(layout.index) == len(self.scores.rows["item"]) else layout.index  # no copy
        values = self.scores.rows[estimate.column][index].astype(np.float64, copy=False)
        given = tuple(column[index] for column in self.scores.given(estimate.given))
        return Scored(values, given, layout)


class Layout:
    """Of the scored rows. Each array has an entry for each row, and numbers from 0 without gaps."""

    def __init__(self, items: Items, kept: Mask, resample: str) -> None:
        self.scores = scores = items.scores
        self.index = items.index[kept]
        self.item = factorize(items.item[kept])[1]
        self.items = int(self.item.max(initial=-1)) + 1
        self.unscored = items.count - self.items

        self.reading = reading = factorize(items.reading[kept])[1]
        repeats = 1 if scores.repeat is None else len(factorize(scores.repeat[items.index])[0])
        self.weight: Floats = 1 / (np.bincount(reading)[reading] * repeats)
        """A row's share of its item, so that neither seeds nor repeats count as more items."""

        by_unit, self._resample = resample == "unit", resample
        self.unit = self._number(
            scores.unit if by_unit and scores.unit is not None else scores.rows[resample]
        )
        self.linked = by_unit and scores.component is not None
        self.component = self._number(scores.component) if self.linked else self.unit
        self.view, self.seed = self._number(scores.view), self._number(scores.rows.get("seed"))
        self.fit = self.view if self.view.any() else self.seed
        """What shows the luck of training. The seeds of one view share its data, so views come first."""
        self.fits = int(self.fit.max(initial=-1)) + 1
        self.measured: dict[object, Any] = {}
        """What was worked out for these rows and is wanted again, as by a figure and by its contrasts."""

    def cell(self, seed: int, *, of_totals: bool = True) -> Codes:
        """A median has no totals to publish, so it is pooled only for the sake of its cost."""
        if (key := (seed, of_totals and self._resample in ("unit", "item"))) not in self.measured:
            self.measured[key] = self._cells(*key)[self.component]
        cell: Codes = self.measured[key]
        return cell

    def cells_of_parts(self, seed: int) -> list[int]:
        """How many cells each part has, if there are several parts, and components are pooled within them."""
        cell, part = self.cell(seed), self.part_of_fit[self.fit]
        of_cell = part[representatives(cell)]
        is_nested = part.any() and len(of_cell) < len(self.sizes) and np.array_equal(of_cell[cell], part)
        return np.bincount(of_cell).tolist() if is_nested and np.all(np.diff(of_cell) >= 0) else []

    def _cells(self, seed: int, publishable: bool) -> Codes:
        scores, components = self.scores, len(self.sizes)
        if not publishable or scores.pooling is None:
            return cells_of(self.sizes, np.zeros(components, dtype=np.int64), Pooling(math.inf, 1), seed)
        sizes = self.sizes
        if scores.keys:  # an item counts once, however many steps it has
            item = codes([scores.rows["item"][self.index], self.component], len(self.index))
            sizes = np.bincount(self.component[representatives(item)])
        home = np.full(components, np.iinfo(np.int64).max)
        np.minimum.at(home, self.component, self.view if scores.home is None else scores.home[self.index])
        return cells_of(sizes, factorize(home)[1], scores.pooling, seed)

    @cached_property
    def row_of_item(self) -> Codes:
        return representatives(self.item)

    @cached_property
    def sizes(self) -> Codes:
        """The items of each component."""
        return np.bincount(self.component[self.row_of_item])

    @property
    def largest_share(self) -> float:
        return float(self.sizes.max() / self.items)

    @cached_property
    def meetings(self) -> int:
        """How many pairs of a component and a fit have any rows."""
        return len(factorize(self.component * self.fits + self.fit)[0])

    @cached_property
    def part_of_fit(self) -> Codes:
        return self._number(self.scores.part)[representatives(self.fit)]

    @cached_property
    def flagged(self) -> dict[str, int]:
        """For each flag that any of these items bears, how many do."""
        counts = {
            name: len(np.unique(self.item[rows[self.index]])) for name, rows in self.scores.flags.items()
        }
        return {name: count for name, count in sorted(counts.items()) if count}

    def _number(self, column: NDArray[Any] | None) -> Codes:
        return (
            np.zeros(len(self.index), dtype=np.int64) if column is None else factorize(column[self.index])[1]
        )


def _distinct(column: NDArray[Any] | None) -> int:
    return 1 if column is None else max(len(factorize(column)[0]), 1)


class Scored(NamedTuple):
    values: Floats
    given: tuple[NDArray[Any], ...]
    """The estimate's further columns."""
    layout: Layout
