"""A summary's figures as rows of plain values, for a CSV file or a data frame."""

from collections.abc import Iterator

from msgspec import UNSET

from foldseal.format.subgroups import subgroup_of
from foldseal.format.summary import Figure, Outcomes, Summary
from foldseal.report.findings import Findings
from foldseal.statistics import notation
from foldseal.statistics.analysis import BASELINES

Record = dict[str, str | int | float | bool | None]

FIGURE = ("value", "low", "high", "n", "units", "unscored")
RESULT = ("arm", "metric", *FIGURE, "baseline")
CONTRAST = ("arm", "against", "metric", "statistic", "value", "low", "high", "level", "verdict", "scope", "n")
SUBGROUP = ("column", "subgroup", *RESULT)


def results(outcomes: Outcomes) -> Iterator[Record]:
    for group, name, figures in outcomes.headlines:
        for metric, figure in figures.items():
            yield _of_figure(group, name, metric, figure)


def contrasts(outcomes: Outcomes) -> Iterator[Record]:
    for outcome in outcomes.contrasts or ():
        yield {field: getattr(outcome, field) for field in CONTRAST}


def subgroups(findings: Findings) -> Iterator[Record]:
    for estimate in findings.estimates:
        if label := subgroup_of("".join(estimate.by)):
            for place, record in _grouped(findings.summary, estimate.name):
                yield {"column": label, "subgroup": place, **record, "metric": estimate.label}


def grouped(summary: Summary, name: str, metric: str) -> Iterator[Record]:
    """Of the grouped estimate with that `name`."""
    for place, record in _grouped(summary, name):
        yield {"group": place, **record, "metric": metric}


ANSWER = ("at", "value", "low", "high", "withheld", "lowest", "highest", "final")


def answers(summary: Summary) -> Iterator[Record]:
    for answered in notation.answers(summary):
        fields = {field: getattr(answered.answer, field) for field in ANSWER}
        known = {field: None if value is UNSET else value for field, value in fields.items()}
        remarks = "; ".join(answered.answer.remarks or ())
        yield {"arm": answered.subject, "question": answered.question, **known, "remarks": remarks}


def _grouped(summary: Summary, name: str) -> Iterator[tuple[str, Record]]:
    for group, subject, series in summary.groups:
        for figure in series.get(name, ()):
            yield notation.group_label(figure.at or {}), _of_figure(group, subject, name, figure)


def _of_figure(group: str, name: str, metric: str, figure: Figure) -> Record:
    numbers = {field: getattr(figure, field) for field in FIGURE}
    return {"arm": name, "metric": metric, **numbers, "baseline": group == BASELINES}
