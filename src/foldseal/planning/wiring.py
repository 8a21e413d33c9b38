"""The plan expanded into a graph of jobs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.documents import as_json
from foldseal.format.job_id import JobId
from foldseal.format.job_settings import Dividing, Looking
from foldseal.format.layout import LOCK
from foldseal.format.locking import frozen_plan
from foldseal.format.receipts import SOURCE, WHOLE_SOURCE, input_name
from foldseal.planning.catalogue import ADMIT, DATASET, MASK, PROVE, SPLIT, STAGES, SUMMARIZE, VIEW, name_of
from foldseal.planning.declaration import declare
from foldseal.planning.evaluation_jobs import EvaluationJobs
from foldseal.planning.gathering_jobs import GatheringJobs
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Job, JobGraph
from foldseal.planning.plan import View, make_plan
from foldseal.planning.training_jobs import TrainingJobs
from foldseal.planning.tuning_jobs import TuningJobs
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.reserve.standing import standing
from foldseal.statistics.analysis import Confirmation
from foldseal.study.study import Study
from foldseal.study.trust import references


def wire(study: Study) -> JobGraph:
    """Every job of the study, from admission to the seal.

    Raises:
        InputError: Its code cannot be found, or its plan has changed since it was locked.
    """
    wiring = _Wiring(study)
    jobs = wiring.development()
    sources = study.sources
    sealed = dict(sources.files) if study.settings.publish.data else {}
    confirmation = None
    if study.locked:
        plan = wiring.frozen(jobs)
        confirmation = Confirmation(standing(study, plan), digests.of_json(plan))
        jobs += wiring.reserve(confirmation.plan)
        sealed[LOCK] = study.lock_file
    gathering = GatheringJobs(study, wiring.plan, wiring.declaration, wiring.builder)
    jobs.append(gathering.summarize(jobs, confirmation))
    jobs.append(gathering.report(jobs))
    sealed |= wiring.builder.user_code()
    jobs.append(gathering.seal(jobs, sealed))
    written = Counter(product for job in jobs for product in job.products)
    if twice := [name for name, count in written.items() if count > 1]:
        raise InputError(f"foldseal writes {twice[0]} itself. Give the kind's table another name.")
    return _graph(
        study, jobs, ({} if sources.has_folder else sources.files) | sealed | wiring.training.donors
    )


def plan_of(study: Study) -> Json:
    """What a lock would freeze."""
    wiring = _Wiring(replace(study, locked=False))
    return wiring.frozen(wiring.development())


def rehearsal(study: Study, job_id: JobId) -> Job:
    """The job that stands in for the fit of that job, in a smoke run."""
    wiring = _Wiring(study)
    return wiring.training.rehearsal(
        next(fit for fit in wiring.plan.fits if fit.at(STAGES[job_id.stage]) == job_id)
    )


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


class _Wiring:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.plan = make_plan(study)
        self.declaration = declare(study)
        self.builder = JobBuilder(study)
        self.training = TrainingJobs(study, self.builder)
        self.evaluations = EvaluationJobs(study, self.declaration, self.builder)
        self.tuning = TuningJobs(study, self.declaration, self.builder, self.training, self.evaluations)
        first = (self.plan.folds[0], study.settings.seeds[0])
        self._gated = {fit.arm: fit for fit in self.plan.fits if (fit.view, fit.seed) == first}
        self._gates = {arm: list(self.training.gates(fit)) for arm, fit in self._gated.items()}
        self._passed = {arm: tuple(job.job_id.receipt for job in gates) for arm, gates in self._gates.items()}

    def development(self) -> list[Job]:
        """Every job up to the evaluations, but for those that look at the reserve."""
        views = [view for view in self.plan.views if view.final or not view.confirms]
        folds = self.plan.folds
        return [
            *self._dataset(),
            *self._training(views),
            *(self.training.refit(fit, self._passed[fit.arm]) for fit in self.plan.refits),
            *self.evaluations.held_out(folds, self.plan.fits_on(folds)),
            *self.evaluations.answers(folds, [*self.plan.fits_on(views), *self.plan.refits]),
            *self.evaluations.reprises(self.plan.fits_on(folds)),
        ]

    def frozen(self, development: list[Job]) -> Json:
        study = self.study
        codes = [job.code for job in development if STAGES[job.job_id.stage].locked]
        codes.append(self.builder.code(SUMMARIZE, {"kind": study.declaration}))
        graph = _graph(study, development, {})
        memo = Memo(graph.results.memo)
        read = {input_name(declared) for job in development for declared in job.declarations.inputs}
        inputs = {name: graph.digest(name, memo) for name in read}
        return frozen_plan(study.settings.concealed(), study.donors.source_digest, codes, inputs)

    def reserve(self, plan: str) -> Iterator[Job]:
        """The first jobs to see reserved data name the plan, which is how the ledger learns of them."""
        views = [view for view in self.plan.views if view.confirms]
        jobs = self._training([view for view in views if not view.final])
        for job in (*jobs, *self.evaluations.held_out(views, self.plan.fits_on(views))):
            if "lock" in STAGES[job.job_id.stage].may_read and name_of(DATASET) in job.inputs.values():
                settings = job.settings | as_json(Looking(plan))
                yield replace(job, settings=settings, inputs={**job.inputs, "lock": LOCK})
            else:
                yield job

    def _dataset(self) -> Iterator[Job]:
        study, settings = self.study, self.study.settings
        calls = {"read": study.kind.read}
        for part, source in settings.sources.items():
            place = f"parts.{part}" if part else "source"
            calls |= {f"{place}.{name}": call for name, call in references(study.kind.code, source).items()}
        yield self.builder.job(JobId(ADMIT.name), study.reading, inputs=study.sources.inputs, calls=calls)
        scored = settings.split.validation if settings.compare.on_validation else None
        dividing = Dividing(
            settings.split_settings, settings.compare.links, scored, settings.compare.subgroups
        )
        yield self.builder.job(JobId(SPLIT.name), dividing)

    def _training(self, views: list[View]) -> list[Job]:
        fits = self.plan.fits_on(views)
        inner_views = dict.fromkeys(inner.view for fit in fits for inner in fit.needs)
        jobs = [job for view in (*views, *inner_views) for job in self._view(view)]
        jobs += (job for fit in fits for job in self.training.inner_fits(fit))
        jobs += (job for fit in fits if fit == self._gated[fit.arm] for job in self._gates[fit.arm])
        jobs += self.tuning.of(fits, self._passed)
        return jobs + [job for fit in fits for job in self.training.training(fit, self._passed[fit.arm])]

    def _view(self, view: View) -> Iterator[Job]:
        """An inner view is masked from its outer one."""
        inputs = {DATASET.role: name_of(VIEW, view.outer.at(MASK))} if view.inner else {}
        holds_out = view.inner or not view.final or self.study.settings.split.within(view.part).reserve
        for stage in (MASK, PROVE) if holds_out else (MASK,):
            yield self.builder.job(view.at(stage), view.holdout, owner=view, inputs=inputs)
