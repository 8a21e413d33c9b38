"""The drawings of a study, each with the figures in it. The page and the export both show these."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from foldseal.format.subgroups import subgroup_column
from foldseal.format.summary import Figure, Outcomes, PooledAnswer, Summary
from foldseal.report import figures
from foldseal.report.canvas import Plot
from foldseal.report.findings import Findings
from foldseal.report.page_settings import ChartEntry
from foldseal.statistics import notation
from foldseal.statistics.analysis import BASELINES
from foldseal.training.selection import VALIDATION_LOSS

_NOT_DRAWN = ("learning_rate", "gradient_norm", "skipped_updates", "unsupported_updates")


class Panel(NamedTuple):
    subtitle: str
    plot: Plot | None
    header: Sequence[str] = ()
    rows: Mapping[str, Sequence[str]] = {}
    """The figures in the drawing: for each label, their places in the summary."""
    caption: str = ""


def contrasts(outcomes: Outcomes) -> Iterator[Panel]:
    """One for each scale."""
    scales = {(own.metric, own.statistic, own.better): None for own in outcomes.contrasts or ()}
    for scale in scales:
        alike = [own for own in outcomes.contrasts or () if (own.metric, own.statistic, own.better) == scale]
        yield Panel(scale[0], partial(figures.intervals, alike))


def of_each_fit(findings: Findings) -> dict[str, str]:
    """The names of the estimates that give the endpoint of each `fold` and of each `seed`."""
    return {"fold": f"{findings.page.endpoint}_by_fold", "seed": f"{findings.page.endpoint}_by_fit"}


def spread(findings: Findings) -> Iterator[Panel]:
    """The endpoint of each fold or, where there is one, of each seed."""
    summary, endpoint = findings.summary, findings.page.endpoint
    for fit, name in of_each_fit(findings).items():
        of_fits = _series(summary, name)
        if max(map(len, of_fits.values()), default=0) > 1:
            pooled = {
                label: own[str(endpoint)]
                for group, subject, own in summary.headlines
                if (label := notation.subject_label(group, subject)) in of_fits
            }
            plot = partial(figures.spread, pooled, of_fits, str(endpoint), fit)
            yield Panel(fit, plot, ["", *of_fits], _places(summary, name))
            return


def subgroups(findings: Findings, label: str) -> Iterator[Panel]:
    """One for each metric that has any figure, from the endpoint on. Only the first is drawn."""
    summary, by = findings.summary, subgroup_column(label)
    estimates = [estimate for estimate in findings.estimates if estimate.by == (by,)]
    is_first = True
    for estimate in sorted(estimates, key=lambda estimate: estimate.label != findings.page.endpoint):
        series = _series(summary, estimate.name)
        if any(figure.value is not None for own in series.values() for figure in own):
            plot = partial(figures.forest, series, by, estimate.label, label) if is_first else None
            yield Panel(estimate.label, plot, [label, *series], _places(summary, estimate.name))
            is_first = False


def _series(summary: Summary, name: str) -> dict[str, list[Figure]]:
    return {
        notation.subject_label(group, subject): own[name]
        for group, subject, own in summary.groups
        if own.get(name)
    }


def _places(summary: Summary, name: str) -> dict[str, list[str]]:
    """A row for each group of that estimate, with a column for each subject that has it."""
    subjects = [(group, subject, own[name]) for group, subject, own in summary.groups if own.get(name)]
    rows: dict[str, list[str]] = {}
    for column, (group, subject, series) in enumerate(subjects):
        for index, figure in enumerate(series):
            row = rows.setdefault(notation.group_label(figures.group_of(figure)), [""] * len(subjects))
            row[column] = notation.group_place(subject, name, index, group)
    return rows


def answers(summary: Summary) -> Iterator[Panel]:
    """The single answers in one table, and then each curve with its picture."""
    every = list(notation.answers(summary))
    header = ["", *dict.fromkeys(answered.subject for answered in every)]
    singles: dict[str, list[str]] = {}
    points: dict[str, dict[str, list[str]]] = {}
    curves: dict[str, dict[str, PooledAnswer]] = {}
    for answered in every:
        rows = points.setdefault(answered.question, {}) if answered.curve else singles
        rows.setdefault(answered.asked, []).append(answered.place)
        if answered.curve:
            curves.setdefault(answered.question, {})[answered.subject] = answered.curve
    if singles:
        yield Panel("", None, header, singles)
    for question, rows in points.items():
        yield Panel(
            question,
            partial(figures.answer_curves, curves[question], question, list(summary.arms)),
            header,
            rows,
        )


def learning_curves(findings: Findings, arm: str) -> list[Panel]:
    """The losses in one picture, and whatever else the learner reports in one for each `name` or `name/…`."""
    histories = [history for fit, history in findings.histories.items() if fit.arm == arm and history.epochs]
    metrics = dict.fromkeys(name for history in histories for epoch in history.epochs for name in epoch)
    losses = [name for name in ("loss", VALIDATION_LOSS) if name in metrics]
    others: dict[str, list[str]] = {}
    for name in (name for name in metrics if name not in (*losses, *_NOT_DRAWN)):
        others.setdefault(name.partition("/")[0], []).append(name)
    fits = [(history.epochs, history.selected_epoch) for history in histories]
    return [
        Panel(names[0].partition("/")[0], partial(figures.learning_curves, fits, names))
        for names in (losses, *others.values())
        if names
    ]


def charted(findings: Findings, chart: ChartEntry, *, on_reserve: bool = False) -> Iterator[Panel]:
    """Curves of everyone over a numeric grouping, or else each fit's points over a named one."""
    summary, estimates = findings.summary, {estimate.name: estimate for estimate in findings.estimates}
    first = estimates[chart.estimates[0]]
    groups = (summary.confirmation and summary.confirmation.groups) if on_reserve else summary.groups
    if not groups or not (arms := {name: own for name, own in groups.arms.items() if own.get(first.name)}):
        return
    x = first.by[-1]
    x_label = chart.x_label or x
    labels = {name: estimates[name].label or name for name in chart.estimates}
    subjects = arms | {
        notation.subject_label(BASELINES, name): series for name, series in groups.baselines.items()
    }
    if chart.together:
        for subject, series in subjects.items():
            if shown := {label: series[name] for name, label in labels.items() if series.get(name)}:
                yield Panel(subject, partial(figures.overlay, shown, x, x_label))
    elif isinstance(figures.group_of(next(iter(arms.values()))[first.name][0])[x], str):
        for arm, series in arms.items():
            yield from _points(labels, arm, series, x, x_label, "confirmation/" if on_reserve else "")
    else:
        for name, label in labels.items():
            lines = {subject: series[name] for subject, series in subjects.items() if series.get(name)}
            yield Panel("", partial(figures.curves, lines, x, x_label, label, list(arms)))


def _points(
    labels: Mapping[str, str], arm: str, series: figures.Series, x: str, x_label: str, prefix: str
) -> Iterator[Panel]:
    """One for each seed. `labels` has the chart's estimates, and `prefix` starts their places."""
    for seed in dict.fromkeys(figures.group_of(figure).get("seed") for figure in series[next(iter(labels))]):
        shown: dict[str, list[Figure]] = {label: [] for label in labels.values()}
        rows: dict[str, list[str]] = {}
        for column, (name, label) in enumerate(labels.items()):
            for index, figure in enumerate(series[name]):
                if (at := figures.group_of(figure)).get("seed") == seed:
                    shown[label].append(figure)
                    rows.setdefault(str(at[x]), [""] * len(labels))[column] = prefix + notation.group_place(
                        arm, name, index
                    )
        subtitle = arm if seed is None else f"{arm}, seed {seed}"
        yield Panel(subtitle, partial(figures.points, shown, x, x_label), [x_label, *labels.values()], rows)
