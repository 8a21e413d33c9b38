"""The summary as a private bundle has it, and the totals that it can be recomputed from."""

import copy

from foldseal.files import Json
from foldseal.format.analysis import ARMS, BASELINES, Analysis
from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.statistics.checks import SCREEN, screen_name
from foldseal.statistics.evidence import Scope
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import DEVELOPMENT, RESERVE, Tallies, subject_name

TOO_FEW: Json = {
    "value": None,
    "low": None,
    "high": None,
    "withheld": "it covers fewer than ten items, and the study does not set publish.items",
}


def private_summary(analysis: Analysis, summary: Json, recorder: Recorder) -> tuple[Json, Tallies]:
    """No figure changes. Some are left out."""
    tallies, groups = recorder.conclude(summary["groups"])
    public = copy.deepcopy(summary | {"groups": groups})
    for stage, part in ((DEVELOPMENT, public), (RESERVE, public.get("confirmation"))):
        if part:
            _withhold_figures(analysis, stage, part, recorder)
            _withhold_in_checks(stage, part, recorder)
    return public, tallies


def _withhold_figures(analysis: Analysis, stage: str, part: Json, recorder: Recorder) -> None:
    for group in (ARMS, BASELINES):
        for name, figures in part[group].items():
            for metric, figure in figures.items():
                if recorder.is_too_few(stage, Scope(subject_name(group, name), metric)):
                    figure |= TOO_FEW
    for outcome in part["contrasts"]:
        against = subject_name(analysis.group_of(outcome["against"]), outcome["against"])
        if recorder.is_too_few(
            stage, Scope(subject_name(ARMS, outcome["arm"]), outcome["metric"], beside=against)
        ):
            outcome |= TOO_FEW
    for outcome in part["criteria"]:
        outcome["observed"] = part[ARMS][outcome["arm"]][outcome["metric"]][outcome["on"]]
    for measure in (each for outcome in part.get("agreements", ()) for each in outcome["measures"]):
        if 0 < measure["n"] < FEWEST_ITEMS:
            measure |= TOO_FEW


def _withhold_in_checks(stage: str, part: Json, recorder: Recorder) -> None:
    for outcome in part["checks"]:
        outcome["left_out"] = len(outcome["left_out"])
        outcome["observed"].pop("largest", None)  # which is one item's error
        if outcome["rule"] == SCREEN:
            ours, rival = subject_name(ARMS, outcome["arm"]), subject_name(BASELINES, outcome["against"])
            if recorder.is_too_few(stage, Scope(ours, screen_name(outcome), beside=rival)):
                outcome["observed"] |= {"value": None, "gain": None}
