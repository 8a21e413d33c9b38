"""The plan expanded into jobs: what each stage reads, writes, calls and is told."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from foldseal import digests
from foldseal.files import Json
from foldseal.format.concealment import concealed
from foldseal.format.job_id import JobId
from foldseal.format.locking import frozen_plan
from foldseal.format.receipts import INPUTS, LOCK, SOURCE, WHOLE_SOURCE, input_name
from foldseal.format.source_paths import sources_of
from foldseal.planning.declaration import traced_arms
from foldseal.planning.fit_jobs import DATASET, FOLDS, FitJobs, training_view
from foldseal.planning.gathering_jobs import Conclusion
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Job, JobGraph
from foldseal.planning.plan import Baseline, Fit, View, make_plan
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.reserve.standing import standing
from foldseal.study.file import Study
from foldseal.study.trust import references


def wire(study: Study) -> JobGraph:
    wiring = _Wiring(study)
    jobs = wiring.development()
    confirmation, sources = None, study.sources
    outside = dict(sources.files) if study.settings["publish"]["data"] or not sources.has_folder else {}
    if study.locked:
        plan = wiring.frozen(jobs)
        confirmation = {"status": standing(study, plan), "plan": digests.of_json(plan)}
        jobs += wiring.reserve(confirmation["plan"])
        outside[LOCK] = study.lock_file
    conclusion = Conclusion(study, wiring.plan, wiring.factory)
    jobs.append(conclusion.summarize(jobs, confirmation))
    jobs.append(conclusion.report(jobs))
    outside |= wiring.factory.user_code()
    jobs.append(conclusion.seal(jobs, outside))
    return _graph(study, jobs, outside | wiring.fits.donors)


def _graph(study: Study, jobs: list[Job], outside: dict[str, Path]) -> JobGraph:
    given = {input_name(declared): tree for declared, tree in study.inputs.items()}
    given |= {WHOLE_SOURCE: study.sources.tree} if study.sources.has_folder else {}
    return JobGraph(
        Results.of(study.name),
        study.path.parent,
        {job.job_id.name: job for job in jobs},
        outside | {name: tree.roots[0] for name, tree in given.items()},
        {name: tree for name, tree in given.items() if tree.members != [[""]]},
        {SOURCE + name: root for name, root in study.sources.roots.items()},
    )


def plan_of(study: Study) -> Json:
    """What a lock would freeze."""
    wiring = _Wiring(study)
    return wiring.frozen(wiring.development())


def rehearsal(study: Study, fit: JobId) -> Job:
    wiring = _Wiring(study)
    return wiring.fits.rehearsal(next(each for each in wiring.plan.fits if each.at(fit.stage) == fit))


class _Wiring:
    def __init__(self, study: Study) -> None:
        self.study, self.settings = study, study.settings
        self.plan, self.factory = make_plan(study), JobBuilder(study)
        self.fits = FitJobs(study, self.factory)
        first = next(view for view in self.plan.views if view.develops), self.settings["seeds"][0]
        self._gated = {fit.arm: fit for fit in self.plan.fits if (fit.view, fit.seed) == first}
        self._gates = {arm: list(self.fits.gates(fit)) for arm, fit in self._gated.items()}

    def development(self) -> list[Job]:
        """Every job up to the evaluations, but for those that look at the reserve."""
        views = [view for view in self.plan.views if view.final or not view.confirms]
        fits, folded = self._fits_of(views), [view for view in views if view.develops]
        jobs = [*self._dataset(), *self._training(views)]
        jobs += (self.fits.evaluation(each) for each in self.plan.evaluations if each.subject.view.develops)
        if declared := self.study.kind.answers:
            jobs += (self.fits.answer(fit, declared) for fit in fits)
            jobs += (
                self.fits.answer(Baseline(view, name), declared)
                for name in declared.baselines
                for view in folded
            )
        fits, traced = [fit for fit in fits if fit.view.develops], traced_arms(self.study)
        jobs += (self.fits.trace(fit) for fit in fits if fit.arm in traced)
        jobs += (self.fits.validation(fit) for fit in fits if self.settings["compare"].get("on_validation"))
        return jobs + [self.fits.recall(fit) for fit in fits if self.settings["compare"]["in_training"]]

    def frozen(self, development: list[Job]) -> Json:
        codes = [(job.job_id.stage, job.code) for job in development]
        codes.append(("summarize", self.factory.code("summarize", {"kind": self.study.declaration})))
        graph, memo = _graph(self.study, development, {}), Memo(Results.of(self.study.name).memo)
        read = {name for job in development for name in job.inputs.values() if name.startswith(INPUTS)}
        inputs = {name: graph.digest(name, memo) for name in read}
        return frozen_plan(concealed(self.settings), self.study.donors.source_digest, codes, inputs)

    def reserve(self, plan: str) -> Iterator[Job]:
        """The first jobs to see reserved data name the plan, which is how the ledger learns of them."""
        jobs = self._training([view for view in self.plan.views if view.confirms and not view.final])
        jobs += (self.fits.evaluation(each) for each in self.plan.evaluations if each.subject.view.confirms)
        for job in jobs:
            first = job.job_id.stage != "prove" and DATASET in job.inputs.values()
            yield (
                replace(job, settings=job.settings | {"plan": plan}, inputs={**job.inputs, "lock": LOCK})
                if first
                else job
            )

    def _dataset(self) -> Iterator[Job]:
        split, sources = self.settings["split"], self.study.sources
        settings = self.study.reading | {
            "format": "".join(path.suffix.lower() for path in sources.roots.values() if path.is_file()),
            "diagnostic": self.settings["diagnostic"],
        }
        calls = {"read": self.study.kind.read}
        for part, source in sources_of(self.settings).items():
            own = references(self.study.kind.code, source)
            calls |= {f"{f'parts.{part}' if part else 'source'}.{name}": each for name, each in own.items()}
        outputs = ["dataset.h5", "admission.json"]
        yield self.factory.job(JobId("admit"), settings, sources.inputs, outputs, calls)
        settings = {"split": split, "links": self.settings["compare"]["links"]}
        settings |= {"scored": split["validation"]} if self.settings["compare"].get("on_validation") else {}
        yield self.factory.job(
            JobId("split"), settings, {"dataset": DATASET}, ["folds.parquet", "cohort.parquet"]
        )

    def _fits_of(self, views: list[View]) -> list[Fit]:
        chosen = set(views)
        return [fit for fit in self.plan.fits if fit.view in chosen]

    def _training(self, views: list[View]) -> list[Job]:
        fits = self._fits_of(views)
        inner = dict.fromkeys(each.view for fit in fits for each in fit.needs)
        jobs = [job for view in (*views, *inner) for job in self._view(view)]
        jobs += (job for fit in fits for job in self.fits.crossing(fit))
        jobs += (job for fit in fits if fit == self._gated[fit.arm] for job in self._gates[fit.arm])
        passed = {arm: tuple(job.job_id.receipt for job in gates) for arm, gates in self._gates.items()}
        return jobs + [job for fit in fits for job in self.fits.training(fit, passed[fit.arm])]

    def _view(self, view: View) -> Iterator[Job]:
        inputs = {"dataset": training_view(view.outer)["view"] if view.inner else DATASET, "folds": FOLDS}
        yield self.factory.job(view.at("mask"), view.settings, inputs, ["training.h5"])
        holds_out = view.inner or not view.final or ("reserve" in self.settings["split"] and not view.part)
        if holds_out:
            yield self.factory.job(
                view.at("prove"), view.settings, inputs | training_view(view), ["proof.json"]
            )
