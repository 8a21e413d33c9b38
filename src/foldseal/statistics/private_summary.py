"""The summary as a private bundle has it, and the tallies that it can be recomputed from."""

from dataclasses import dataclass
from typing import TypeVar

from msgspec import structs

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.summary import (
    AgreementOutcome,
    CheckOutcome,
    ConfirmationOutcome,
    ContrastOutcome,
    Figure,
    Measure,
    ScreenOutcome,
    Summary,
)
from foldseal.format.totals import Phase
from foldseal.statistics.analysis import ARMS, BASELINES, Analysis, screen_name
from foldseal.statistics.recording import Recorder, sealed_groups
from foldseal.statistics.tally import Scope, Tallies, subject_name

TOO_FEW = "it covers fewer than ten items, and the study does not set publish.items"

_Outcomes = TypeVar("_Outcomes", Summary, ConfirmationOutcome)
_Hideable = TypeVar("_Hideable", bound=Figure | Measure)


def private_summary(analysis: Analysis, summary: Summary, recorder: Recorder) -> tuple[Summary, Tallies]:
    """What a private bundle may hold of `summary`, whose making `recorder` witnessed.

    No figure changes. Some are left out, and bins may be joined with their neighbours.
    """
    tallies = recorder.conclude()
    groups = sealed_groups(summary.groups, "development", tallies)
    public = _Withholding(analysis, "development", recorder).of(summary)
    public = structs.replace(public, groups=groups, bins=recorder.conclude_bins())
    if reserve := summary.confirmation:
        reserve = structs.replace(
            reserve, groups=reserve.groups and sealed_groups(reserve.groups, "reserve", tallies)
        )
        public = structs.replace(public, confirmation=_Withholding(analysis, "reserve", recorder).of(reserve))
    return public, tallies


def is_hidden(figure: Figure) -> bool:
    """Whether it was left out for covering too few items."""
    return figure == _hidden(figure)


def _hidden(figure: _Hideable) -> _Hideable:
    return structs.replace(figure, value=None, low=None, high=None, withheld=TOO_FEW)


@dataclass(frozen=True)
class _Withholding:
    analysis: Analysis
    phase: Phase
    recorder: Recorder

    def of(self, outcomes: _Outcomes) -> _Outcomes:
        arms = {name: self._figures(ARMS, name, figures) for name, figures in outcomes.arms.items()}
        return structs.replace(
            outcomes,
            arms=arms,
            baselines={name: self._figures(BASELINES, name, own) for name, own in outcomes.baselines.items()},
            contrasts=outcomes.contrasts and list(map(self._contrast, outcomes.contrasts)),
            criteria=[
                structs.replace(outcome, observed=arms[outcome.arm][outcome.metric].read(outcome.on))
                for outcome in outcomes.criteria
            ],
            checks=outcomes.checks and list(map(self._check, outcomes.checks)),
            agreements=list(map(_agreement, outcomes.agreements)),
        )

    def _figures(self, group: str, name: str, figures: dict[str, Figure]) -> dict[str, Figure]:
        subject = subject_name(group, name)
        too_few = [
            metric for metric in figures if self.recorder.is_too_few(self.phase, Scope(subject, metric))
        ]
        return figures | {metric: _hidden(figures[metric]) for metric in too_few}

    def _contrast(self, outcome: ContrastOutcome) -> ContrastOutcome:
        against = subject_name(self.analysis.group_of(outcome.against), outcome.against)
        scope = Scope(subject_name(ARMS, outcome.arm), outcome.metric, beside=against)
        return _hidden(outcome) if self.recorder.is_too_few(self.phase, scope) else outcome

    def _check(self, outcome: CheckOutcome) -> CheckOutcome:
        if isinstance(outcome.left_out, list):
            outcome = structs.replace(outcome, left_out=len(outcome.left_out))
        if not isinstance(outcome, ScreenOutcome):
            return structs.replace(outcome, observed=structs.replace(outcome.observed, largest=None))
        ours, rival = subject_name(ARMS, outcome.arm), subject_name(BASELINES, outcome.against)
        if self.recorder.is_too_few(self.phase, Scope(ours, screen_name(outcome.name), beside=rival)):
            return structs.replace(outcome, observed=structs.replace(outcome.observed, value=None, gain=None))
        return outcome


def _agreement(outcome: AgreementOutcome) -> AgreementOutcome:
    measures = [_hidden(measure) if 0 < measure.n < FEWEST_ITEMS else measure for measure in outcome.measures]
    return structs.replace(outcome, measures=measures)
