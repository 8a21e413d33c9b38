"""The page's pictures, as SVG whose bytes depend on the numbers alone."""

import base64
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from itertools import cycle
from typing import ParamSpec

import matplotlib.style
import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.ticker import LogLocator, MaxNLocator

from foldseal.format.summary import ContrastOutcome, Figure, Group, PooledAnswer

Drawn = ParamSpec("Drawn")

Series = Mapping[str, Sequence[Figure]]
"""By label, the figures of a grouped estimate."""

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
"""After Okabe and Ito: distinct under the common colour blindnesses."""

_STYLE = {
    "svg.hashsalt": "foldseal",
    "text.parse_math": False,  # a user's label with dollar signs stays text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def drawn_once(draw: Callable[Drawn, str]) -> Callable[Drawn, str]:
    """A private bundle has a page of its own, with mostly the same pictures."""
    images: dict[bytes, str] = {}

    @wraps(draw)
    def remembering(*arguments: Drawn.args, **named: Drawn.kwargs) -> str:
        if (shown := msgspec.msgpack.encode([arguments, named])) not in images:
            images[shown] = draw(*arguments, **named)
        return images[shown]

    return remembering


@drawn_once
def learning_curves(fits: Sequence[tuple[Sequence[Mapping[str, float]], int]], metrics: Sequence[str]) -> str:
    """One line for each fit's epochs and each of `metrics`, with a dot at its selected epoch."""
    with canvas() as axes:
        drawn = []
        for colour, name in zip(cycle(_COLOURS), metrics):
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
        return _finish(axes, "epoch", metrics[0].partition("/")[0])


@drawn_once
def curves(series: Series, x: str, x_label: str, y_label: str, banded: Sequence[str]) -> str:
    """A line over the numbers in `x` for each series. The `banded` ones show their intervals."""
    with canvas() as axes:
        for index, (label, figures) in enumerate(series.items()):
            places = _places(figures, x)
            colour = _COLOURS[index % len(_COLOURS)]
            value, low, high = _columns(figures)
            axes.plot(places, value, "-" if label in banded else "--", color=colour, label=label)
            if label in banded:
                axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=places.dtype.kind in "ib"))
        return _finish(axes, x_label, y_label)


@drawn_once
def overlay(series: Series, x: str, x_label: str) -> str:
    """Figures with intervals as dots with bars, and those without as lines."""
    with canvas(height=2.2) as axes:
        for colour, (label, figures) in zip(cycle(_COLOURS), series.items()):
            places = _places(figures, x)
            value, low, high = _columns(figures)
            axes.vlines(places, low, high, color=colour, linewidth=1.5)
            axes.plot(
                places, value, "-" if np.isnan(low).all() else "o", color=colour, markersize=3, label=label
            )
        return _finish(axes, x_label, "")


@drawn_once
def answer_curves(curves_of: Mapping[str, PooledAnswer], question: str, banded: Sequence[str]) -> str:
    """Each subject's curve. The `banded` ones show their range across folds, and rings where they remark."""
    with canvas(height=2.8) as axes:
        remarked: dict[str, list[tuple[float, float]]] = {}
        for colour, (label, curve) in zip(cycle(_COLOURS), curves_of.items()):
            rows = [(point.at, point.value, point.lowest, point.highest) for point in curve.points]
            at, value, low, high = np.array(rows, dtype=float).T
            if label not in banded:
                axes.plot(at, value, "--", color="#333333", linewidth=1, label=label)
            elif not np.isnan(value).all():
                axes.plot(at, value, color=colour, label=label)
                axes.fill_between(at, low, high, color=colour, alpha=0.2, linewidth=0)
                for place, height, point in zip(at, value, curve.points, strict=True):
                    for remark in point.remarks or ():
                        remarked.setdefault(remark, []).append((place, height))
        for marker, (remark, places) in zip(cycle("os^"), remarked.items()):
            axes.plot(*np.transpose(places), marker, color="#b00020", fillstyle="none", label=remark)
        return _finish(axes, curve.along, question)


@drawn_once
def points(series: Series, x: str, x_label: str) -> str:
    """For each name in `x`, a dot from each series, side by side, with its interval."""
    names = sorted({str(group_of(figure)[x]) for figures in series.values() for figure in figures})
    with canvas() as axes:
        for index, (label, figures) in enumerate(series.items()):
            shift = 0.4 * ((index + 0.5) / len(series) - 0.5)
            places = [names.index(str(group_of(figure)[x])) + shift for figure in figures]
            value, low, high = _columns(figures)
            colour = _COLOURS[index % len(_COLOURS)]
            axes.vlines(places, low, high, color=colour, linewidth=1.2)
            axes.plot(places, value, "o", color=colour, markersize=3, label=label)
        every = -(-len(names) // 40)
        axes.set_xticks(range(0, len(names), every), names[::every], rotation=90)
        return _finish(axes, x_label, "")


@drawn_once
def intervals(contrasts: Sequence[ContrastOutcome]) -> str:
    """One row for each contrast, all of which have one metric and statistic."""
    first = contrasts[0]
    colours = {"better": _COLOURS[0], "worse": _COLOURS[1]}
    with canvas(height=0.8 + 0.35 * len(contrasts)) as axes:
        axes.axvline(0, color="#333333", linewidth=0.8)
        for row, (contrast, value, low, high) in enumerate(zip(contrasts, *_columns(contrasts), strict=True)):
            colour = colours.get(contrast.verdict, "#777777")
            axes.plot([low, high], [row, row], color=colour, linewidth=2)
            axes.plot(value, row, "o", color=colour)
        axes.set_yticks(
            range(len(contrasts)), [f"{contrast.arm} against {contrast.against}" for contrast in contrasts]
        )
        axes.set_ylim(len(contrasts) - 0.5, -0.5)
        axes.grid(axis="y", visible=False)
        statistic = first.statistic.replace("_", " ")
        return _finish(axes, f"{first.metric} {statistic} ({first.better} is better)", "")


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


def styled() -> AbstractContextManager[None]:
    """The page's style, in place of any matplotlibrc, which must change no byte."""
    return matplotlib.style.context(["default", _STYLE])


@contextmanager
def canvas(height: float = 3.2) -> Iterator[Axes]:
    with styled():
        yield Drawing((7.5, height)).add_subplot()


def _finish(axes: Axes, x_label: str, y_label: str) -> str:
    axes.set(xlabel=x_label, ylabel=y_label)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return encoded(axes)


def encoded(drawn: Axes | Drawing) -> str:
    """As a data URI: inside an <img>, nothing in an SVG can run."""
    svg = io.BytesIO()
    figure = drawn.get_figure(root=True)
    assert figure is not None
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
