"""Drawings whose bytes depend on their numbers alone."""

import base64
import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import matplotlib.style
import msgspec
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

Plot = partial[Drawing]
"""A drawing that is yet to be made. Call it, and save the result, while `styled`."""

WIDE, HALF = 7.5, 3.6
"""Inches. Two half drawings stand side by side, and one fills a column of a paper."""

INK, GREY = "#333333", "#888888"

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
"""After Okabe and Ito: distinct under the common colour blindnesses."""

_STYLE = {
    "svg.hashsalt": "foldseal",
    "pdf.fonttype": 42,  # many publishers refuse Type 3 fonts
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

_LONGEST_LABEL = 24

_IMAGES: dict[tuple[Callable[..., Drawing], bytes], str] = {}


def styled() -> AbstractContextManager[None]:
    """The page's style, in place of any matplotlibrc, which must change no byte."""
    return matplotlib.style.context(["default", _STYLE])


def canvas(height: float = 3.2, width: float = WIDE) -> Axes:
    return Drawing((width, height)).add_subplot()


def finish(axes: Axes, x_label: str, y_label: str) -> Drawing:
    """The legend stands beside a wide drawing, and above a half one."""
    axes.set(xlabel=x_label, ylabel=y_label)
    drawing = axes.get_figure(root=True)
    assert drawing is not None
    if labels := axes.get_legend_handles_labels()[1]:
        if drawing.get_figwidth() < WIDE:
            columns = max(min(42 // (max(map(len, labels)) + 6), 3), 1)
            drawing.legend(loc="outside upper center", ncols=columns, columnspacing=1, handlelength=1.5)
            drawing.set_figheight(drawing.get_figheight() + 0.2 * -(-len(labels) // columns))
        else:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return drawing


def shortened(name: str) -> str:
    """A user's label, short enough to leave room for the drawing."""
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"


def image(plot: Plot) -> str:
    """As `encoded` gives it. A private bundle has a page of its own, with mostly the same drawings."""
    if (shown := (plot.func, msgspec.msgpack.encode([plot.args, plot.keywords]))) not in _IMAGES:
        with styled():
            _IMAGES[shown] = encoded(plot())
    return _IMAGES[shown]


def encoded(drawing: Drawing) -> str:
    """As a data URI: inside an <img>, nothing in an SVG can run."""
    drawing.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
