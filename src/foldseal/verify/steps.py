"""The jobs that a sealed study calls for, with what each must read, be told and leave in the bundle.

This restates the flow on purpose. It shares no code with the planner, which is free to change while
sealed bundles are not.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import msgspec

from foldseal.format import layout
from foldseal.format.documents import as_json
from foldseal.format.evaluations import Weights
from foldseal.format.job_id import JobId, view_name
from foldseal.format.job_settings import Asking, Holdout, Picturing
from foldseal.format.layout import ANSWERS, HISTORY, MODEL, OUT_OF_FOLD, PROOF, STATE, VIEW
from foldseal.format.options import REFITTED, STANDING_ALONE, WarmStart, common_options
from foldseal.format.receipts import DONORS, SOURCE, WHOLE_SOURCE, Receipt
from foldseal.format.source_paths import as_sections, with_roots
from foldseal.format.study import Settings
from foldseal.statistics.analysis import Analysis, TableEntry, ViewEntry

ADMIT, SPLIT, SUMMARIZE, REPORT = map(JobId, ("admit", "split", "summarize", "report"))
DATASET, ADMISSION = ADMIT.file(layout.DATASET), ADMIT.file(layout.ADMISSION)
FOLDS, COHORT = SPLIT.file(layout.FOLDS), SPLIT.file(layout.COHORT)

LOCKED = (
    *("admit", "split", "mask", "nest", "trial", "choose", "train", "snapshot", "predict"),
    *("score", "reach", "rollout", "probe", "summarize"),
)
"""The stages whose code a lock freezes."""


class Step(NamedTuple):
    job_id: JobId
    settings: Mapping[str, object]
    """Some of those that it must have. None stands for one that it must lack."""
    inputs: set[str]
    sealed: set[str]
    """The outputs that a bundle must hold, if it publishes its items."""


class ExpectedView(NamedTuple):
    mask: JobId
    holdout: Holdout
    role: Literal["fold", "final", "reserved", "inner"]
    """A `fold` is one of the summary's. A `final` view has all the development data. A `reserved` one is a
    fold of a reserved part."""
    proved: bool = True

    @property
    def settings(self) -> dict[str, object]:
        return dict.fromkeys(Holdout.__struct_fields__) | as_json(self.holdout)


@dataclass(frozen=True)
class Flow:
    study: Settings
    analysis: Analysis
    receipts: Mapping[str, Receipt]
    version: int

    @cached_property
    def views(self) -> list[ExpectedView]:
        """But for the inner ones."""
        split, is_locked = self.study.split, bool(self.analysis.confirmation)
        views = []
        for part in self.study.sources:
            reserve = None if part or split.reserve is None else split.reserve_fold
            is_reserved = split.reserves(part)
            for fold in range(split.fold_count) if is_locked or not is_reserved else ():
                mask = JobId("mask", view_name(fold, part))
                holdout = Holdout(fold, reserve, part=part, walk=split.walk)
                views.append(ExpectedView(mask, holdout, "reserved" if is_reserved else "fold"))
            if not is_reserved and (self.study.final or (is_locked and not part)):
                mask = JobId("mask", view_name(None, part))
                holdout = Holdout(split.reserve_fold, part=part, walk=split.walk)
                views.append(ExpectedView(mask, holdout, "final", reserve is not None))
        return views

    def data_of(self, mask: JobId) -> str:
        """The training view that this job wrote."""
        return mask.file(VIEW if self.version >= 4 else layout.EARLIER_VIEW)

    def inner_views(self, outer: ExpectedView) -> Iterator[ExpectedView]:
        count = self.study.cross_fit.folds
        for fold in range(count):
            holdout = msgspec.structs.replace(outer.holdout, inner=(fold, count))
            yield ExpectedView(replace(outer.mask, inner=fold), holdout, "inner")

    def fits(self, view: ExpectedView) -> Iterator[JobId]:
        """The last training job of each."""
        for arm, seed in product(self.study.arms, self.study.seeds):
            if view.role != "inner" or arm in self.study.cross_fit.arms:
                yield replace(view.mask, stage="train", arm=arm, seed=seed)

    def entries(self, role: str) -> list[ViewEntry]:
        """Those views, as the analysis must name them."""
        split = self.study.split
        is_repeated = split.repeats > 1 and role != "final"
        return [
            ViewEntry(str(mask.view), held.fold, held.part, held.fold // split.folds if is_repeated else None)
            for mask, held, own_role, _ in self.views
            if own_role == role
        ]

    @cached_property
    def source(self) -> set[str]:
        """A root is one file or a folder. Before format 4, admission named each file of a folder."""
        admit = self.receipts.get(ADMIT.receipt)
        read = [artifact.name for artifact in admit.inputs.values()] if admit else []
        if WHOLE_SOURCE in read and self.study.roots:
            return {WHOLE_SOURCE}
        names: set[str] = set()
        for root in (SOURCE + name for name in self.study.roots):
            names |= {name for name in read if name.startswith(f"{root}/")} or {root}
        return names

    def steps(self) -> Iterator[Step]:
        study, analysis = self.study, self.analysis
        reading = {"parts": None, "diagnostic": study.diagnostic} | as_sections(
            with_roots(study.sources, None)
        )
        unseeded = {name: value for name, value in study.split_settings.items() if name != "seed"}
        yield Step(ADMIT, reading | {"split": unseeded}, self.source, {layout.ADMISSION})
        scored = study.split.validation if study.compare.on_validation else None
        dividing = {"split": study.split_settings, "links": study.compare.links, "scored": scored}
        dividing |= {"subgroups": study.compare.subgroups or None}
        yield Step(SPLIT, dividing, {DATASET}, {layout.FOLDS, layout.COHORT})

        training = [step for view in self.views for step in self._view_steps(view)]
        yield from training
        evaluations = list(self._evaluation_steps(analysis))
        if analysis.confirmation:
            reserved = self._evaluation_steps(analysis.of_reserve())
            evaluations += ((self._locked(step), file) for step, file in reserved)
        evaluations += ((step, ANSWERS) for step in self._answer_steps())
        yield from (step for step, _ in evaluations)

        proofs = _sealed_by(training, PROOF)
        read = {COHORT, *proofs, *(step.job_id.file(file) for step, file in evaluations)}
        written = {layout.SUMMARY, *(table.file for table in analysis.tables if self._is_sealed(table))}
        whole_fits = [
            step for step in training if (step.job_id.extensions, step.job_id.inner) == (None, None)
        ]
        reported = {layout.SUMMARY, ADMISSION, *proofs, *_sealed_by(whole_fits, HISTORY), *self._pictured()}
        reported |= _sealed_by(training, layout.TUNING)
        if study.is_private:
            read |= _sealed_by(training, HISTORY) | _sealed_by(training, layout.GATE)
            written |= {layout.TOTALS, layout.MARGINS}
            reported |= {layout.TWINS[layout.SUMMARY], layout.TOTALS}
        yield Step(SUMMARIZE, {}, read, written)
        estimates = self.receipts[SUMMARIZE.receipt].settings["estimates"]
        yield Step(REPORT, {"estimates": estimates}, reported, {layout.REPORT})

    def _locked(self, step: Step) -> Step:
        plan = self.analysis.confirmation and self.analysis.confirmation.plan
        return step._replace(settings={**step.settings, "plan": plan}, inputs=step.inputs | {layout.LOCK})

    def _pictured(self) -> set[str]:
        """What the kind's own pictures are drawn from."""
        report = self.receipts.get(REPORT.receipt)
        names = {picture.table for picture in report.settings_as(Picturing).pictures} if report else set()
        has_reserve = self.analysis.confirmation and self.version >= 4
        tables = {
            job_id.file(table.file)
            for analysis in (self.analysis, *([self.analysis.of_reserve()] if has_reserve else []))
            for table in analysis.tables
            if table.name in names
            for subject in analysis.subjects(table)
            for job_id, _ in analysis.evaluations(table, *subject)
            if job_id.seed in (None, self.study.seeds[0])
        }
        return tables | {DATASET} if names else set()

    def _view_steps(self, view: ExpectedView) -> Iterator[Step]:
        mask = Step(view.mask, view.settings, {DATASET, FOLDS}, set())
        yield self._locked(mask) if view.role == "reserved" else mask
        if view.proved:
            yield Step(
                view.mask.at("prove"), view.settings, {DATASET, FOLDS, self.data_of(view.mask)}, {PROOF}
            )
        needs: dict[JobId, set[str]] = {fit: set() for fit in self.fits(view)}
        for inner in self.inner_views(view):
            yield Step(inner.mask, inner.settings, {self.data_of(view.mask), FOLDS}, set())
            yield Step(
                inner.mask.at("prove"),
                inner.settings,
                {self.data_of(view.mask), FOLDS, self.data_of(inner.mask)},
                {PROOF},
            )
            for fit in self.fits(inner):
                options = {**self._options(fit, view), **STANDING_ALONE}
                yield Step(fit, {"options": options, "seed": fit.seed}, {self.data_of(inner.mask)}, {HISTORY})
                yield Step(fit.at("snapshot"), {}, {fit.file(STATE)}, {MODEL})
                yield Step(
                    fit.at("predict"),
                    inner.settings,
                    {fit.file(MODEL), self.data_of(view.mask), FOLDS},
                    set(),
                )
                needs[replace(fit, inner=None)].add(fit.file(OUT_OF_FOLD))
        yield from self._tuning_steps(view)
        for fit, predictions in needs.items():
            if (fit.view, fit.seed) == (self.analysis.views[0].name, self.study.seeds[0]):
                yield from self._gate_steps(fit, view, {self.data_of(view.mask), *predictions})
            choice = [fit.file(layout.CHOICE)] if self.study.trials_of(str(fit.arm)) else []
            data = {self.data_of(view.mask), *predictions, *choice}
            yield from self._fit_steps(fit, view, data)
            for refit in self._refits(fit):
                told = {"options": {**self._options(fit, view), **REFITTED}, "half": refit.refit}
                yield Step(refit.at("refit"), told | {"validation": self.study.split.validation}, data, set())

    def _refits(self, fit: JobId) -> list[JobId]:
        refits = self.analysis.refits(str(fit.arm))
        return [refit for refit in refits if (refit.view, refit.seed) == (fit.view, fit.seed)]

    def _tuning_steps(self, view: ExpectedView) -> Iterator[Step]:
        """Of the data, a trial reads its fit's own training view and nothing else."""
        if not (tuning := self.study.tuning):
            return
        data = {self.data_of(view.mask)}
        if not tuning.simulated:
            nesting = {**view.settings, "split": self.study.split_settings, "inner_folds": tuning.folds}
            yield Step(view.mask.at("nest"), nesting, {DATASET, FOLDS}, set())
            data.add(view.mask.file(layout.INNER_FOLDS))
        summarized = self.receipts[SUMMARIZE.receipt].settings["estimates"]
        estimate: object = next((own for own in summarized if own["name"] == tuning.metric), {})
        for fit in (fit for fit in self.fits(view) if fit.arm in tuning.trials):
            trials = tuning.trials[str(fit.arm)]
            scores = set()
            for trial, fold in product(trials, range(tuning.folds)):
                job_id = replace(fit, stage="trial", trial=trial.name, trial_fold=fold)
                options = {**self._options(fit, view), **trial.options, **STANDING_ALONE}
                told = {
                    "options": options,
                    "inner_fold": fold,
                    "estimate": estimate,
                    "walk": view.holdout.walk,
                }
                yield Step(job_id, told | self._asked(job_id), data, {layout.TRIAL})
                scores.add(job_id.file(layout.TRIAL))
            choosing = {"trials": trials, "metric": tuning.metric, "better": tuning.better}
            yield Step(fit.at("choose"), choosing, scores, {layout.TUNING, layout.CHOICE})

    def _options(self, fit: JobId, view: ExpectedView) -> dict[str, object]:
        return self.study.options_of(str(fit.arm), view.holdout.fold, view.holdout.part)

    def _gate_steps(self, fit: JobId, view: ExpectedView, data: set[str]) -> Iterator[Step]:
        options = self._options(fit, view) | self.study.first_tried(str(fit.arm))
        for gate in self.study.gates:
            settings = {
                "gate": gate,
                "options": {**options, **gate.options, **STANDING_ALONE},
            }
            yield Step(replace(fit, stage="gate", gate=gate.name), settings, data, {layout.GATE})

    def _fit_steps(self, last: JobId, view: ExpectedView, data: set[str]) -> Iterator[Step]:
        options = self._options(last, view)
        common = common_options(options)
        always = {"seed": last.seed, "validation": self.study.split.validation, "walk": view.holdout.walk}
        told, start = self._warm_start(last, view, common.warm_start) if common.warm_start else ({}, set())
        for count in range(len(common.extend)):
            phase = replace(last, extensions=count)
            so_far = options | {"extend": common.extend[:count]}
            yield Step(phase, {"options": so_far, **always, **told}, data | start, {HISTORY})
            told, start = {}, {phase.file(STATE)}
        yield Step(last, {"options": options, **always, **told}, data | start, {HISTORY})
        yield Step(last.at("snapshot"), {}, {last.file(STATE)}, {MODEL})

    def _warm_start(
        self, fit: JobId, view: ExpectedView, start: WarmStart
    ) -> tuple[dict[str, object], set[str]]:
        taken = [MODEL, HISTORY] if self.version >= 4 else [MODEL]
        if start.bundle is None:
            return {}, set(map(replace(fit, arm=start.arm).file, taken))
        holdout = view.holdout
        their_view = fit.view if start.fold is None else view_name(start.fold, holdout.part)
        theirs = [*map(JobId("train", their_view, start.arm, start.seed).file, taken), FOLDS]
        inputs = {FOLDS, *(f"{DONORS}{start.bundle}/{name}" for name in theirs)}
        return {"fold": holdout.fold, "part": holdout.part}, inputs

    def _answer_steps(self) -> Iterator[Step]:
        if not (answering := self.analysis.answers):
            return
        for view in self.views:
            if view.role != "reserved":
                for job_id in (
                    own for fit in self.fits(view) for own in (fit.at("answer"), *self._refits(fit))
                ):
                    told = self._asked(job_id) | {"half": job_id.refit}
                    yield Step(job_id, told, {self.data_of(view.mask), job_id.file(MODEL)}, {ANSWERS})
            for baseline in answering.baselines if view.role == "fold" else ():
                job_id = JobId("answer", view.mask.view, baseline=baseline)
                yield Step(job_id, self._asked(job_id), {self.data_of(view.mask)}, {ANSWERS})

    def _evaluation_steps(self, analysis: Analysis) -> Iterator[tuple[Step, str]]:
        """Each with the table that it adds to the analysis. An evaluation with two tables comes twice."""
        for table in analysis.tables:
            weights = STATE if table.evaluation.weights is Weights.PERIODIC else MODEL
            sealed = {table.file} if self._is_sealed(table) else set()
            for subject in analysis.subjects(table):
                for job_id, view in analysis.evaluations(table, *subject):
                    predictor = job_id.file(weights) if job_id.arm else self.data_of(JobId("mask", view.name))
                    settings = {"fold": view.fold, "part": view.part, **self._asked(job_id)}
                    yield Step(job_id, settings, {DATASET, COHORT, predictor}, sealed), table.file

    def _asked(self, job_id: JobId) -> dict[str, object]:
        """The study's values for those of its settings that this evaluation was given."""
        receipt = self.receipts.get(job_id.receipt)
        given = receipt.settings_as(Asking) if receipt else Asking()
        options = next(iter(self.study.arms.values()))
        return {
            "task": {key: options.get(key) for key in given.task},
            "evaluate": {key: self.study.evaluate.get(key) for key in given.evaluate},
        }

    def _is_sealed(self, table: TableEntry) -> bool:
        return not table.private or self.study.publish.predictions


def _sealed_by(steps: list[Step], file: str) -> set[str]:
    return {step.job_id.file(file) for step in steps if file in step.sealed}
