"""Where the tallies of one arm or baseline come from: its rows of a table, or else a bundle's totals."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol, Self
from weakref import WeakKeyDictionary

import numpy as np

from foldseal.errors import InputError
from foldseal.format.comparisons import Intervals
from foldseal.format.summary import Group
from foldseal.integer_codes import codes, members
from foldseal.statistics import classes, earlier_reducers, medians, ranking, sums, support
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS, Formula, quotient
from foldseal.statistics.scores import Floats, Items, Layout, Scored, Scores, remembered
from foldseal.statistics.tally import Draws, Scope, Tally, Totals, counts_of

_MODULES = {
    "classes": classes,
    "earlier_reducers": earlier_reducers,
    "medians": medians,
    "ranking": ranking,
    "sums": sums,
    "support": support,
}
"""Those that the registry names. Importing them here puts them into the key of `summarize`."""


class Evidence(Protocol):
    @property
    def repeated(self) -> bool: ...

    def tally(self, estimate: Estimate) -> Tally: ...

    def paired(self, estimate: Estimate, other: Self, *, once: bool = False) -> tuple[Tally, Tally] | None:
        """Of the items that both could score, and with `once` in the first repeat alone.

        None if the two were not given the same items.
        """

    def ratios(self, estimate: Estimate, other: Self, *, once: bool = False) -> Tally | None:
        """Of the median log ratio over the same."""


class Measured(NamedTuple):
    tally: Tally
    fewest: int
    """The fewest items behind any of its sums."""


Witness = Callable[[Scope, Estimate, Measured, Layout], None]
"""It is told of each tally."""


@dataclass(frozen=True)
class Observed:
    """Evidence from the rows themselves."""

    scores: Scores
    intervals: Intervals
    name: str = ""
    witness: Witness | None = None
    _measured: WeakKeyDictionary[Layout, dict[Estimate, Measured]] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )
    """A figure and its contrasts share their tallies."""

    @property
    def repeated(self) -> bool:
        return self.scores.first_repeat is not self.scores

    def tally(self, estimate: Estimate) -> Tally:
        rows = self.scores.items(estimate).scored(estimate)
        return self.tally_of(estimate, rows, Scope(self.name, estimate.name))

    def paired(self, estimate: Estimate, other: Self, *, once: bool = False) -> tuple[Tally, Tally] | None:
        if not (pair := self.paired_rows(estimate, other, once=once)):
            return None
        return self._beside(estimate, pair[0], other, once), other._beside(estimate, pair[1], self, once)

    def ratios(self, estimate: Estimate, other: Self, *, once: bool = False) -> Tally | None:
        if not (pair := self.paired_rows(estimate, other, once=once)):
            return None
        layout = pair[0].layout
        found = self._draws(medians.median_log_ratio(*pair), layout) if layout.items else None
        return Tally(counts_of(layout), found)

    def paired_rows(
        self, estimate: Estimate, other: Self, *, once: bool = False
    ) -> tuple[Scored, Scored] | None:
        first, second = (side._scores(once).items(estimate) for side in (self, other))
        if not first.pairs_with(second):
            return None
        both = first.complete(estimate) & second.complete(estimate)
        return first.scored(estimate, both), second.scored(estimate, both)

    def groups(self, estimate: Estimate) -> list[tuple[Group, Items]]:
        """The rows of each group of `estimate.by`, after the values that name it."""
        scores = self.scores
        index = scores.items(estimate).index
        by = [name for name in estimate.by if name != "seed" or name in scores.rows]  # a baseline has no seed
        columns = {name: scores.rows[name][index] for name in by}
        if any(column.dtype.kind == "f" and np.isnan(column).any() for column in columns.values()):
            raise InputError(f'Estimate "{estimate.name}" is grouped by a column that has gaps.')
        groups = members(codes(list(columns.values()), len(index))) if by else [slice(None)]
        return [
            (
                {name: column[group][:1].tolist()[0] for name, column in columns.items()},
                Items(scores, index[group]),
            )
            for group in groups
        ]

    def tally_of(self, estimate: Estimate, rows: Scored, scope: Scope) -> Tally:
        known = self._measured.setdefault(rows.layout, {})
        measured = remembered(known, estimate, partial(self._measure, estimate, rows))
        if self.witness:
            self.witness(scope, estimate, measured, rows.layout)
        return measured.tally

    def _measure(self, estimate: Estimate, rows: Scored) -> Measured:
        layout = rows.layout
        counts = counts_of(layout)
        if not layout.items:
            return Measured(Tally(counts, None), 0)
        if isinstance(statistic := statistic_of(estimate, rows), medians.Median):
            return Measured(Tally(counts, self._draws(statistic, layout)), layout.items)
        by_cell, by_fit = statistic.totals(layout.cell(self.intervals.seed)), statistic.totals(layout.fit)
        totals = Totals(
            by_cell.sum(axis=0),
            by_cell,
            by_fit,
            statistic.span,
            statistic.imaginary,
            statistic.trials,
            statistic.optimism,
            layout.cells_of_parts(self.intervals.seed),
        )
        fewest = layout.items if statistic.fewest is None else statistic.fewest
        return Measured(Tally(counts, totals), fewest)

    def _draws(self, median: medians.Median, layout: Layout) -> Draws:
        cell = layout.cell(self.intervals.seed, of_totals=False)
        of_fits, sizes = median.of_fits(layout.fit)
        without = (of_fits @ sizes - of_fits * sizes) / (sizes.sum() - sizes) if len(sizes) > 1 else of_fits
        return Draws(median.value, without, median.resampled(cell, self.intervals), int(cell.max()) + 1)

    def _beside(self, estimate: Estimate, rows: Scored, other: Self, once: bool) -> Tally:
        is_all = rows.layout is self._scores(once).items(estimate).scored(estimate).layout
        scope = Scope(self.name, estimate.name, once and self.repeated, None if is_all else other.name)
        return self.tally_of(estimate, rows, scope)

    def _scores(self, once: bool) -> Scores:
        return self.scores.first_repeat if once else self.scores


def statistic_of(estimate: Estimate, rows: Scored) -> sums.Sums | medians.Median:
    code = REDUCERS[estimate.reducer].code
    if isinstance(code, Formula):
        return sums.of_terms(rows.weight, code.terms(rows.values, *rows.given), code.finish, code.span)
    statistic: sums.Sums | medians.Median = getattr(_MODULES[code.module], code.statistic)(rows)
    return statistic


def value_of(estimate: Estimate, scores: Scores) -> float:
    """The figure without an interval. NaN where no item defines it."""
    rows = scores.items(estimate).scored(estimate)
    if not rows.layout.items:
        return float("nan")
    if isinstance(statistic := statistic_of(estimate, rows), medians.Median):
        return statistic.value
    return float(statistic.figures(statistic.totals(np.zeros(len(rows.values), dtype=np.int64))[0]))


def figures_of(estimate: Estimate, totals: Floats) -> Floats:
    """From (..., sums) to (...). NaN or infinite where the sums define none."""
    code = REDUCERS[estimate.reducer].code
    if isinstance(code, Formula):
        finish = code.finish
    else:
        finish = getattr(_MODULES[code.module], code.finish) if code.finish else quotient
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(finish(totals))
