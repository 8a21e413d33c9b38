"""What was picked as the best: a setting within each view, which is honest, or an arm, which is not."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping

from foldseal.format.job_id import JobId
from foldseal.format.summary import Summary
from foldseal.format.tuning import Trial, Tuned, Tuning
from foldseal.statistics.estimates import Estimate

MANY_ARMS = 4


def tables(tuning: Tuning, tuned: Mapping[JobId, Tuned]) -> dict[str, list[list[str]]]:
    """By arm: a header, and then each fit's choice."""
    found = {}
    for arm, trials in sorted(tuning.trials.items()):
        by_name = {trial.name: trial for trial in trials}
        keys = list(dict.fromkeys(key for trial in trials for key in trial.values))
        rows = [["view", "seed", *keys, f"inner {tuning.metric}", "of all settings", "failed"]]
        for fit, own in tuned.items():
            if fit.arm == arm:
                values = by_name[own.chosen].values
                figures = [figure for figure in own.figures.values() if figure is not None]
                chosen = [_text(values[key]) if key in values else "" for key in keys]
                inner = [f"{own.figures[own.chosen]:.4g}", f"{min(figures):.4g} to {max(figures):.4g}"]
                rows.append([str(fit.view), str(fit.seed), *chosen, *inner, str(len(trials) - len(figures))])
        found[arm] = rows
    return found


def commonest_choice(trials: Iterable[Trial], tuned: Iterable[Tuned]) -> str:
    """Such as `depth 3, rate 0.1 in 4 of 5 fits`."""
    counts = Counter(own.chosen for own in tuned)
    trial = max(trials, key=lambda trial: counts[trial.name])
    values = ", ".join(f"{key} {_text(value)}" for key, value in trial.values.items())
    return f"{values} in {counts[trial.name]} of {counts.total()} fits"


def best_of_many(summary: Summary, endpoint: Estimate | None) -> str | None:
    """The arm with the best figure, if there are so many that picking it would flatter it."""
    if not (endpoint and endpoint.better):
        return None
    figures = {arm: own[endpoint.name].value for arm, own in summary.arms.items() if endpoint.name in own}
    values = {arm: value for arm, value in figures.items() if value is not None}
    if len(values) < MANY_ARMS:
        return None
    return (min if endpoint.better == "lower" else max)(values, key=values.__getitem__)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
