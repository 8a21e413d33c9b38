"""The jobs that choose a fit's setting within its own training view."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldseal.format.documents import as_json
from foldseal.format.job_settings import Choosing, Nesting, Trying
from foldseal.format.options import STANDING_ALONE
from foldseal.format.tuning import Trial, Tuning
from foldseal.planning.catalogue import CHOOSE, INNER_FOLDS, NEST, TRIAL, TRIAL_SCORE, name_of
from foldseal.planning.declaration import Declaration
from foldseal.planning.evaluation_jobs import EvaluationJobs
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Gathered, Job
from foldseal.planning.plan import Fit
from foldseal.planning.training_jobs import TrainingJobs
from foldseal.study.study import Study


class TuningJobs:
    def __init__(
        self,
        study: Study,
        declaration: Declaration,
        builder: JobBuilder,
        training: TrainingJobs,
        evaluations: EvaluationJobs,
    ) -> None:
        self._study = study
        self._declaration = declaration
        self._builder = builder
        self._training = training
        self._evaluations = evaluations

    def of(self, fits: Sequence[Fit], passed: dict[str, tuple[str, ...]]) -> Iterator[Job]:
        """For those that are tuned. `passed` has the receipts of each arm's gates."""
        settings = self._study.settings
        if not (tuning := settings.tuning):
            return
        tuned = [fit for fit in fits if fit.arm in tuning.trials]
        for view in () if tuning.simulated else dict.fromkeys(fit.view for fit in tuned):
            nesting = Nesting(settings.split_settings, tuning.folds)
            yield self._builder.job(view.at(NEST), view.holdout, nesting, owner=view)
        for fit in tuned:
            trials = tuning.trials[fit.arm]
            jobs = [job for trial in trials for job in self._trial(tuning, fit, trial, passed[fit.arm])]
            yield from jobs
            yield self._builder.job(
                fit.at(CHOOSE),
                Choosing(trials, tuning.metric, tuning.better),
                owner=fit,
                gathered=[Gathered(job.job_id, TRIAL_SCORE) for job in jobs],
            )

    def _trial(self, tuning: Tuning, fit: Fit, trial: Trial, after: tuple[str, ...]) -> Iterator[Job]:
        """A job for each inner fold, which trains and scores, and keeps no model."""
        estimate = next(own for own in self._declaration.estimates if own.name == tuning.metric)
        table = self._declaration.tables[estimate.table]
        evaluator = next(own for own in self._study.kind.evaluators if own.stage == table.stage)
        asking, calls = self._evaluations.asking(fit, evaluator.settings)
        options = {**self._builder.options_of(fit), **trial.options, **STANDING_ALONE}
        inputs = {} if tuning.simulated else {INNER_FOLDS.role: name_of(INNER_FOLDS, fit.at(TRIAL))}
        for fold in range(tuning.folds):
            yield self._training.fitting(
                replace(fit.at(TRIAL), trial=trial.name, trial_fold=fold),
                fit,
                options,
                asking,
                Trying(fold, as_json(estimate), table.keys, evaluator.whole),
                inputs=inputs,
                calls=calls | {"evaluate": evaluator.function},
                after=after,
            )
