"""Where the tallies of one arm or baseline come from: its rows of a table, or else a bundle's totals."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from foldseal.files import Json
from foldseal.format.comparisons import Intervals
from foldseal.integer_codes import codes, members
from foldseal.statistics import classes, medians, percentile, ranking, sums
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Items, Layout, Scored, Scores
from foldseal.statistics.tally import Counts, Draws, Tally, Totals

_MODULES = {
    "classes": classes,
    "medians": medians,
    "percentile": percentile,
    "ranking": ranking,
    "sums": sums,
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


class Scope(NamedTuple):
    """Which of a subject's rows a tally is of."""

    subject: str
    estimate: str
    once: bool = False
    beside: str | None = None
    """The other subject, if that one could not score some of the items."""
    group: str | None = None
    """As `group_name` gives it."""


def group_name(at: Json) -> str:
    return json.dumps(at, sort_keys=True)


Witness = Callable[[Scope, Estimate, Tally, Layout, int], None]
"""It is told of each tally, and of the fewest items behind any of its sums."""


@dataclass(frozen=True)
class Observed:
    """Evidence from the rows themselves."""

    scores: Scores
    intervals: Intervals
    name: str = ""
    witness: Witness | None = None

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
        return Tally(Counts.of(layout), found)

    def paired_rows(
        self, estimate: Estimate, other: Self, *, once: bool = False
    ) -> tuple[Scored, Scored] | None:
        first, second = (side._scores(once).items(estimate) for side in (self, other))
        if not first.pairs_with(second):
            return None
        both = first.complete(estimate) & second.complete(estimate)
        return first.scored(estimate, both), second.scored(estimate, both)

    def groups(self, estimate: Estimate) -> list[tuple[Json, Items]]:
        """The rows of each group of `estimate.by`, after the values that name it."""
        scores = self.scores
        by = [name for name in estimate.by if name != "seed" or name in scores.rows]  # a baseline has no seed
        columns, index = (
            {name: scores.column(name, estimate.table) for name in by},
            scores.items(estimate).index,
        )
        groups = (
            members(codes([column[index] for column in columns.values()], len(index)))
            if by
            else [slice(None)]
        )
        return [
            (
                {name: column[index[group][:1]].tolist()[0] for name, column in columns.items()},
                Items(scores, index[group]),
            )
            for group in groups
        ]

    def tally_of(self, estimate: Estimate, rows: Scored, scope: Scope) -> Tally:
        layout = rows.layout
        if (key := (repr(estimate), self.intervals)) not in layout.measured:
            layout.measured[key] = self._measure(estimate, rows)
        tally: Tally = layout.measured[key][0]
        if self.witness:
            self.witness(scope, estimate, tally, layout, layout.measured[key][1])
        return tally

    def _measure(self, estimate: Estimate, rows: Scored) -> tuple[Tally, int]:
        layout, counts = rows.layout, Counts.of(rows.layout)
        if not layout.items:
            return Tally(counts, None), 0
        if isinstance(statistic := statistic_of(estimate, rows), medians.Median):
            return Tally(counts, self._draws(statistic, layout)), layout.items
        by_cell, by_fit = statistic.totals(layout.cell(self.intervals.seed)), statistic.totals(layout.fit)
        rest = (
            statistic.span,
            statistic.imaginary,
            statistic.trials,
            statistic.optimism,
            layout.cells_of_parts(self.intervals.seed),
        )
        fewest = layout.items if statistic.fewest is None else statistic.fewest
        return Tally(counts, Totals(by_cell.sum(axis=0), by_cell, by_fit, *rest)), fewest

    def _draws(self, median: medians.Median, layout: Layout) -> Draws:
        cell, (of_fits, sizes) = layout.cell(self.intervals.seed, of_totals=False), median.of_fits(layout.fit)
        without = (of_fits @ sizes - of_fits * sizes) / (sizes.sum() - sizes) if len(sizes) > 1 else of_fits
        return Draws(median.value, without, median.resampled(cell, self.intervals), int(cell.max()) + 1)

    def _beside(self, estimate: Estimate, rows: Scored, other: Self, once: bool) -> Tally:
        is_all = rows.layout is self._scores(once).items(estimate).scored(estimate).layout
        scope = Scope(self.name, estimate.name, once and self.repeated, None if is_all else other.name)
        return self.tally_of(estimate, rows, scope)

    def _scores(self, once: bool) -> Scores:
        return self.scores.first_repeat if once else self.scores


def statistic_of(estimate: Estimate, rows: Scored) -> sums.Sums | medians.Median:
    statistic: sums.Sums | medians.Median = _named(REDUCERS[estimate.reducer].function)(rows)
    return statistic


def figures_of(estimate: Estimate, totals: np.ndarray) -> np.ndarray:
    """From (..., sums) to (...). NaN or infinite where the sums define none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(_named(REDUCERS[estimate.reducer].finish)(totals))


def _named(reference: str) -> Any:
    module, function = reference.split(":")
    return getattr(_MODULES[module], function)
