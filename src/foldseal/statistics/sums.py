"""Figures that are functions of sums over rows, so that totals by cell or by fit can stand for the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Codes
from foldseal.statistics.reducers import quotient
from foldseal.statistics.scores import Floats, Scored

Finish = Callable[[Floats], Floats]
"""(..., sums) to (...)"""

Span = tuple[float, float]
UNBOUNDED, SHARE = (-math.inf, math.inf), (0.0, 1.0)


class Imaginary(NamedTuple):
    """The best and the worst that one more item could be. A figure of hits and misses allows for a few."""

    sums: Floats
    """(sorts of item, sums)"""
    clump: float
    """How many such items a component has, where it has any."""


@dataclass(frozen=True)
class Sums:
    totals: Callable[[Codes], Floats]
    """From the group of each row to (groups, sums)."""
    finish: Finish
    span: Span = UNBOUNDED
    """What the figure can be."""
    imaginary: Imaginary | None = None
    trials: tuple[int, int] | None = None
    """The successes and the count, if the rows are independent trials."""
    optimism: float = 0.0
    """How much too high the figure tends to be. Its interval holds for the figure without that too."""
    fewest: int | None = None
    """The fewest items behind any one sum, where the sums are by class."""

    def figures(self, sums: Floats) -> Floats:
        """NaN or infinite where the sums define none."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.finish(sums)


def of_terms(weight: Floats, terms: list[Floats | float], finish: Finish, span: Span = UNBOUNDED) -> Sums:
    def totals(group: Codes) -> Floats:
        return np.column_stack([np.bincount(group, weight * term) for term in terms]).astype(np.float64)

    return Sums(totals, finish, span)


def are_hits(values: Floats) -> bool:
    return bool(np.all((values == 0) | (values == 1)))


def only(sums: Floats) -> Floats:
    return sums[..., 0]


def mean(rows: Scored) -> Sums:
    return _weighted_mean(rows, rows.weight)


def unit_mean(rows: Scored) -> Sums:
    unit, weight = rows.layout.unit, rows.weight
    return _weighted_mean(rows, weight / np.bincount(unit, weight)[unit])


def _weighted_mean(rows: Scored, weight: Floats) -> Sums:
    layout = rows.layout
    sums = of_terms(weight, [rows.values, 1.0], quotient)
    if not are_hits(rows.values):
        return sums
    miss_and_hit = np.array([[0.0, 1.0], [1.0, 1.0]]) * weight.sum() / layout.items
    return replace(sums, span=SHARE, imaginary=Imaginary(miss_and_hit, layout.sizes.mean()))


def proportion(rows: Scored) -> Sums:
    if not are_hits(rows.values):
        raise InputError("A proportion needs a column of zeros and ones.")
    return replace(mean(rows), trials=(int(rows.values.sum()), len(rows.values)))


def total(rows: Scored) -> Sums:
    layout = rows.layout
    sums = of_terms(layout.weight, [rows.values], only)
    if not are_hits(rows.values):
        return sums
    return replace(sums, span=(0, layout.items), imaginary=Imaginary(np.array([[-1.0], [1.0]]), 1))
