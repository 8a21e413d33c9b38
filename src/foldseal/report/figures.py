"""Drawings of figures with their intervals, and of learning curves."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.ticker import LogLocator, MaxNLocator
from msgspec import UNSET

from foldseal.format.summary import ContrastOutcome, Figure, Group, PooledAnswer
from foldseal.report.canvas import COLOURS, GREY, INK, canvas, finish, shortened

_WIDE = 1000
"""Curves that span a greater factor get a logarithmic scale."""

Series = Mapping[str, Sequence[Figure]]
"""By label, the figures of a grouped estimate."""


def learning_curves(
    fits: Sequence[tuple[Sequence[Mapping[str, float]], int]], metrics: Sequence[str]
) -> Drawing:
    """One line for each fit's epochs and each of `metrics`, with a dot at its selected epoch."""
    axes = canvas()
    drawn = []
    for colour, name in zip(cycle(COLOURS), metrics):
        for index, (history, selected) in enumerate(fits):
            values = [epoch.get(name, np.nan) for epoch in history]
            epochs = range(1, len(values) + 1)
            label = None if index or len(metrics) == 1 else name.rpartition("/")[2]
            axes.plot(epochs, values, color=colour, alpha=0.7, linewidth=1, label=label)
            axes.plot(selected, values[selected - 1], ".", color=colour)
            drawn += values
    if 0 < 20 * np.nanmin(drawn) < np.nanmax(drawn):
        axes.set_yscale("log")
        if np.nanmax(drawn) < 1e3 * np.nanmin(drawn):  # too few powers of ten to read the axis by
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(axes, "epoch", metrics[0].partition("/")[0])


def curves(series: Series, x: str, x_label: str, y_label: str, banded: Sequence[str]) -> Drawing:
    """A line over the numbers in `x` for each series. The `banded` ones show their intervals."""
    axes = canvas()
    for index, (label, figures) in enumerate(series.items()):
        places = _places(figures, x)
        colour = COLOURS[index % len(COLOURS)]
        value, low, high = _columns(figures)
        axes.plot(places, value, "-" if label in banded else "--", color=colour, label=label)
        if label in banded:
            axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
    every = np.array([figure.value for figures in series.values() for figure in figures], dtype=float)
    if 0 < _WIDE * np.nanmin(every, initial=np.inf) < np.nanmax(every, initial=0):
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=places.dtype.kind in "ib"))
    return finish(axes, x_label, y_label)


def overlay(series: Series, x: str, x_label: str) -> Drawing:
    """Figures with intervals as dots with bars, and those without as lines."""
    axes = canvas(height=2.2)
    for colour, (label, figures) in zip(cycle(COLOURS), series.items()):
        places = _places(figures, x)
        value, low, high = _columns(figures)
        axes.vlines(places, low, high, color=colour, linewidth=1.5)
        axes.plot(places, value, "-" if np.isnan(low).all() else "o", color=colour, markersize=3, label=label)
    return finish(axes, x_label, "")


def answer_curves(curves_of: Mapping[str, PooledAnswer], question: str, banded: Sequence[str]) -> Drawing:
    """Each subject's curve. The `banded` ones show their intervals or ranges, and rings at remarks."""
    axes = canvas(height=2.8)
    remarked: dict[str, list[tuple[float, float]]] = {}
    for colour, (label, curve) in zip(cycle(COLOURS), curves_of.items()):
        rows = [
            (own.at, own.value, *((own.lowest, own.highest) if own.low is UNSET else (own.low, own.high)))
            for own in curve.points
        ]
        at, value, low, high = np.array(rows, dtype=float).T
        if label not in banded:
            axes.plot(at, value, "--", color=INK, linewidth=1, label=label)
        elif not np.isnan(value).all():
            axes.plot(at, value, color=colour, label=label)
            axes.fill_between(at, low, high, color=colour, alpha=0.2, linewidth=0)
            for place, height, point in zip(at, value, curve.points, strict=True):
                for remark in point.remarks or ():
                    remarked.setdefault(remark, []).append((place, height))
    for marker, (remark, places) in zip(cycle("os^"), remarked.items()):
        axes.plot(*np.transpose(places), marker, color="#b00020", fillstyle="none", label=remark)
    return finish(axes, curve.along, question)


def points(series: Series, x: str, x_label: str) -> Drawing:
    """For each name in `x`, a dot from each series, side by side, with its interval."""
    names = sorted({str(group_of(figure)[x]) for figures in series.values() for figure in figures})
    axes = canvas()
    for index, (label, figures) in enumerate(series.items()):
        shift = 0.4 * ((index + 0.5) / len(series) - 0.5)
        places = [names.index(str(group_of(figure)[x])) + shift for figure in figures]
        value, low, high = _columns(figures)
        colour = COLOURS[index % len(COLOURS)]
        axes.vlines(places, low, high, color=colour, linewidth=1.2)
        axes.plot(places, value, "o", color=colour, markersize=3, label=label)
    every = -(-len(names) // 40)
    axes.set_xticks(range(0, len(names), every), names[::every], rotation=90)
    return finish(axes, x_label, "")


def intervals(contrasts: Sequence[ContrastOutcome]) -> Drawing:
    """One row for each contrast, all of which have one metric and statistic."""
    first = contrasts[0]
    colours = {"better": COLOURS[0], "worse": COLOURS[1]}
    axes = canvas(height=0.8 + 0.35 * len(contrasts))
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, (contrast, value, low, high) in enumerate(zip(contrasts, *_columns(contrasts), strict=True)):
        colour = colours.get(contrast.verdict, GREY)
        axes.plot([low, high], [row, row], color=colour, linewidth=2)
        axes.plot(value, row, "o", color=colour)
    _name_rows(axes, [f"{contrast.arm} against {contrast.against}" for contrast in contrasts])
    statistic = first.statistic.replace("_", " ")
    return finish(axes, f"{first.metric} {statistic} ({first.better} is better)", "")


def spread(pooled: Mapping[str, Figure], of_fits: Series, metric: str, fit: str) -> Drawing:
    """A row for each subject: its figure with the interval, over a tick for each fold or seed."""
    axes = canvas(height=0.9 + 0.35 * len(pooled))
    for row, (label, figure) in enumerate(pooled.items()):
        (value,), (low,), (high,) = _columns([figure])
        each = _columns(of_fits[label])[0]
        ticks, dot = (None, None) if row else (f"one {fit}", "all, with the interval")
        axes.plot(each, np.full(len(each), row + 0.2), "|", color=GREY, markersize=7, label=ticks)
        axes.plot([low, high], [row - 0.1] * 2, color=COLOURS[0], linewidth=2)
        axes.plot(value, row - 0.1, "o", color=COLOURS[0], label=dot)
    _name_rows(axes, list(pooled))
    return finish(axes, metric, "")


def forest(series: Series, by: str, metric: str, title: str) -> Drawing:
    """A row for each subgroup, with a dot and an interval from each series."""
    sizes = {str(group_of(figure)[by]): figure.n for figures in series.values() for figure in figures}
    rows = {name: row for row, name in enumerate(sizes)}
    axes = canvas(height=0.9 + len(rows) * (0.15 + 0.11 * len(series)))
    for index, (colour, (label, figures)) in enumerate(zip(cycle(COLOURS), series.items())):
        shift = 0.7 * ((index + 0.5) / len(series) - 0.5)
        places = [rows[str(group_of(figure)[by])] + shift for figure in figures]
        value, low, high = _columns(figures)
        axes.hlines(places, low, high, color=colour, linewidth=1.5)
        axes.plot(value, places, "o", color=colour, markersize=4, label=label)
    _name_rows(axes, [f"{shortened(name)} (n = {count:,})" for name, count in sizes.items()])
    return finish(axes, metric, title)


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)


def group_of(figure: Figure) -> Group:
    return figure.at or {}


def _places(figures: Sequence[Figure], x: str) -> np.ndarray:
    return np.array([group_of(figure)[x] for figure in figures])


def _columns(figures: Sequence[Figure]) -> np.ndarray:
    """(3, figures): the values, the low ends and the high ends, with NaN where there is none."""
    return (
        np.array([(figure.value, figure.low, figure.high) for figure in figures], dtype=float)
        .reshape(-1, 3)
        .T
    )
