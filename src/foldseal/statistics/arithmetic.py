"""How rows become figures. There are two ways, and an estimate's reducer says which it takes."""

from dataclasses import dataclass
from typing import Protocol

from foldseal.format.comparisons import Intervals
from foldseal.format.summary import ContrastOutcome, Figure, Group
from foldseal.statistics.contrasts import Comparison
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import figure_of, whole_figure
from foldseal.statistics.evidence import Observed
from foldseal.statistics.percentile import Percentile
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Scored
from foldseal.statistics.tally import Scope, group_name


class Arithmetic(Protocol):
    """Seeds and repeats are averaged, never counted as more items.

    An item that any seed could not score is unscored in that repeat.
    """

    def whole(self, estimate: Estimate, ours: Observed, chance: Observed | None) -> Figure:
        """Of all the rows. `chance` has those of the baseline without skill, where these are an arm's."""

    def group(self, estimate: Estimate, ours: Observed, rows: Scored, at: Group) -> Figure: ...

    def contrast(self, comparison: Comparison[Observed]) -> ContrastOutcome: ...


@dataclass(frozen=True)
class ItemsAndFits:
    """That of format 4, whose intervals allow for the luck of training too."""

    intervals: Intervals

    def whole(self, estimate: Estimate, ours: Observed, chance: Observed | None) -> Figure:
        return whole_figure(estimate, ours, chance, self.intervals)

    def group(self, estimate: Estimate, ours: Observed, rows: Scored, at: Group) -> Figure:
        tally = ours.tally_of(estimate, rows, Scope(ours.name, estimate.name, group=group_name(at)))
        return figure_of(estimate, tally, self.intervals)

    def contrast(self, comparison: Comparison[Observed]) -> ContrastOutcome:
        return comparison.outcome()


class Estimator:
    """It gives each estimate to its arithmetic. The figures of formats 1 to 3 are complete after `finish`."""

    def __init__(self, intervals: Intervals) -> None:
        self.intervals = intervals
        self._percentile = Percentile(intervals)

    def of(self, estimate: Estimate) -> Arithmetic:
        is_earlier = REDUCERS[estimate.reducer].interval == "percentile"
        return self._percentile if is_earlier else ItemsAndFits(self.intervals)

    def groups(self, estimate: Estimate, ours: Observed) -> list[Figure]:
        """The figure for each group of `estimate.by`, which `at` names."""
        figures = []
        for at, items in ours.groups(estimate):
            figures.append(self.of(estimate).group(estimate, ours, items.scored(estimate), at))
            figures[-1].at = at
        return figures

    def finish(self) -> None:
        self._percentile.finish()
