"""Features as numbers. Everything here that depends on data is fitted on a training view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from foldseal.data.dataset import Array, Block
from foldseal.data.words import vocabulary
from foldseal.studies.table.columns import clock, column, look_up

_PERIODS = {"day": 1, "week": 7, "year": 365.2425}

_ALWAYS_KEPT = 100
"""Beyond so many categories, one needs a second row, so that a column of names gets no input for each."""


@dataclass(frozen=True)
class Encoding:
    features: Sequence[str]
    categories: Mapping[str, list[str]] = field(default_factory=dict)
    """For each categorical feature, those that get an input of their own. Missing is one like any other."""
    gaps: Sequence[str] = ()
    """The numeric features that get a second input, which says whether they are missing."""
    cycles: Mapping[str, list[str]] = field(default_factory=dict)
    """For each date, time or duration, the cycles that it also gets a sine and a cosine for."""

    @classmethod
    def fit(cls, rows: Block, features: Sequence[str], most_categories: int) -> "Encoding":
        """A category or a gap that every row has gets no input, or its absence would move a prediction."""
        categories = {}
        gaps = []
        for name in features:
            values = column(rows, name)
            if values.dtype == object:
                categories[name] = _worth_an_input(values)[:most_categories]
            elif 0 < np.isnan(values).sum() < len(values):
                gaps.append(name)
        clocks = {name: days for name in features if (days := clock(rows, name)) is not None}
        return cls(features, categories, gaps, {name: _cycles_in(days) for name, days in clocks.items()})

    @cached_property
    def numeric(self) -> list[str]:
        """The features that are numbers, and then each sine and cosine."""
        waves = (f"{name}: {cycle}" for name, cycle in self._waves for _ in range(2))
        return [*self._numbers, *waves]

    @cached_property
    def indicators(self) -> int:
        """How many inputs the categories have."""
        return sum(map(len, self.categories.values()))

    @cached_property
    def width(self) -> int:
        return len(self.numeric) + len(self.gaps) + self.indicators

    def table(self, rows: Block) -> Array:
        """(rows, features) in float64: the numbers, then each category's place in its vocabulary or −1."""
        codes = [
            look_up(column(rows, name), self.categories[name])
            for name in self.features
            if name in self.categories
        ]
        return self.numbers(rows, *codes)

    def numbers(self, rows: Block, *further: Array) -> Array:
        """(rows, numeric) in float64, with any `further` columns after those."""
        angles = (
            2 * np.pi * (np.asarray(clock(rows, name)) / _PERIODS[cycle] % 1) for name, cycle in self._waves
        )
        waves = (wave(angle) for angle in angles for wave in (np.sin, np.cos))
        columns = [
            np.empty((len(rows), 0)),
            *(column(rows, name) for name in self._numbers),
            *waves,
            *further,
        ]
        return np.column_stack(columns)

    def matrix(self, table: Array, standardised: Array) -> Array:
        """(rows, width) in float64: what `Inputs.expanded` gives a network, for a model that has no torch."""
        numbers = np.column_stack([np.nan_to_num(standardised), np.isnan(table[:, self.gap_columns])])
        matrix = np.zeros((len(table), self.width))
        matrix[:, : numbers.shape[1]] = numbers
        for codes, start in zip(table[:, len(self.numeric) :].T.astype(np.int64), self.starts, strict=True):
            matrix[codes >= 0, numbers.shape[1] + start + codes[codes >= 0]] = 1
        return matrix

    @cached_property
    def _numbers(self) -> list[str]:
        return [name for name in self.features if name not in self.categories]

    @cached_property
    def _waves(self) -> list[tuple[str, str]]:
        return [(name, cycle) for name in self.features for cycle in self.cycles.get(name, ())]

    @cached_property
    def gap_columns(self) -> list[int]:
        place = {name: index for index, name in enumerate(self._numbers)}
        return [place[name] for name in self.gaps]

    @cached_property
    def starts(self) -> list[int]:
        """The first indicator of each categorical feature."""
        sizes = [len(self.categories[name]) for name in self.features if name in self.categories]
        return list(accumulate(sizes, initial=0))[:-1]


def _cycles_in(days: Array) -> list[str]:
    """Those that the rows go round twice, in three phases or more. Times of day have that one cycle."""
    if not len(days := days[~np.isnan(days)]):
        return []
    span = 2 if 0 <= days.min() <= days.max() < 1 else np.ptp(days)
    return [
        cycle
        for cycle, period in _PERIODS.items()
        if span >= 2 * period and len(np.unique((days / period % 1).round(2) % 1)) >= 3
    ]


def _worth_an_input(values: Array) -> list[str]:
    """From the commonest category down."""
    words = vocabulary(values)
    repeated = int(np.sum(np.bincount(look_up(values, words)) > 1))
    return words[: max(repeated, _ALWAYS_KEPT)] if len(words) > 1 else []
