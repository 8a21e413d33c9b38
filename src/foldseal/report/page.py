"""One HTML file that needs no network and no script."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import jinja2
from msgspec import structs

from foldseal.files import shipped
from foldseal.format.evaluations import Cohort
from foldseal.format.job_id import JobId
from foldseal.format.records import Admission, FitRecord, Proof
from foldseal.format.summary import ContrastOutcome, Figure, PooledAnswer, Summary
from foldseal.format.tuning import Tuned
from foldseal.report import TEMPLATE, choices, figures
from foldseal.report.lineage import lineage_graph
from foldseal.report.page_settings import ChartEntry, Page
from foldseal.statistics import notation
from foldseal.statistics.analysis import BASELINES
from foldseal.statistics.estimates import Estimate
from foldseal.training.selection import VALIDATION_LOSS

_NOT_DRAWN = ("learning_rate", "gradient_norm", "skipped_updates", "unsupported_updates")


class Drawn(NamedTuple):
    """One of the kind's own pictures."""

    title: str
    caption: str
    image: str
    """As `foldseal.report.figures.encoded` gives it."""


@dataclass(frozen=True)
class Findings:
    """All that a page shows."""

    page: Page
    summary: Summary
    estimates: Sequence[Estimate]
    admission: Admission
    proofs: Mapping[str, Proof]
    """By the name to show for each view."""
    histories: Mapping[JobId, FitRecord]
    tuned: Mapping[JobId, Tuned] = field(default_factory=dict)
    pictures: Sequence[Drawn] = ()
    private: bool = False
    """Whether the page is for a bundle that withholds the items."""
    withheld_fits: Mapping[str, str] = field(default_factory=dict)
    """By folder, why such a bundle lacks a fit."""

    def for_a_private_bundle(self, summary: Summary, withheld_fits: Mapping[str, str]) -> "Findings":
        """With that bundle's `summary`, and without what could give an item away."""
        return replace(
            self,
            summary=summary,
            admission=structs.replace(self.admission, notes=[]),
            histories={
                fit: structs.replace(history.public(), epochs=[])
                if fit.folder in withheld_fits
                else history.public()
                for fit, history in self.histories.items()
            },
            pictures=(),
            private=True,
            withheld_fits=withheld_fits,
        )


class Panel(NamedTuple):
    subtitle: str
    image: str
    header: Sequence[str] = ()
    rows: Mapping[str, Sequence[str]] = {}
    """The figures in the picture: for each label, their places in the summary."""


def render(findings: Findings) -> str:
    """The page's HTML. The same findings give the same text."""
    summary, page = findings.summary, findings.page
    estimates = {estimate.name: estimate for estimate in findings.estimates}
    curves = {
        arm: _learning_curves(
            [history for fit, history in findings.histories.items() if fit.arm == arm and history.epochs]
        )
        for arm in summary.arms
    }
    reasons = Counter(findings.withheld_fits.get(fit.folder) for fit in findings.histories)

    def estimates_of(cohort: Cohort) -> list[Estimate]:
        return [estimate for estimate in findings.estimates if page.cohorts.get(estimate.table) is cohort]

    return _template().render(
        vars(findings),
        notation=notation,
        estimates=estimates,
        in_training=estimates_of(Cohort.TRAINING),
        on_validation=estimates_of(Cohort.VALIDATION),
        printed=notation.printed(summary, page.overrides),
        interval_plots=_interval_plots,
        lineage=lineage_graph(page.stages) if page.stages else None,
        learning_curves=curves,
        choices=choices.tables(page.tuning, findings.tuned) if page.tuning else {},
        best_arm=choices.best_of_many(summary, estimates.get(page.endpoint or "")),
        answers=list(_answers(summary)),
        charts=[(chart, list(_panels(summary, estimates, chart))) for chart in page.charts],
        withheld=sorted((reason, count) for reason, count in reasons.items() if reason),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(shipped(TEMPLATE).read_text(encoding="utf-8"))


def _answers(summary: Summary) -> Iterator[Panel]:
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
        yield Panel("", "", header, singles)
    for question, rows in points.items():
        yield Panel(
            question, figures.answer_curves(curves[question], question, list(summary.arms)), header, rows
        )


def _interval_plots(contrasts: Sequence[ContrastOutcome]) -> list[str]:
    """One for each scale."""
    scales: dict[tuple[str, ...], list[ContrastOutcome]] = {}
    for contrast in contrasts:
        scales.setdefault((contrast.metric, contrast.statistic, contrast.better), []).append(contrast)
    return list(map(figures.intervals, scales.values()))


def _learning_curves(histories: Sequence[FitRecord]) -> list[str]:
    """The losses in one picture, and whatever else the learner reports in one for each `name` or `name/…`."""
    metrics = dict.fromkeys(name for history in histories for epoch in history.epochs for name in epoch)
    losses = [name for name in ("loss", VALIDATION_LOSS) if name in metrics]
    others: dict[str, list[str]] = {}
    for name in (name for name in metrics if name not in (*losses, *_NOT_DRAWN)):
        others.setdefault(name.partition("/")[0], []).append(name)
    fits = [(history.epochs, history.selected_epoch) for history in histories]
    return [figures.learning_curves(fits, names) for names in (losses, *others.values()) if names]


def _panels(summary: Summary, estimates: Mapping[str, Estimate], chart: ChartEntry) -> Iterator[Panel]:
    """Curves of everyone over a numeric grouping, or else each fit's points over a named one."""
    first = estimates[chart.estimates[0]]
    arms = {name: series for name, series in summary.groups.arms.items() if series.get(first.name)}
    if not arms:
        return
    x = first.by[-1]
    x_label = chart.x_label or x
    labels = {name: estimates[name].label or name for name in chart.estimates}
    subjects = arms | {
        notation.subject_label(BASELINES, name): series for name, series in summary.groups.baselines.items()
    }
    if chart.together:
        for subject, series in subjects.items():
            shown = {label: series[name] for name, label in labels.items() if series.get(name)}
            yield Panel(subject, figures.overlay(shown, x, x_label))
    elif isinstance(figures.group_of(next(iter(arms.values()))[first.name][0])[x], str):
        for arm, series in arms.items():
            yield from _points(labels, arm, series, x, x_label)
    else:
        for name, label in labels.items():
            lines = {subject: series[name] for subject, series in subjects.items() if series.get(name)}
            yield Panel("", figures.curves(lines, x, x_label, label, list(arms)))


def _points(
    labels: Mapping[str, str], arm: str, series: figures.Series, x: str, x_label: str
) -> Iterator[Panel]:
    """One for each seed. `labels` has the chart's estimates."""
    for seed in dict.fromkeys(figures.group_of(figure).get("seed") for figure in series[next(iter(labels))]):
        shown: dict[str, list[Figure]] = {label: [] for label in labels.values()}
        rows: dict[str, list[str]] = {}
        for column, (name, label) in enumerate(labels.items()):
            for index, figure in enumerate(series[name]):
                if (at := figures.group_of(figure)).get("seed") == seed:
                    shown[label].append(figure)
                    rows.setdefault(str(at[x]), [""] * len(labels))[column] = notation.group_place(
                        arm, name, index
                    )
        subtitle = arm if seed is None else f"{arm}, seed {seed}"
        yield Panel(subtitle, figures.points(shown, x, x_label), [x_label, *labels.values()], rows)
