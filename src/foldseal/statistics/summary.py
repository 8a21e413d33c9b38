"""From the evaluations' tables to the summary. `summarize` does it once, and `verify` again."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.format.analysis import ARMS, BASELINES, Analysis
from foldseal.format.cohort import COMPONENT, UNSEEN
from foldseal.format.comparisons import Contrast, Criterion, Intervals
from foldseal.format.job_id import JobId
from foldseal.format.receipts import ANSWERS
from foldseal.format.tables import Columns, read_table
from foldseal.integer_codes import Codes, codes, factorize
from foldseal.statistics import agreements, answers
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.checks import judge
from foldseal.statistics.contrasts import Family
from foldseal.statistics.estimates import Agreement, Estimate
from foldseal.statistics.estimation import estimate_groups, estimate_whole
from foldseal.statistics.evidence import Observed, Witness
from foldseal.statistics.recording import Recorder
from foldseal.statistics.scores import Scores
from foldseal.statistics.totals import DEVELOPMENT, RESERVE, subject_name

_UNSEEN_MEANS = (
    "the item's class is in no row that its model trained on, so no model could predict it. Such an item "
    "counts as a miss, at the largest loss there is"
)

_CONFIRMED = (ARMS, BASELINES, "contrasts", "criteria", "checks", "agreements", "flags")


def summarize(analysis: Analysis, root: Path, cohort: Columns, recorder: Recorder | None = None) -> Json:
    """The content of `summary.json`, from the tables under `root`. A `recorder` keeps the tallies."""
    summary = _Summary(analysis, root, cohort, recorder.witness(DEVELOPMENT) if recorder else None).whole()
    if locked := analysis.confirmation:
        reserve = _Summary(
            analysis.of_reserve(), root, cohort, recorder.witness(RESERVE) if recorder else None
        ).whole()
        summary["confirmation"] = {"status": locked["status"], "plan": locked["plan"]}
        summary["confirmation"] |= {name: reserve[name] for name in _CONFIRMED if name in reserve}
    return summary


def criteria(analysis: Analysis, arms: Json) -> Iterator[Json]:
    for criterion in (Criterion(**declared) for declared in analysis.criteria):
        observed = arms[criterion.arm][criterion.metric][criterion.on]
        yield asdict(criterion) | {"observed": observed, "passed": criterion.holds(observed)}


def pooled_answers(analysis: Analysis, root: Path) -> Json:
    def tables(*fits: JobId) -> list[Columns]:
        return [read_table(root / fit.file(ANSWERS), *answers.Answer._fields) for fit in fits]

    def of_arm(arm: str, view: str) -> list[Columns]:
        return tables(*(JobId("answer", view, arm, seed) for seed in analysis.seeds))

    who, views = analysis.answers or {}, [view["name"] for view in analysis.views]
    return {
        ARMS: {
            arm: answers.pool(
                [of_arm(arm, view) for view in views],
                [table for view in who["final"] for table in of_arm(arm, view)],
            )
            for arm in analysis.arms
        },
        BASELINES: {
            name: answers.pool([tables(JobId("answer", view, baseline=name)) for view in views])
            for name in who[BASELINES]
        },
    }


class _Summary:
    def __init__(self, analysis: Analysis, root: Path, cohort: Columns, witness: Witness | None) -> None:
        self._analysis, self._root, self._cohort, self._witness = analysis, root, cohort, witness
        self._intervals = Intervals(**analysis.intervals)
        self._bootstrap = Bootstrap(self._intervals)
        self._estimates = {declared["name"]: Estimate(**declared) for declared in analysis.estimates}
        self._tables = {table["name"]: table for table in analysis.tables}
        self._scores = lru_cache(maxsize=3)(self._read)  # two sides of a contrast, and chance

    def whole(self) -> Json:
        analysis = self._analysis
        headlines, groups = self._figures()
        summary = {"study": analysis.study, "intervals": asdict(self._intervals), **headlines}
        summary |= {"criteria": list(criteria(analysis, headlines[ARMS])), "groups": groups}
        if flags := self._flags(headlines):
            summary["flags"] = flags
        if analysis.contrasts is not None:
            summary["contrasts"] = self._contrasts([Contrast(**declared) for declared in analysis.contrasts])
        if analysis.checks is not None:
            summary["checks"] = [outcome for check in analysis.checks for outcome in self._judge(check)]
        if analysis.agreements:
            summary["agreements"] = list(self._agreements(analysis.agreements))
        if analysis.answers:
            summary["answers"] = pooled_answers(analysis, self._root)
        return summary | ({"diagnostic": True} if analysis.diagnostic else {})

    def _figures(self) -> tuple[Json, Json]:
        """Those of all the rows, and those that are grouped."""
        subjects = {ARMS: self._analysis.arms, BASELINES: self._analysis.baselines}
        headlines: Json = {group: {name: {} for name in names} for group, names in subjects.items()}
        groups: Json = {group: {name: {} for name in names} for group, names in subjects.items()}
        for title, table in self._tables.items():
            estimates = [estimate for estimate in self._estimates.values() if estimate.table == title]
            for group, name in self._analysis.subjects(table) if estimates else ():
                scores = self._scores(title, group, name)
                for estimate in estimates:
                    if estimate.by:
                        groups[group][name][estimate.name] = estimate_groups(
                            estimate, scores, self._bootstrap
                        )
                    else:
                        chance = self._chance(title) if group == ARMS else None
                        figure = estimate_whole(estimate, scores, self._bootstrap, chance)
                        headlines[group][name][estimate.name] = figure
        self._bootstrap.run()
        for figures in (*headlines[ARMS].values(), *headlines[BASELINES].values()):
            figures.update({name: figures.pop(name) for name in self._estimates if name in figures})
        return headlines, groups

    def _flags(self, headlines: Json) -> dict[str, str]:
        """What each flag means that some figure remarks on."""
        meanings = {UNSEEN: _UNSEEN_MEANS}
        for table in self._tables.values():
            meanings |= table.get("flags", {})
        subjects = (*headlines[ARMS].values(), *headlines[BASELINES].values())
        raised = {
            flag for figures in subjects for figure in figures.values() for flag in figure.get("flagged", ())
        }
        return {flag: meanings[flag] for flag in sorted(raised)}

    def _contrasts(self, contrasts: list[Contrast]) -> list[Json]:
        family = Family(self._intervals, len(contrasts))
        for contrast in contrasts:
            estimate = self._estimates[contrast.metric]
            group = self._analysis.group_of(contrast.against)
            chance = self._chance(estimate.table)
            ours = self._scores(estimate.table, ARMS, contrast.arm)
            family.add(
                contrast, estimate, ours, self._scores(estimate.table, group, contrast.against), chance
            )
        return family.judge()

    def _judge(self, check: Json) -> Iterator[Json]:
        scores = partial(self._scores, check["table"])
        for arm in self._analysis.arms:
            yield {"arm": arm} | judge(check, scores(ARMS, arm), partial(scores, BASELINES))

    def _agreements(self, declared: Json) -> Iterator[Json]:
        for pair in declared["pairs"]:
            measures = []
            for agreement in (Agreement(**measure) for measure in declared["measures"]):
                ours, theirs = (
                    self._scores(agreement.table, ARMS, pair[side]).scores for side in ("arm", "against")
                )
                measures.append(
                    agreements.measure(agreement, ours, theirs, declared.get("reducer"), self._bootstrap)
                )
            yield pair | {"measures": measures}

    def _chance(self, table: str) -> Observed | None:
        name = self._analysis.chance
        return self._scores(table, BASELINES, name) if name and self._tables[table]["baselines"] else None

    def _read(self, title: str, group: str, name: str) -> Observed:
        """Components and unseen classes come from the cohort, and never from an evaluator's table."""
        analysis, cohort, table = self._analysis, self._cohort, self._tables[title]
        rows = analysis.gather(self._root, cohort, table, group, name)
        # Format 1 knew no components, and an evaluator was free to use the name.
        if COMPONENT in rows and analysis.contrasts is not None:
            raise IntegrityError(
                f"{title}.parquet", f'has a column "{COMPONENT}", which only the cohort may have.'
            )
        place = np.searchsorted(cohort["item"], rows["item"])
        flags = {flag: rows[flag].astype(bool) for flag in table.get("flags", ())}
        part = factorize(rows["part"])[1] if "part" in analysis.views[0] else None
        scores = Scores(
            rows,
            table["keys"],
            unit=self._units[place],
            component=cohort[COMPONENT][place] if COMPONENT in cohort else None,
            view=rows["fold"] if part is None else codes([part, rows["fold"]], len(part)),
            part=part,
            repeat=rows["repeat"] if "repeat" in analysis.views[0] else None,
            flags=flags | ({UNSEEN: cohort[UNSEEN][place]} if UNSEEN in cohort else {}),
            home=codes([*([] if part is None else [part]), cohort["fold"][place]], len(place)),
        )
        return Observed(scores, self._intervals, subject_name(group, name), self._witness)

    @cached_property
    def _units(self) -> Codes:
        """In the order of their ids. Arrow sorts a million of them several times as fast as Python."""
        ranks = pc.rank(pa.array(self._cohort["unit"]), tiebreaker="dense")
        return np.asarray(ranks, dtype=np.int64)
