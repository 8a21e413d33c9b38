"""Features as tensors. Everything here that depends on data is fitted on a training view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foldseal.data.dataset import Array, Block
from foldseal.data.words import vocabulary
from foldseal.studies.table.columns import clock, column, look_up

BATCH = 8192
"""Rows at a time, where all of them are gone through at once."""

_PERIODS = {"day": 1, "week": 7, "year": 365.2425}

_ALWAYS_KEPT = 100
"""Beyond so many categories, one needs a second row, so that a column of names gets no input for each."""


class Inputs(NamedTuple):
    """Encoded rows, without the zeros of their one-hot categories."""

    numbers: Tensor
    """(rows, numeric features and gaps), in float64"""
    slots: Tensor
    """(rows, categorical features): which indicator is 1. An unknown category has the one after the last."""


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

    def table(self, rows: Block, device: str = "cpu") -> Tensor:
        """(rows, features) in float64: the numbers, then each category's place in its vocabulary or −1."""
        codes = [
            look_up(column(rows, name), self.categories[name])
            for name in self.features
            if name in self.categories
        ]
        angles = (
            2 * np.pi * (np.asarray(clock(rows, name)) / _PERIODS[cycle] % 1) for name, cycle in self._waves
        )
        waves = (wave(angle) for angle in angles for wave in (np.sin, np.cos))
        columns = [*(column(rows, name) for name in self._numbers), *waves, *codes]
        return torch.from_numpy(np.column_stack(columns).astype(np.float64, copy=False)).to(device)

    def inputs(self, table: Tensor, standardised: Tensor) -> Inputs:
        """`standardised` holds the table's numbers. A missing one becomes the mean."""
        numbers = standardised.nan_to_num(0)
        if self.gaps:
            flags = table[:, self._gap_columns].isnan()
            numbers = torch.cat([numbers, flags], dim=1)
        codes = table[:, len(self.numeric) :].long()
        return Inputs(
            numbers, (codes + codes.new_tensor(self._starts)).masked_fill(codes < 0, self.indicators)
        )

    def expand(self, inputs: Inputs) -> Tensor:
        """(rows, width) in float32. An unknown category is all zeros."""
        numbers = inputs.numbers.float()
        if not self.indicators:
            return numbers
        one_hot = numbers.new_zeros(len(numbers), self.indicators + 1).scatter_(1, inputs.slots, 1)
        return torch.cat([numbers, one_hot[:, :-1]], dim=1)

    @cached_property
    def _numbers(self) -> list[str]:
        return [name for name in self.features if name not in self.categories]

    @cached_property
    def _waves(self) -> list[tuple[str, str]]:
        return [(name, cycle) for name in self.features for cycle in self.cycles.get(name, ())]

    @cached_property
    def _gap_columns(self) -> list[int]:
        place = {name: index for index, name in enumerate(self._numbers)}
        return [place[name] for name in self.gaps]

    @cached_property
    def _starts(self) -> list[int]:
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
