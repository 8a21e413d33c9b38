"""From the evaluations' tables to the summary. `summarize` does it once, and `verify` again."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property, lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from foldseal.errors import InputError
from foldseal.format.cohort import COMPONENT, UNSEEN
from foldseal.format.comparisons import Contrast
from foldseal.format.job_id import JobId
from foldseal.format.layout import ANSWERS
from foldseal.format.subgroups import subgroup_of
from foldseal.format.summary import (
    AgreementOutcome,
    Bin,
    BySubject,
    CheckOutcome,
    ConfirmationOutcome,
    ContrastOutcome,
    CriterionOutcome,
    Entry,
    Figure,
    PooledAnswer,
    Summary,
)
from foldseal.format.table_reader import Tables
from foldseal.format.tables import Columns
from foldseal.format.totals import Phase
from foldseal.integer_codes import Codes, codes, factorize
from foldseal.statistics.agreements import measure
from foldseal.statistics.analysis import ARMS, BASELINES, Analysis
from foldseal.statistics.answer_intervals import Doubt
from foldseal.statistics.answers import AnswerTable
from foldseal.statistics.arithmetic import Estimator
from foldseal.statistics.bins import Slice, as_bins, coarsenings, slices
from foldseal.statistics.checks import judge
from foldseal.statistics.contrasts import Comparison
from foldseal.statistics.estimates import Binning
from foldseal.statistics.evidence import Observed
from foldseal.statistics.gathering import gather
from foldseal.statistics.pooled_answers import pool
from foldseal.statistics.recording import Recorder
from foldseal.statistics.scores import Scores
from foldseal.statistics.tally import subject_name

_UNSEEN_MEANS = (
    "the item's class is in no row that its model trained on, so no model could predict it. Such an item "
    "counts as a miss, at the largest loss there is"
)

_Sliced = dict[Binning, dict[str, list[Slice]]]


def summarize(
    analysis: Analysis, tables: Tables, cohort: Columns, recorder: Recorder | None = None
) -> Summary:
    """All the results that `analysis` calls for. A `recorder` keeps the tallies, for a private bundle.

    Raises:
        IntegrityError: A table is unsound, or lacks a row or a column.
        InputError: The scores do not suit a figure, as negative ones do not suit a root-mean.
    """
    summary = _Summary(analysis, tables, cohort, "development", recorder).whole()
    if not (locked := analysis.confirmation):
        return summary
    reserve = _Summary(analysis.of_reserve(), tables, cohort, "reserve", recorder).whole()
    return structs.replace(summary, confirmation=ConfirmationOutcome.of(locked.status, locked.plan, reserve))


def criteria(analysis: Analysis, headlines: BySubject[Figure]) -> Iterator[CriterionOutcome]:
    for criterion in analysis.criteria:
        observed = headlines.arms[criterion.arm][criterion.metric].read(criterion.on)
        yield CriterionOutcome(**asdict(criterion), observed=observed, passed=criterion.holds(observed))


def pooled_answers(analysis: Analysis, tables: Tables) -> BySubject[PooledAnswer] | None:
    """The fits' answers, if they give any. It raises as `summarize` does."""
    if not (answering := analysis.answers):
        return None

    def read(job_id: JobId) -> AnswerTable:
        return AnswerTable.of(tables, job_id.file(ANSWERS))

    def of_arm(arm: str) -> dict[str, PooledAnswer]:
        def of_view(view: str) -> list[AnswerTable]:
            return [read(JobId("answer", view, arm, seed)) for seed in analysis.seeds]

        folds = [of_view(view.name) for view in analysis.views]
        doubt = None
        if answering.resample:
            refits = list(map(read, analysis.refits(arm))) if arm in answering.resample.arms else None
            doubt = Doubt(analysis.intervals.level, answering.share, refits, answering.linked)
        return pool(folds, [table for view in answering.final for table in of_view(view)], doubt)

    def of_baseline(name: str) -> dict[str, PooledAnswer]:
        return pool([[read(JobId("answer", view.name, baseline=name))] for view in analysis.views])

    return BySubject(
        {arm: of_arm(arm) for arm in analysis.arms}, {name: of_baseline(name) for name in answering.baselines}
    )


def arranged(analysis: Analysis, found: dict[tuple[str, str, str], Entry]) -> BySubject[Entry]:
    """What was `found` by (group, subject, estimate), in the analysis's order, and with every subject."""

    def of_group(group: str, names: list[str]) -> dict[str, dict[str, Entry]]:
        metrics = [estimate.name for estimate in analysis.estimates]
        return {
            name: {metric: found[group, name, metric] for metric in metrics if (group, name, metric) in found}
            for name in names
        }

    return BySubject(of_group(ARMS, analysis.arms), of_group(BASELINES, analysis.baselines))


class _Summary:
    def __init__(
        self, analysis: Analysis, tables: Tables, cohort: Columns, phase: Phase, recorder: Recorder | None
    ) -> None:
        self._analysis = analysis
        self._tables = tables
        self._cohort = cohort
        self._recorder = recorder
        self._witness = recorder.witness(phase) if recorder else None
        self._estimator = Estimator(analysis.intervals)
        self._scores = lru_cache(maxsize=3)(self._read)  # two sides of a contrast, and chance

    def whole(self) -> Summary:
        analysis = self._analysis
        headlines, groups, sliced = self._figures()
        contrasts = None if analysis.contrasts is None else list(map(self._contrast, analysis.contrasts))
        self._estimator.finish()
        summary = Summary(
            analysis.study,
            analysis.intervals,
            headlines.arms,
            headlines.baselines,
            criteria=list(criteria(analysis, headlines)),
            groups=groups,
            flags=self._flags(headlines),
            contrasts=contrasts,
            checks=None if analysis.checks is None else list(self._checks()),
            agreements=list(self._agreements()),
            bins={binning.name: self._bins(binning, by_arm) for binning, by_arm in sliced.items()},
            answers=pooled_answers(analysis, self._tables),
            diagnostic=bool(analysis.diagnostic),
        )
        self._scores.cache_clear()  # it is part of a cycle, and would be freed late
        return summary

    def _figures(self) -> tuple[BySubject[Figure], BySubject[list[Figure]], _Sliced]:
        """Those of all the rows, of groups and of bins. Each subject's rows of a table are read once."""
        analysis, estimator = self._analysis, self._estimator
        headlines, groups = {}, {}
        sliced: _Sliced = {binning: {} for binning in analysis.binnings}
        for table in analysis.tables:
            estimates = [estimate for estimate in analysis.estimates if estimate.table == table.name]
            binnings = [binning for binning in sliced if binning.table == table.name]
            for group, name in analysis.subjects(table) if estimates or binnings else ():
                scores = self._scores(table.name, group, name)
                for binning in binnings if group == ARMS else ():
                    sliced[binning][name] = slices(binning, scores.scores)
                for estimate in estimates:
                    if estimate.by:
                        groups[group, name, estimate.name] = estimator.groups(estimate, scores)
                    else:
                        chance = self._chance(table.name) if group == ARMS else None
                        figure = estimator.of(estimate).whole(estimate, scores, chance)
                        headlines[group, name, estimate.name] = figure
        return arranged(analysis, headlines), arranged(analysis, groups), sliced

    def _bins(self, binning: Binning, by_arm: dict[str, list[Slice]]) -> dict[str, list[Bin]]:
        if self._recorder:
            self._recorder.note_bins(binning, by_arm)
        return as_bins(next(coarsenings(binning, by_arm)))

    def _flags(self, headlines: BySubject[Figure]) -> dict[str, str]:
        meanings = {UNSEEN: _UNSEEN_MEANS}
        for table in self._analysis.tables:
            meanings |= table.flags
        raised = {flag for *_, figures in headlines for figure in figures.values() for flag in figure.flagged}
        return {flag: meanings[flag] for flag in sorted(raised)}

    def _contrast(self, contrast: Contrast) -> ContrastOutcome:
        analysis = self._analysis
        estimate = analysis.estimate(contrast.metric)
        chance = self._chance(estimate.table)
        ours = self._scores(estimate.table, ARMS, contrast.arm)
        theirs = self._scores(estimate.table, analysis.group_of(contrast.against), contrast.against)
        family = len(analysis.contrasts or ())
        comparison = Comparison(contrast, estimate, ours, theirs, chance, analysis.intervals, family)
        return self._estimator.of(estimate).contrast(comparison)

    def _checks(self) -> Iterator[CheckOutcome]:
        for check in self._analysis.checks or ():
            scores = partial(self._scores, check.table)
            for arm in self._analysis.arms:
                yield judge(check, arm, scores(ARMS, arm), partial(scores, BASELINES))

    def _agreements(self) -> Iterator[AgreementOutcome]:
        if not (declared := self._analysis.agreements):
            return
        for pair in declared.pairs:
            measures = []
            for agreement in declared.measures:
                ours, theirs = (
                    self._scores(agreement.table, ARMS, arm).scores for arm in (pair.arm, pair.against)
                )
                measures.append(measure(agreement, ours, theirs, declared.reducer, self._analysis.intervals))
            yield AgreementOutcome(pair.arm, pair.against, measures)

    def _chance(self, table: str) -> Observed | None:
        name = self._analysis.chance_in(table)
        return self._scores(table, BASELINES, name) if name else None

    def _read(self, title: str, group: str, name: str) -> Observed:
        """Components, subgroups and unseen classes come from the cohort, and never from an evaluator."""
        analysis, cohort = self._analysis, self._cohort
        table = analysis.table(title)
        first = analysis.views[0]
        rows = gather(analysis, self._tables, cohort, table, group, name)
        place = np.searchsorted(cohort["item"], rows["item"])
        for column in {column for own in analysis.estimates for column in own.by if subgroup_of(column)}:
            if column not in cohort:
                raise InputError(f'The cohort has no column "{column}".')
            rows[column] = cohort[column][place]
        flags = {flag: rows[flag].astype(bool) for flag in table.flags}
        part = None if first.part is None else factorize(rows["part"])[1]
        scores = Scores(
            rows,
            table.keys,
            unit=self._units[place],
            component=cohort[COMPONENT][place] if COMPONENT in cohort else None,
            view=rows["fold"] if part is None else codes([part, rows["fold"]], len(part)),
            part=part,
            repeat=None if first.repeat is None else rows["repeat"],
            flags=flags | ({UNSEEN: cohort[UNSEEN][place].astype(bool)} if UNSEEN in cohort else {}),
            home=codes([*([] if part is None else [part]), cohort["fold"][place]], len(place)),
        )
        return Observed(scores, analysis.intervals, subject_name(group, name), self._witness)

    @cached_property
    def _units(self) -> Codes:
        """In the order of their ids. Arrow sorts a million of them several times as fast as Python."""
        ranks = pc.rank(pa.array(self._cohort["unit"]), tiebreaker="dense")
        return np.asarray(ranks, dtype=np.int64) - 1
