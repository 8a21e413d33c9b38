"""The arithmetic of bundle formats 1 to 3: a percentile bootstrap of the items, given the fitted models."""

from collections.abc import Callable, Sequence

import numpy as np

from foldseal.format.comparisons import Intervals
from foldseal.format.summary import ContrastOutcome, Figure, Group
from foldseal.statistics.bootstrap import percentile_interval, resampled_sums
from foldseal.statistics.contrasts import Comparison, verdict
from foldseal.statistics.earlier_reducers import median_of_means
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.evidence import Observed, statistic_of
from foldseal.statistics.medians import Median
from foldseal.statistics.scores import Floats, Layout, Scored
from foldseal.statistics.student import stretch
from foldseal.statistics.sums import Sums
from foldseal.statistics.tally import counts_of
from foldseal.statistics.wilson import wilson_interval

_MOST_SHARE = 0.5

_FIGURES = 64
"""Resampled at a time."""

_Side = tuple[Sums | Median, Layout]


class Percentile:
    """Figures of sums share their draws, so their intervals and verdicts are filled in by `finish`."""

    def __init__(self, intervals: Intervals) -> None:
        self._intervals = intervals
        self._waiting: dict[int, list[tuple[Floats, Callable[[Floats], None]]]] = {}
        """By the count of components: totals as (components, sums), and what to call with their draws."""
        self._contrasts: list[ContrastOutcome] = []

    def whole(self, estimate: Estimate, ours: Observed, chance: Observed | None) -> Figure:
        return self.group(estimate, ours, ours.scores.items(estimate).scored(estimate), {})

    def group(self, estimate: Estimate, ours: Observed, rows: Scored, at: Group) -> Figure:
        layout = rows.layout
        level = self._intervals.level
        figure = _blank(layout)
        if not layout.items:
            return figure
        statistic = statistic_of(estimate, rows)
        if isinstance(statistic, Sums) and statistic.trials:
            successes, trials = statistic.trials
            figure.value = successes / trials
            figure.low, figure.high = wilson_interval(successes, trials, level)
        else:
            is_resampled = len(layout.sizes) > 1 and (
                not layout.linked or layout.largest_share <= _MOST_SHARE
            )
            self._fill(figure, [(statistic, layout)], level, 1 if is_resampled else None)
        return figure

    def contrast(self, comparison: Comparison[Observed]) -> ContrastOutcome:
        estimate = comparison.estimate
        if not (pair := comparison.ours.paired_rows(estimate, comparison.theirs)):
            raise comparison.unpaired
        layout = pair[0].layout
        outcome = comparison.unjudged(_blank(layout), counts_of(layout))
        self._contrasts.append(outcome)
        if not layout.items:
            return outcome
        sides: list[_Side]
        if outcome.statistic == "median_log_ratio":
            sides = [(median_of_means(*pair), layout)]
        else:
            sides = [(statistic_of(estimate, rows), rows.layout) for rows in pair]
        is_resampled = layout.largest_share <= _MOST_SHARE
        widening = stretch(outcome.components, outcome.level) if is_resampled else None
        self._fill(outcome, sides, outcome.level, widening)
        return outcome

    def finish(self) -> None:
        for waiting in self._waiting.values():
            for start in range(0, len(waiting), _FIGURES):
                totals, callbacks = zip(*waiting[start : start + _FIGURES], strict=True)
                sums = resampled_sums(np.hstack(totals), self._intervals)
                ends = np.cumsum([own.shape[1] for own in totals])[:-1]
                for callback, own in zip(callbacks, np.hsplit(sums, ends), strict=True):
                    callback(own)
        self._waiting.clear()
        for outcome in self._contrasts:
            outcome.verdict = verdict(outcome)

    def _fill(self, figure: Figure, sides: Sequence[_Side], level: float, widening: float | None) -> None:
        """With the first side, less the second if there is one. Without a `widening`, it gets no interval."""

        def set_interval(replicates: Floats) -> None:
            # A draw can lack what a figure needs, such as a second class.
            defined = replicates[np.isfinite(replicates)]
            value = figure.value
            if widening and len(defined) > len(replicates) / 2:
                figure.low, figure.high = (
                    end if value is None else value + widening * (end - value)
                    for end in percentile_interval(defined, level)
                )

        signed = [(sign, *side) for sign, side in zip((1, -1), sides, strict=False)]
        if medians := [(sign, side, layout) for sign, side, layout in signed if isinstance(side, Median)]:
            figure.value = sum(sign * side.value for sign, side, _ in medians)
            if widening:
                draws = [sign * side.resampled(own.component, self._intervals) for sign, side, own in medians]
                set_interval(np.sum(draws, axis=0))
            return

        sums = [
            (sign, side, side.totals(own.component)) for sign, side, own in signed if isinstance(side, Sums)
        ]

        def figures(joined: Floats) -> Floats:
            apart = np.split(joined, [sums[0][2].shape[1]], axis=-1)
            terms = [sign * side.figures(own) for (sign, side, _), own in zip(sums, apart, strict=False)]
            with np.errstate(invalid="ignore"):
                return np.asarray(np.sum(terms, axis=0))

        totals = np.hstack([own for _, _, own in sums])
        value = float(figures(totals.sum(axis=0)))
        figure.value = value if np.isfinite(value) else None
        if widening:
            self._waiting.setdefault(len(totals), []).append(
                (totals, lambda draws: set_interval(figures(draws)))
            )


def _blank(layout: Layout) -> Figure:
    counts = counts_of(layout)
    return Figure(
        value=None, low=None, high=None, n=counts.items, units=counts.units, unscored=counts.unscored
    )
