"""One arm's or baseline's rows of a table, and which item, unit and fit each row belongs to."""

import math
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from foldseal.errors import InputError
from foldseal.integer_codes import Array, Codes, codes, factorize, representatives
from foldseal.statistics.cells import Pooling, cells_of
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

Key = TypeVar("Key")
Value = TypeVar("Value")


def remembered(known: MutableMapping[Key, Value], key: Key, make: Callable[[], Value]) -> Value:
    """What `make` gave for `key`. Unlike a cached method's, such values are freed with their owner."""
    if key not in known:
        known[key] = make()
    return known[key]


@dataclass(frozen=True)
class Scores:
    """The arrays beside `rows` have a number for each row. Without one, all rows are alike in that."""

    rows: Mapping[str, Array]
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
    _items: dict[frozenset[tuple[str, str | int]], "Items"] = field(
        default_factory=dict, init=False, repr=False
    )
    _given: dict[tuple[str, ...], list[Array]] = field(default_factory=dict, init=False, repr=False)
    _levels: dict[str, tuple[Array, Codes]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.pooling is None:
            repeats = _distinct(self.repeat)
            folds = _distinct(self.view) // repeats if self.home is None else _distinct(self.home)
            object.__setattr__(self, "pooling", Pooling.of(_distinct(self.item), folds, repeats))

    @property
    def item(self) -> Array:
        return self.rows["item"]

    def items(self, estimate: Estimate) -> "Items":
        """The rows that the estimate takes in. Estimates that take in the same rows share the work."""
        return remembered(
            self._items, frozenset(estimate.where.items()), partial(self._where, estimate.where)
        )

    def _where(self, wanted: Mapping[str, str | int]) -> "Items":
        chosen = np.ones(len(self.item), dtype=bool)
        for name, value in wanted.items():
            chosen &= self.rows[name] == value
        # The copy shares the arrays. A cycle would keep them in memory long after their last use.
        return Items(replace(self), np.flatnonzero(chosen))

    @property
    def first_repeat(self) -> "Scores":
        return self._without_later_repeats or self

    @cached_property
    def _without_later_repeats(self) -> "Scores | None":
        """None if there are none. To keep itself would be a cycle, and a long table would be freed late."""
        if self.repeat is None or not self.repeat.any():
            return None
        index = np.flatnonzero(self.repeat == 0)
        numbers = (self.unit, self.component, self.view, self.part, self.home)
        unit, component, view, part, home = (None if column is None else column[index] for column in numbers)
        rows = {name: column[index] for name, column in self.rows.items()}
        return Scores(rows, self.keys, unit, component, view, part, home=home, pooling=self.pooling)

    def given(self, names: Sequence[str]) -> Sequence[Array]:
        """Those columns. Text is numbered across them, so that one class has one number."""
        return remembered(self._given, tuple(names), partial(self._numbered, names))

    def _numbered(self, names: Sequence[str]) -> list[Array]:
        texts = {
            name: remembered(self._levels, name, partial(factorize, self.rows[name]))
            for name in names
            if self.rows[name].dtype == object
        }
        every = np.array(sorted({level for levels, _ in texts.values() for level in levels}), dtype=object)
        recoded = {name: np.searchsorted(every, levels)[code] for name, (levels, code) in texts.items()}
        return [recoded.get(name, self.rows[name]) for name in names]


@dataclass(frozen=True)
class Items:
    """Some rows of a table. A *reading* is the rows of one item in one repeat, which differ in their seed."""

    scores: Scores
    index: Codes
    _complete: dict[Estimate, Mask] = field(default_factory=dict, init=False, repr=False)
    _layouts: dict[tuple[str, bytes], "Layout"] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def item(self) -> Codes:
        columns = [_at(self.scores.rows[name], self.index) for name in ("item", *self.scores.keys)]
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
        return remembered(self._complete, estimate, partial(self._find_complete, estimate))

    def _find_complete(self, estimate: Estimate) -> Mask:
        gaps = np.isnan(_at(self.scores.rows[estimate.column], self.index).astype(np.float64, copy=False))
        if REDUCERS[estimate.reducer].ranks and not gaps.all():
            label = factorize(self.scores.given(estimate.given)[0][self.index])[1]
            view = np.zeros_like(label) if self.scores.view is None else self.scores.view[self.index]
            some = np.zeros(view.max() + 1, dtype=np.int64)
            some[view[~gaps]] = label[~gaps]
            gaps |= (np.bincount(view, ~gaps & (label != some[view])) == 0)[view]
        complete = np.ones(self.reading.max(initial=-1) + 1, dtype=bool)
        complete[self.reading[gaps]] = False
        return complete

    @property
    def identities(self) -> list[Array]:
        """The item and the keys of each reading."""
        rows = self.index[representatives(self.reading)]
        return [self.scores.rows[name][rows] for name in ("item", *self.scores.keys)]

    def pairs_with(self, other: "Items") -> bool:
        return all(map(np.array_equal, self.identities, other.identities))

    def scored(self, estimate: Estimate, kept: Mask | None = None) -> "Scored":
        """The rows of the `kept` readings, which by default are the complete ones."""
        kept = self.complete(estimate) if kept is None else kept
        key = (estimate.resample, np.packbits(kept).tobytes())
        layout = remembered(self._layouts, key, lambda: Layout(self, kept[self.reading], estimate.resample))
        values = _at(self.scores.rows[estimate.column], layout.index).astype(np.float64, copy=False)
        given = tuple(_at(column, layout.index) for column in self.scores.given(estimate.given))
        if not (estimate.sample_weight and layout.items):
            return Scored(values, given, layout)
        weight = _at(self.scores.rows[estimate.sample_weight], layout.index).astype(np.float64)
        if not np.all(weight > 0):
            raise InputError(f'The weights in "{estimate.sample_weight}" must be positive.')
        return Scored(values, given, layout, weight / np.average(weight, weights=layout.weight))


class Layout:
    """Of the scored rows. Each array has an entry for each row, and numbers from 0 without gaps."""

    def __init__(self, items: Items, kept: Mask, resample: str) -> None:
        self.scores = scores = items.scores
        self.index = _kept(items.index, kept)
        self.item = factorize(_kept(items.item, kept))[1]
        self.items = int(self.item.max(initial=-1)) + 1
        self.unscored = items.count - self.items

        self.reading = reading = factorize(_kept(items.reading, kept))[1]
        repeats = 1 if scores.repeat is None else len(factorize(scores.repeat[items.index])[0])
        rows = np.bincount(reading)
        are_alike = len(rows) and rows.min() == rows.max()
        self.weight: Floats = np.broadcast_to(1 / (rows[0 if are_alike else reading] * repeats), len(reading))
        """A row's share of its item, so that neither seeds nor repeats count as more items."""

        self._resample = resample
        by_unit = resample == "unit"
        self.unit = self._number(
            scores.unit if by_unit and scores.unit is not None else scores.rows[resample]
        )
        self.linked = by_unit and scores.component is not None
        self.component = self._number(scores.component) if self.linked else self.unit
        self.view, self.seed = self._number(scores.view), self._number(scores.rows.get("seed"))
        self.fit = self.view if self.view.any() else self.seed
        """What shows the luck of training. The seeds of one view share its data, so views come first."""
        self.fits = int(self.fit.max(initial=-1)) + 1
        self._cell: dict[tuple[int, bool], Codes] = {}

    def cell(self, seed: int, *, of_totals: bool = True) -> Codes:
        """A median has no totals to publish, so it is pooled only for the sake of its cost."""
        key = (seed, of_totals and self._resample in ("unit", "item"))
        return remembered(self._cell, key, lambda: self._cells(*key)[self.component])

    def cells_of_parts(self, seed: int) -> list[int]:
        """How many cells each part has, if there are several parts, and components are pooled within them."""
        cell, part = self.cell(seed), self.part_of_fit[self.fit]
        of_cell = part[representatives(cell)]
        is_nested = part.any() and len(of_cell) < len(self.sizes) and np.array_equal(of_cell[cell], part)
        return np.bincount(of_cell).tolist() if is_nested and np.all(np.diff(of_cell) >= 0) else []

    def _cells(self, seed: int, publishable: bool) -> Codes:
        scores = self.scores
        components = len(self.sizes)
        if not publishable or scores.pooling is None:
            return cells_of(self.sizes, np.zeros(components, dtype=np.int64), Pooling(math.inf, 1), seed)
        sizes = self.sizes
        if scores.keys:  # an item counts once, however many steps it has
            item = codes([scores.item[self.index], self.component], len(self.index))
            sizes = np.bincount(self.component[representatives(item)])
        home = np.full(components, np.iinfo(np.int64).max)
        np.minimum.at(home, self.component, self.view if scores.home is None else scores.home[self.index])
        return cells_of(sizes, factorize(home)[1], scores.pooling, seed)

    @property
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

    def _number(self, column: Array | None) -> Codes:
        return (
            np.zeros(len(self.index), dtype=np.int64)
            if column is None
            else factorize(_at(column, self.index))[1]
        )


def _at(column: Array, index: Codes) -> Array:
    """`index` rises, so it is the whole column if it is as long. That is usual, and needs no copy."""
    return column if len(index) == len(column) else column[index]


def _kept(column: Array, kept: Mask) -> Array:
    return column if kept.all() else column[kept]


def _distinct(column: Array | None) -> int:
    return 1 if column is None else max(len(factorize(column)[0]), 1)


class Scored(NamedTuple):
    values: Floats
    given: tuple[Array, ...]
    """The estimate's further columns."""
    layout: Layout
    sample_weight: Floats | None = None
    """Scaled so that the mean item has 1."""

    @property
    def weight(self) -> Floats:
        """What each row counts for in a sum."""
        return self.layout.weight if self.sample_weight is None else self.layout.weight * self.sample_weight
