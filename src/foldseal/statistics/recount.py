"""A private bundle's summary, recomputed from its totals as far as they reach."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from msgspec import structs

from foldseal.errors import IntegrityError
from foldseal.format.comparisons import Pair
from foldseal.format.layout import TOTALS
from foldseal.format.summary import (
    SCREEN,
    BySubject,
    CheckOutcome,
    ConfirmationOutcome,
    ContrastOutcome,
    CriterionOutcome,
    Entry,
    Figure,
    Outcomes,
    Screened,
    ScreenOutcome,
    Summary,
)
from foldseal.format.totals import Phase, Unchecked
from foldseal.statistics import checks, private_bins
from foldseal.statistics.analysis import ARMS, BASELINES, Agreements, Analysis
from foldseal.statistics.contrasts import Comparison, verdict
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import blank_figure, figure_of, whole_figure
from foldseal.statistics.evidence import figures_of
from foldseal.statistics.interval import Interval
from foldseal.statistics.private_summary import is_hidden
from foldseal.statistics.summary import arranged, criteria
from foldseal.statistics.tally import Tallies, Tally, Totals, WithheldError, subject_name
from foldseal.statistics.totals import Sealed


def recount(analysis: Analysis, sealed: Summary, tallies: Tallies, file: Path) -> tuple[Summary, Unchecked]:
    """The summary but for its answers, and what in it is only as it was `sealed` in `file`.

    Raises:
        IntegrityError: `sealed` or `tallies` lacks an entry that `analysis` calls for, or has another.
        InputError: The tallies of two subjects cannot be paired.
    """
    unchecked = Unchecked()
    summary = _Recount(analysis, "development", sealed, tallies, unchecked, file).whole(sealed.groups)
    if fault := next(private_bins.faults(analysis, sealed.bins, summary.headlines), None):
        raise IntegrityError(file, f"{fault}.")
    summary = structs.replace(summary, bins=sealed.bins)
    if not (locked := analysis.confirmation):
        return summary, unchecked
    if not sealed.confirmation:
        raise IntegrityError(file, "lacks the results on the reserve.")
    of_reserve = analysis.of_reserve()
    groups = sealed.confirmation.groups or arranged(of_reserve, {})
    reserve = _Recount(of_reserve, "reserve", sealed.confirmation, tallies, unchecked, file).whole(groups)
    confirmation = ConfirmationOutcome.of(locked.status, locked.plan, reserve)
    return structs.replace(summary, confirmation=confirmation), unchecked


class _Recount:
    def __init__(
        self,
        analysis: Analysis,
        phase: Phase,
        sealed: Outcomes,
        tallies: Tallies,
        unchecked: Unchecked,
        file: Path,
    ) -> None:
        self._analysis = analysis
        self._sealed = sealed
        self._unchecked = unchecked
        self._file = file
        self._prefix = "on the reserve, " if phase == "reserve" else ""
        repeated = any(view.repeat for view in analysis.views)
        self._subject = cache(
            lambda group, name: Sealed(
                tallies, phase, subject_name(group, name), repeated, file.with_name(TOTALS)
            )
        )

    def whole(self, groups: BySubject[list[Figure]]) -> Summary:
        """`groups` are the sealed ones."""
        analysis = self._analysis
        self._require_entries(groups)
        headlines = arranged(analysis, {key: self._headline(*key) for key in self._keys(grouped=False)})
        contrasts = list(self._contrasts())
        outcomes = list(self._checks())
        if analysis.agreements:
            self._note(self._unchecked.figures, "the agreements")
        bins = {
            (group, name, metric): self._bins(group, name, metric, groups.of(group)[name][metric])
            for group, name, metric in self._keys(grouped=True)
        }
        return Summary(
            analysis.study,
            analysis.intervals,
            headlines.arms,
            headlines.baselines,
            criteria=list(self._criteria(headlines)),
            groups=arranged(analysis, bins),
            flags=self._sealed.flags,
            contrasts=contrasts,
            checks=outcomes,
            agreements=self._sealed.agreements,
            diagnostic=bool(analysis.diagnostic),
        )

    def _keys(self, *, grouped: bool) -> Iterator[tuple[str, str, str]]:
        """(group, subject, estimate)"""
        for estimate in self._analysis.estimates:
            if bool(estimate.by) == grouped:
                for group, name in self._analysis.subjects(self._analysis.table(estimate.table)):
                    yield group, name, estimate.name

    def _require_entries(self, groups: BySubject[list[Figure]]) -> None:
        """Where the totals do not reach, an entry is taken as sealed. So it must be there."""
        analysis, sealed = self._analysis, self._sealed

        def require(what: str, found: object, called_for: object) -> None:
            if found != called_for:
                raise IntegrityError(
                    self._file, f"{self._prefix}has other {what} than the analysis calls for."
                )

        require("figures", _keys_in(sealed.headlines), set(self._keys(grouped=False)))
        require("grouped figures", _keys_in(groups), set(self._keys(grouped=True)))
        require("criteria", len(sealed.criteria), len(analysis.criteria))
        require("contrasts", len(sealed.contrasts or ()), len(analysis.contrasts or ()))
        are_screens = [check.rule == SCREEN for check in analysis.checks or () for _ in analysis.arms]
        require(
            "checks", [isinstance(outcome, ScreenOutcome) for outcome in sealed.checks or ()], are_screens
        )
        declared = analysis.agreements or Agreements([], [])
        require(
            "agreements",
            [Pair(outcome.arm, outcome.against) for outcome in sealed.agreements],
            declared.pairs,
        )
        names = [measure.name for measure in declared.measures]
        for outcome in sealed.agreements:
            require("measures of agreement", [measure.name for measure in outcome.measures], names)

    def _headline(self, group: str, name: str, metric: str) -> Figure:
        estimate = self._analysis.estimate(metric)
        ours = self._subject(group, name)
        chance = self._chance(estimate) if group == ARMS else None
        whole = partial(whole_figure, estimate, ours, chance, self._analysis.intervals)
        return self._figure(
            estimate, whole, ours.tally(estimate), self._sealed.headlines.of(group)[name][metric]
        )

    def _bins(self, group: str, name: str, metric: str, listed: list[Figure]) -> list[Figure]:
        estimate = self._analysis.estimate(metric)
        ours = self._subject(group, name)
        if len(bins := ours.bins(estimate)) != len(listed):
            raise IntegrityError(
                ours.file,
                f"has {len(bins)} bins of {name} {metric}, and the summary has {len(listed)}. "
                "One of the two is malformed.",
            )
        figures = []
        for (at, tally), sealed in zip(bins, listed, strict=True):
            recomputed = partial(figure_of, estimate, tally, self._analysis.intervals)
            figures.append(structs.replace(self._figure(estimate, recomputed, tally, sealed), at=at))
        return figures

    def _figure(
        self, estimate: Estimate, recomputed: Callable[[], Figure], tally: Tally, sealed: Figure
    ) -> Figure:
        try:
            return recomputed()
        except WithheldError:
            partly = self._partly(estimate.name, _value(estimate, tally), sealed)
            return partly.laid_over(blank_figure(estimate, tally.counts))

    def _partly(self, name: str, value: float | None, sealed: Figure) -> Interval:
        """`value` is None where not even that can be recomputed."""
        self._note(self._unchecked.figures if value is None else self._unchecked.intervals, name)
        taken = Interval(sealed.value, sealed.low, sealed.high, sealed.withheld)
        return taken if value is None else taken._replace(value=value if math.isfinite(value) else None)

    def _criteria(self, headlines: BySubject[Figure]) -> Iterator[CriterionOutcome]:
        """A hidden figure is listed as not recomputed, and its verdicts are taken as sealed."""
        for outcome, sealed in zip(criteria(self._analysis, headlines), self._sealed.criteria, strict=True):
            is_taken = is_hidden(headlines.arms[outcome.arm][outcome.metric])
            yield structs.replace(outcome, passed=sealed.passed) if is_taken else outcome

    def _contrasts(self) -> Iterator[ContrastOutcome]:
        analysis = self._analysis
        declared = self._analysis.contrasts or []
        for contrast, sealed in zip(declared, self._sealed.contrasts or (), strict=True):
            estimate = analysis.estimate(contrast.metric)
            ours = self._subject(ARMS, contrast.arm)
            theirs = self._subject(analysis.group_of(contrast.against), contrast.against)
            comparison = Comparison(
                contrast, estimate, ours, theirs, self._chance(estimate), analysis.intervals, len(declared)
            )
            try:
                outcome = comparison.outcome()
            except WithheldError:
                first, second = (_value(estimate, side) for side in comparison.pair)
                of_ratios = contrast.statistic != "difference"
                value = None if of_ratios or first is None or second is None else first - second
                name = f"{contrast.arm} against {contrast.against} in {contrast.metric}"
                outcome = self._partly(name, value, sealed).laid_over(comparison.blank())
                outcome.verdict = sealed.verdict if is_hidden(outcome) else verdict(outcome)
            yield outcome

    def _checks(self) -> Iterator[CheckOutcome]:
        asked = [(check, arm) for check in self._analysis.checks or () for arm in self._analysis.arms]
        for (check, arm), sealed in zip(asked, self._sealed.checks or (), strict=True):
            observed = sealed.observed
            try:
                if check.rule != SCREEN:
                    raise WithheldError
                observed = checks.screened(
                    check, self._subject(ARMS, arm), self._subject(BASELINES, check.against)
                )
            except WithheldError:
                self._note(self._unchecked.figures, f"the check {check.name}")
            outcome = checks.outcome_of(check, arm, observed, sealed.left_out)
            is_taken = isinstance(observed, Screened) and observed.units and observed.value is None
            yield structs.replace(outcome, passed=sealed.passed) if is_taken else outcome

    def _chance(self, estimate: Estimate) -> Sealed | None:
        name = self._analysis.chance_in(estimate.table)
        return self._subject(BASELINES, name) if name else None

    def _note(self, names: list[str], name: str) -> None:
        if self._prefix + name not in names:
            names.append(self._prefix + name)


def _keys_in(entries: BySubject[Entry]) -> set[tuple[str, str, str]]:
    return {(group, name, metric) for group, name, metrics in entries for metric in metrics}


def _value(estimate: Estimate, tally: Tally) -> float | None:
    return float(figures_of(estimate, tally.found.whole)) if isinstance(tally.found, Totals) else None
