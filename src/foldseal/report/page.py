"""One HTML file that needs no network and no script."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jinja2

from foldseal.files import Json, shipped
from foldseal.format.job_id import FINAL, JobId
from foldseal.report import TEMPLATE, figures
from foldseal.report.lineage import lineage_graph
from foldseal.statistics import notation
from foldseal.training.selection import VALIDATION_LOSS

_NOT_DRAWN = ("learning_rate", "gradient_norm", "skipped_updates", "unsupported_updates")


@dataclass(frozen=True)
class Findings:
    kind: str
    summary: Json
    admission: Json
    proofs: Mapping[str, Json]
    """By view."""
    histories: Mapping[JobId, Json]
    estimates: Mapping[str, Json]
    charts: Sequence[Json]
    pictures: Sequence[Json] = ()
    """The kind's own, each with its `title`, `caption` and `image`."""
    notes: Sequence[Sequence[str]] = ()
    overrides: Sequence[Json] = ()
    warm_starts: Mapping[str, Json] = field(default_factory=dict)
    """By arm."""
    endpoint: str | None = None
    links: Sequence[str] = ()
    split: Json = field(default_factory=dict)
    stages: Json = field(default_factory=dict)
    gates: Sequence[Json] = ()
    privileges: Mapping[str, str] = field(default_factory=dict)
    """By arm, what it is given that a deployed model would lack."""
    private: bool = False
    """Whether the page is for a bundle that withholds the items."""


class Panel(NamedTuple):
    subtitle: str
    image: str
    header: Sequence[str] = ()
    rows: Mapping[str, Sequence[str]] = {}
    """The figures in the picture: for each label, their places in the summary."""


def render(findings: Findings) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["fold"] = lambda view: not view.endswith(FINAL)
    environment.filters["zip"] = zip
    summary = findings.summary
    curves = {
        arm: _learning_curves(
            [history for fit, history in findings.histories.items() if fit.arm == arm and history["epochs"]]
        )
        for arm in summary["arms"]
    }
    return environment.from_string(shipped(TEMPLATE).read_text(encoding="utf-8")).render(
        vars(findings),
        table=notation.results_table(summary),
        upright=notation.upright,
        printed=notation.printed(summary) | notation.printed_overrides(findings.overrides),
        subjects=[(group, name) for group in ("arms", "baselines") for name in summary[group]],
        interval_plots=_interval_plots,
        lineage=lineage_graph(findings.stages) if findings.stages else None,
        definition=notation.definition,
        learning_curves=curves,
        answers=list(_answers(summary)),
        spread=notation.SPREAD,
        footnotes=notation.footnotes,
        more_fits=notation.MORE_FITS if notation.wants_fits(summary) else None,
        panels=[list(_panels(findings, chart)) for chart in findings.charts],
    )


def _answers(summary: Json) -> Iterator[Panel]:
    """The single answers in one table, and then each curve with its picture."""
    tables: dict[str, dict[str, list[str]]] = {"": {}}
    subjects: dict[str, Json] = {}
    for place, subject, asked, _ in notation.answers(summary):
        _, group, name, question, *point = place.split("/")
        subjects[subject] = summary["answers"][group][name]
        tables.setdefault(question if point else "", {}).setdefault(asked, []).append(place)
    for question, rows in tables.items():
        if question:
            curves = {subject: found[question] for subject, found in subjects.items()}
            yield Panel(
                question,
                figures.answer_curves(curves, question, list(summary["arms"])),
                ["", *subjects],
                rows,
            )
        elif rows:
            yield Panel("", "", ["", *subjects], rows)


def _interval_plots(contrasts: Sequence[Json]) -> list[str]:
    """One for each scale."""
    scales: dict[tuple[str, ...], list[Json]] = {}
    for contrast in contrasts:
        scales.setdefault((contrast["metric"], contrast["statistic"], contrast["better"]), []).append(
            contrast
        )
    return list(map(figures.intervals, scales.values()))


def _learning_curves(histories: Sequence[Json]) -> list[str]:
    """The losses in one picture, and whatever else the learner reports in one for each `name` or `name/…`."""
    metrics = dict.fromkeys(name for history in histories for epoch in history["epochs"] for name in epoch)
    losses = [name for name in ("loss", VALIDATION_LOSS) if name in metrics]
    others: dict[str, list[str]] = {}
    for name in (name for name in metrics if name not in (*losses, *_NOT_DRAWN)):
        others.setdefault(name.partition("/")[0], []).append(name)
    return [figures.learning_curves(histories, names) for names in (losses, *others.values()) if names]


def _panels(findings: Findings, chart: Json) -> Iterator[Panel]:
    """Curves of everyone over a numeric grouping, or else each fit's points over a named one."""
    first = findings.estimates[chart["estimates"][0]]
    x, groups = first["by"][-1], findings.summary["groups"]
    arms = {name: series for name, series in groups["arms"].items() if series.get(first["name"])}
    if not arms:
        return
    x_label = chart["x_label"] or x
    baselines = {f"{name} (baseline)": series for name, series in groups["baselines"].items()}
    if chart["together"]:
        for subject, series in (arms | baselines).items():
            shown = {
                findings.estimates[name]["label"] or name: series.get(name) for name in chart["estimates"]
            }
            yield Panel(
                subject, figures.overlay({label: each for label, each in shown.items() if each}, x, x_label)
            )
        return
    if isinstance(next(iter(arms.values()))[first["name"]][0]["at"][x], str):
        for arm, series in arms.items():
            yield from _points(findings, chart["estimates"], arm, series, x, x_label)
        return
    for name in chart["estimates"]:
        lines = {label: series[name] for label, series in (arms | baselines).items() if series.get(name)}
        yield Panel(
            "", figures.curves(lines, x, x_label, findings.estimates[name]["label"] or name, list(arms))
        )


def _points(
    findings: Findings, names: Sequence[str], arm: str, series: Json, x: str, x_label: str
) -> Iterator[Panel]:
    labels = [findings.estimates[name]["label"] or name for name in names]
    for seed in dict.fromkeys(figure["at"].get("seed") for figure in series[names[0]]):
        shown: dict[str, list[Json]] = {label: [] for label in labels}
        rows: dict[str, list[str]] = {}
        for column, (label, name) in enumerate(zip(labels, names, strict=True)):
            for index, figure in enumerate(series[name]):
                if figure["at"].get("seed") == seed:
                    shown[label].append(figure)
                    rows.setdefault(figure["at"][x], [""] * len(names))[column] = (
                        f"groups/arms/{arm}/{name}/{index}"
                    )
        subtitle = arm if seed is None else f"{arm}, seed {seed}"
        yield Panel(subtitle, figures.points(shown, x, x_label), [x_label, *labels], rows)
