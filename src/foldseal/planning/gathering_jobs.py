"""The jobs that gather from all the others: the summary, the report and the seal."""

from collections.abc import Iterable

from msgspec import convert, structs

from foldseal.format.job_id import JobId
from foldseal.format.job_settings import PictureEntry, Picturing, Sealing
from foldseal.format.options import common_options
from foldseal.planning import catalogue
from foldseal.planning.catalogue import (
    ADMISSION,
    DATASET,
    HISTORY,
    MODEL,
    PROOF,
    PUBLIC_SUMMARY,
    SUMMARY,
    TOTALS,
)
from foldseal.planning.declaration import Declaration
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Gathered, Job, Output, Sealed
from foldseal.planning.plan import Plan
from foldseal.provenance.code import installed_version
from foldseal.report import methods
from foldseal.report.page_settings import ChartEntry, Page, Reporting, StageBox
from foldseal.statistics.analysis import Agreements, Analysis, Answering, CheckEntry, Confirmation, Privacy
from foldseal.statistics.reducers import newest
from foldseal.study.study import Study


class GatheringJobs:
    def __init__(self, study: Study, plan: Plan, declaration: Declaration, builder: JobBuilder) -> None:
        self._study = study
        self._settings = study.settings
        self._plan = plan
        self._declaration = declaration
        self._builder = builder

    def summarize(self, jobs: list[Job], confirmation: Confirmation | None) -> Job:
        tables = self._declaration.outputs.values()
        read = [catalogue.COHORT, PROOF, catalogue.ANSWERS, *tables]
        written = [*tables, *([catalogue.IN_TRAINING] if self._settings.compare.in_training else [])]
        if self._settings.is_private:
            read += [HISTORY, catalogue.GATE_HISTORY]
            written += [PUBLIC_SUMMARY, TOTALS, catalogue.MARGINS]
        return self._builder.job(
            JobId(catalogue.SUMMARIZE.name),
            self._analysis(confirmation),
            gathered=_outputs(jobs, *read),
            outputs=written,
            calls={"kind": self._study.declaration},
        )

    def report(self, jobs: list[Job]) -> Job:
        pictures = self._study.kind.pictures
        whole_fits = [job for job in jobs if job.job_id.extensions is None and job.job_id.inner is None]
        read = _outputs(whole_fits, SUMMARY, PUBLIC_SUMMARY, TOTALS, ADMISSION, HISTORY, catalogue.TUNING)
        read += _outputs(jobs, PROOF)
        reserved = [view.entry for view in self._plan.views if view.confirms]
        if pictures:
            folds = {view.name for view in self._plan.folds} | {view.name for view in reserved}
            first = (None, self._settings.seeds[0])
            drawn = [job for job in whole_fits if job.job_id.view in folds and job.job_id.seed in first]
            read += _outputs(drawn, *(self._declaration.outputs[picture.table] for picture in pictures))
            read += _outputs(jobs, DATASET)
        reporting = Reporting(
            self._page(jobs),
            self._declaration.estimates,
            self._settings.seeds,
            [view.name for view in self._plan.views],
            pictured=[view.entry for view in self._plan.folds],
            reserved=reserved,
        )
        return self._builder.job(
            JobId(catalogue.REPORT.name),
            reporting,
            Picturing(convert(pictures, list[PictureEntry], from_attributes=True)),
            gathered=read,
            outputs=[catalogue.PUBLIC_PAGE] if self._settings.is_private else [],
            calls={f"picture-{index}": picture.function for index, picture in enumerate(pictures)},
        )

    def seal(self, jobs: list[Job], outside: Iterable[str]) -> Job:
        """`outside` has the names of the user's files that the bundle is to hold."""
        is_private = self._settings.is_private
        sealing = Sealing(self._settings.document, {name: name for name in outside}, [], {})
        for job in jobs:
            sealing.sealed[job.job_id.receipt] = job.job_id.receipt
            for output in job.outputs:
                if output.sealed is Sealed.NEVER or (output.stands_for and not is_private):
                    continue
                name = job.job_id.file(output.file)
                sealed_as = job.job_id.file(output.stands_for or output.file)
                if output == MODEL and job.job_id.arm in self._settings.publish.withheld:
                    sealing.items.append(name)
                    continue
                if not (is_private and output.sealed is Sealed.WITH_ITEMS):
                    sealing.sealed[sealed_as] = name
                if is_private and output.sealed is Sealed.WITH_FIT:
                    sealing.of_fits[sealed_as] = job.job_id.folder
                elif is_private and not output.stands_for:
                    sealing.items.append(name)
        inputs = {name: name for name in (*sealing.sealed.values(), *sealing.items)}
        return self._builder.job(JobId(catalogue.SEAL.name), sealing, inputs=inputs)

    def _analysis(self, confirmation: Confirmation | None) -> Analysis:
        settings, kind, views = self._settings, self._study.kind, self._plan.views
        compare = settings.compare
        if confirmation:
            reserved = [view.entry for view in views if view.confirms]
            scored = {"views": reserved} if settings.parts else {"view": reserved[0]}
            charted = [name for chart in kind.charts for name in chart.estimates]
            confirmation = structs.replace(confirmation, charted=charted, **scored)
        agreements = Agreements(compare.agreements, list(kind.agreements), newest("median"))
        privacy = Privacy(
            sorted(view.name for view in views), bool(settings.publish.models), bool(settings.split.walk)
        )
        return Analysis(
            study=settings.name,
            views=[view.entry for view in self._plan.folds],
            arms=sorted(settings.arms),
            seeds=settings.seeds,
            baselines=list(kind.baselines),
            chance=kind.chance,
            tables=list(self._declaration.tables.values()),
            estimates=self._declaration.estimates,
            criteria=compare.criteria,
            contrasts=compare.contrasts,
            checks=[
                CheckEntry(check.name, check.rule, check.table, check.columns, check.against, limits)
                for check in kind.checks
                if (limits := compare.checks.get(check.name)) is not None
            ],
            diagnostic=settings.diagnostic,
            intervals=compare.intervals,
            confirmation=confirmation,
            answers=self._answering(),
            agreements=agreements if compare.agreements else None,
            private=privacy if settings.is_private else None,
            binnings=list(kind.binnings),
        )

    def _answering(self) -> Answering | None:
        if not (answers := self._study.kind.answers):
            return None
        settings = self._settings
        plain = Answering(list(answers.baselines), [view.name for view in self._plan.views if view.final])
        if not answers.needs_refits:
            return plain
        share, linked = settings.split.trained_share, bool(settings.compare.links)
        return structs.replace(plain, resample=settings.resample, share=share, linked=linked)

    def _page(self, jobs: list[Job]) -> Page:
        settings, kind, split = self._settings, self._study.kind, self._settings.split
        privileges = {arm: kind.privileged and kind.privileged(own) for arm, own in settings.arms.items()}
        starts = {arm: common_options(options).warm_start for arm, options in settings.arms.items()}
        division = f'Split by "{split.by or "unit"}"{split.describe()}.'
        if split.repeats > 1:
            division += f" Each repeat has {split.folds} folds, which are numbered on from the last repeat's."
        described = {arm: kind.describe(options) for arm, options in settings.arms.items() if kind.describe}
        trained = [job for job in jobs if job.job_id.stage == catalogue.TRAIN.name]
        design = methods.design(
            settings, kind.question, described, list(kind.baselines), simulated=kind.simulates
        )
        return Page(
            kind=settings.kind,
            split=division,
            folds=sum(not view.final for view in self._plan.views),
            repeats=split.repeats,
            is_forward=split.walk is not None,
            endpoint=settings.compare.endpoint,
            links=settings.compare.links or [],
            charts=convert(self._declaration.charts, list[ChartEntry], from_attributes=True),
            notes=list(kind.notes.items()),
            cohorts={name: table.evaluation.cohort for name, table in self._declaration.tables.items()},
            overrides=settings.overrides,
            gates=[gate.name for gate in settings.gates],
            privileges={arm: privilege for arm, privilege in privileges.items() if privilege},
            warm_starts={arm: start for arm, start in starts.items() if start},
            tuning=settings.tuning,
            stages=_stage_boxes(jobs),
            binnings=list(kind.binnings),
            subgroups=settings.compare.subgroups,
            design=" ".join([design, *kind.methods]),
            simulates=kind.simulates,
            software=methods.software(installed_version("foldseal"), (job.code for job in trained)),
        )


def _stage_boxes(jobs: list[Job]) -> dict[str, StageBox]:
    """The report's picture of the lineage."""
    boxes: dict[str, list[Job]] = {}
    for job in jobs:
        boxes.setdefault(job.job_id.stage if job.job_id.inner is None else "cross-fit", []).append(job)
    writers = {product: box for box, own in boxes.items() for job in own for product in job.products}

    def reads(job: Job) -> set[str]:
        """A warm start from another arm would lead from `snapshot` back to `train`."""
        names = (name for role, name in job.inputs.items() if role not in ("donor", "donor_history"))
        return {writers[name] for name in (*names, *job.after) if name in writers}

    return {box: StageBox(len(own), sorted(set().union(*map(reads, own)))) for box, own in boxes.items()}


def _outputs(jobs: Iterable[Job], *wanted: Output) -> list[Gathered]:
    return [Gathered(job.job_id, output) for job in jobs for output in job.outputs if output in wanted]
