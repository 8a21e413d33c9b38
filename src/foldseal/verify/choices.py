"""Whether each tuned fit was given the setting that did best within its view. It does no I/O."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from foldseal.errors import IntegrityError
from foldseal.format import layout
from foldseal.format.job_id import JobId
from foldseal.format.tuning import Choice, TrialScore, Tuned, Tuning, best_of, mean_figure


class Choices(NamedTuple):
    """Each by the job that wrote it. A private bundle has the trials' scores among its items."""

    scores: Mapping[JobId, TrialScore]
    tuned: Mapping[JobId, Tuned]
    choices: Mapping[JobId, Choice]


def check_choices(tuning: Tuning, sealed: Choices) -> None:
    for job_id, tuned in sealed.tuned.items():
        trials = tuning.trials[str(job_id.arm)]
        if tuned.figures.keys() != {trial.name for trial in trials}:
            raise IntegrityError(job_id.file(layout.TUNING), "does not list the study's trials.")
        for name, figure in tuned.figures.items() if sealed.scores else ():
            jobs = (
                replace(job_id, stage="trial", trial=name, trial_fold=fold) for fold in range(tuning.folds)
            )
            if figure != mean_figure([sealed.scores[job] for job in jobs]):
                raise IntegrityError(job_id.file(layout.TUNING), f"misstates the figure of the trial {name}.")
        best = best_of(trials, tuned.figures, tuning.better)
        if not best or (tuned.chosen, sealed.choices[job_id].options) != (best.name, best.options):
            raise IntegrityError(job_id.file(layout.CHOICE), "is not the setting that did best.")
