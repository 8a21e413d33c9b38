"""Choose a fit's setting from the scores of its trials."""

from foldseal.errors import TrainingError
from foldseal.format.documents import read_document, write_document
from foldseal.format.job_settings import Choosing
from foldseal.format.tuning import Choice, TrialScore, Tuned, best_of, mean_figure
from foldseal.stages.task import Task

_UNDEFINED = (
    "No inner fold defines it. Such a fold may have only one class, or too few episodes to support a value. "
    "Choose another tuning.metric, lower tuning.folds, or stratify the split."
)


def choose(task: Task) -> None:
    choosing = task.told(Choosing)
    scores: dict[str | None, list[TrialScore]] = {}
    for job_id, path in task.all_of("trial").items():
        scores.setdefault(job_id.trial, []).append(read_document(path, TrialScore))
    figures = {trial.name: mean_figure(scores[trial.name]) for trial in choosing.trials}
    if not (best := best_of(choosing.trials, figures, choosing.better)):
        failures = (score.failure for own in scores.values() for score in own if score.failure)
        cause = next(failures, _UNDEFINED)
        raise TrainingError(f"No setting has a figure for {choosing.metric}. {cause}")
    write_document(task.output("tuning"), Tuned(figures, best.name))
    write_document(task.output("choice"), Choice(best.options))
