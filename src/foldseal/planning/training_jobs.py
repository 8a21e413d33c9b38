"""The jobs that make one fit: its inner fits, its gates, its phases, its snapshot and its refits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from foldseal.format.job_id import JobId, view_name
from foldseal.format.job_settings import Fitting, Gating, Halving, Inheriting, Walking
from foldseal.format.options import REFITTED, STANDING_ALONE, Hook, WarmStart, common_options
from foldseal.format.receipts import DONORS
from foldseal.planning.catalogue import (
    CHOICE,
    FOLDS,
    GATE,
    HISTORY,
    MODEL,
    OUT_OF_FOLD,
    PREDICT,
    REFIT,
    SNAPSHOT,
    SPLIT,
    STATE,
    TRAIN,
    VIEW,
    name_of,
)
from foldseal.planning.evaluation_jobs import loading
from foldseal.planning.job_builder import SCHEDULER, JobBuilder
from foldseal.planning.jobs import Job, Output
from foldseal.planning.plan import Fit
from foldseal.study.study import Study
from foldseal.study.trust import references

REHEARSAL = Output("rehearsal", "rehearsal.json")


class TrainingJobs:
    def __init__(self, study: Study, builder: JobBuilder) -> None:
        self._study = study
        self._builder = builder
        self.donors: dict[str, Path] = {}
        """The files of other bundles that the jobs made so far read."""

    def inner_fits(self, fit: Fit) -> Iterator[Job]:
        """Those whose predictions it needs, and the predictions."""
        if cross_fit := self._study.kind.cross_fit:
            for inner in fit.needs:
                yield from self.training(inner)
                yield self._builder.job(
                    inner.at(PREDICT),
                    inner.view.holdout,
                    owner=inner,
                    inputs={VIEW.role: name_of(VIEW, fit.at(TRAIN))},
                    calls=loading(self._study.kind, self._options(inner)) | {"predict": cross_fit.predict},
                )

    def gates(self, fit: Fit) -> Iterator[Job]:
        """On this fit's view, each after the one before."""
        after: tuple[str, ...] = ()
        for gate in self._study.settings.gates:
            job_id = replace(fit.at(GATE), gate=gate.name)
            options = {**self._before_any_choice(fit), **gate.options, **STANDING_ALONE}
            yield self.fitting(job_id, fit, options, Gating(gate), after=after)
            after = (job_id.receipt,)

    def training(self, fit: Fit, after: tuple[str, ...] = ()) -> Iterator[Job]:
        """One job, and one more for each extension. Each has the key of a fit that stopped there."""
        options = self._options(fit)
        common = common_options(options)
        told, start = self._warm_start(fit, common.warm_start) if common.warm_start else ([], {})
        is_tuned = self._study.settings.trials_of(fit.arm)
        chosen = {CHOICE.role: name_of(CHOICE, fit.at(TRAIN))} if is_tuned else {}
        for count in range(len(common.extend) + 1):
            job_id = replace(fit.at(TRAIN), extensions=count if count < len(common.extend) else None)
            so_far = options | {"extend": common.extend[:count]}
            calls = {"inherit": "foldseal.stages.inherit:inherit"} if "donor" in start else {}
            yield self.fitting(job_id, fit, so_far, *told, inputs=start | chosen, calls=calls, after=after)
            told, start = [], {"earlier": job_id.file(STATE.file)}
        yield self._builder.job(fit.at(SNAPSHOT), owner=fit)

    def refit(self, fit: Fit, after: tuple[str, ...]) -> Job:
        """With the propensities and the choice of the whole fit on its view."""
        is_tuned = self._study.settings.trials_of(fit.arm)
        return self.fitting(
            fit.at(REFIT),
            fit,
            {**self._options(fit), **REFITTED},
            Halving(fit.half),
            inputs={CHOICE.role: name_of(CHOICE, replace(fit, half=None).at(TRAIN))} if is_tuned else {},
            calls={"halved": "foldseal.data.halves:halved"},
            after=after,
        )

    def rehearsal(self, fit: Fit) -> Job:
        """What stands in for the fit in a smoke run. It needs no donor."""
        calls = {"stage": "foldseal.stages.rehearse:rehearse"}
        return replace(
            self.fitting(fit.at(TRAIN), fit, self._before_any_choice(fit), calls=calls), outputs=(REHEARSAL,)
        )

    def _before_any_choice(self, fit: Fit) -> dict[str, object]:
        return self._options(fit) | self._study.settings.first_tried(fit.arm)

    def _options(self, fit: Fit) -> dict[str, object]:
        return {**self._builder.options_of(fit), **(STANDING_ALONE if fit.view.inner else {})}

    def fitting(
        self,
        job_id: JobId,
        fit: Fit,
        options: dict[str, object],
        *told: Struct,
        inputs: Mapping[str, str] | None = None,
        calls: Mapping[str, str] | None = None,
        after: tuple[str, ...] = (),
    ) -> Job:
        """A job that runs the kind's learner with these options."""
        kind = self._study.kind
        needs = {
            f"needs-{index}": name_of(OUT_OF_FOLD, inner.at(PREDICT)) for index, inner in enumerate(fit.needs)
        }
        arm = kind.of_arm(options)
        return self._builder.job(
            job_id,
            Fitting(options, fit.seed, self._study.settings.split.validation),
            Walking(fit.view.walk),
            *told,
            owner=fit,
            inputs={**needs, **(inputs or {})},
            calls={
                "learner": kind.cross_fit.learner if kind.cross_fit and fit.view.inner else arm.learner,
                **({"torch": "foldseal.training.determinism:set_up"} if arm.uses_torch else {}),
                **({"needs": "foldseal.stages.needs:join"} if needs else {}),
                **{f"options.{name}": call for name, call in references(kind.code, options).items()},
                **self._builder.played(fit.view),
                **{f"hook-{index}": hook.use for index, hook in enumerate(common_options(options).hooks)},
                **_scheduling(common_options(options).rate_schedule),
                **(calls or {}),
            },
            after=after,
        )

    def _warm_start(self, fit: Fit, start: WarmStart) -> tuple[list[Struct], dict[str, str]]:
        """The settings and the inputs that it adds to a fit."""
        donor = replace(fit, arm=start.arm).at(TRAIN)
        if start.bundle is None:
            return [], {"donor": name_of(MODEL, donor), "donor_history": name_of(HISTORY, donor)}
        bundle = self._study.donors.bundles[start.bundle]
        fold = fit.view.held if start.fold is None and not fit.view.final else start.fold
        donor = replace(donor, view=view_name(fold, fit.view.part), seed=start.seed)
        inputs = {FOLDS.role: name_of(FOLDS)}
        taken = {"donor": (SNAPSHOT, MODEL), "donor_history": (TRAIN, HISTORY), "donor_folds": (SPLIT, FOLDS)}
        for role, (stage, output) in taken.items():
            inputs[role] = f"{DONORS}{start.bundle}/{name_of(output, donor)}"
            self.donors[inputs[role]] = bundle.output(stage.job_for(donor), output.file)
        held = [*([] if fold is None else [fold]), bundle.study.split.reserve_fold]
        return [fit.view.holdout, Inheriting(held, bundle.study.split.walk)], inputs


def _scheduling(wanted: Hook | str | None) -> dict[str, str]:
    calls = {"schedule": "foldseal.training.schedules:Schedule"} if wanted else {}
    return calls | ({SCHEDULER: wanted.use} if isinstance(wanted, Hook) else {})
