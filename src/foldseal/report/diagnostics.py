"""The usual diagnostics of a classifier and of a regression, drawn from a summary's bins."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from numpy.typing import NDArray

from foldseal.format.summary import Bin
from foldseal.report.canvas import COLOURS, GREY, HALF, canvas, finish, shortened

ByLabel = Mapping[str, Sequence[Bin]]
"""The bins of each line."""

Floats = NDArray[np.float64]

_HEIGHT = 3.2
_RECALLS = (np.arange(200) + 0.5) / 200


def by_class(bins: Sequence[Bin]) -> dict[str, list[Bin]]:
    classes: dict[str, list[Bin]] = {}
    for own in bins:
        classes.setdefault(str(own.of), []).append(own)
    return classes


def roc_curve(bins: Sequence[Bin]) -> tuple[Floats, Floats]:
    """The false and the true positive rates. Of several classes, it is their mean curve."""
    curves = list(map(_roc_of_class, by_class(bins).values()))
    if len(curves) == 1:
        return curves[0]
    rates = np.unique(np.concatenate([false for false, _ in curves]))
    return np.append(0, rates), np.append(0, np.mean([np.interp(rates, *own) for own in curves], axis=0))


def precision_curve(bins: Sequence[Bin], total: float) -> tuple[Floats, Floats]:
    """The recall and the precision, as `roc_curve` gives its rates. `total` is the weight of all items."""
    precisions = []
    for own in by_class(bins).values():
        false_rates, recalls = _roc_of_class(own)
        members = _weights(own).sum()
        false = np.interp(_RECALLS, recalls, false_rates) * max(total - members, 0)
        precisions.append(_RECALLS * members / (_RECALLS * members + false))
    return _RECALLS, np.mean(precisions, axis=0)


def _roc_of_class(bins: Sequence[Bin]) -> tuple[Floats, Floats]:
    """From corner to corner, through the middle of each bin. If a bin's mean rate is 0, so is each item's."""
    rates, shares = _means(bins, "false_positive_rate"), _weights(bins) / _weights(bins).sum()
    found = np.cumsum(shares) - np.where(rates > 0, shares / 2, 0)
    return np.concatenate([[0], rates, [1]]), np.concatenate([[0], found, [1]])


def roc(lines: ByLabel) -> Drawing:
    axes = _unit_square()
    _diagonal(axes, 0, 1)
    for colour, (label, bins) in zip(cycle(COLOURS), lines.items()):
        axes.plot(*roc_curve(bins), color=colour, linewidth=1.3, label=shortened(label))
    return finish(axes, "false positive rate", "true positive rate")


def precision_recall(lines: ByLabel, total: float) -> Drawing:
    axes = _unit_square()
    for colour, (label, bins) in zip(cycle(COLOURS), lines.items()):
        axes.plot(*precision_curve(bins, total), color=colour, linewidth=1.3, label=shortened(label))
    chances = {
        round(float(np.mean([_weights(own).sum() for own in by_class(bins).values()]) / total), 3)
        for bins in lines.values()
    }
    if len(chances) == 1:
        axes.axhline(*chances, color=GREY, linestyle="--", linewidth=0.8, zorder=1)
    return finish(axes, "recall", "precision")


def calibration(lines: ByLabel, of: str | None) -> Drawing:
    """`of` is the class whose probability it is, or None for the predicted one."""
    axes = _unit_square()
    _diagonal(axes, 0, 1)
    _observed_by_predicted(axes, lines)
    if of is None:
        return finish(axes, "probability given to the predicted class", "share that was right")
    return finish(axes, f'predicted probability of "{shortened(of)}"', "observed share")


def confusion(bins: Sequence[Bin]) -> Drawing:
    """A row for each true class, shaded by the shares of that row."""
    true = [str(own.of) for own in bins]
    predicted = sorted({*true, *(name for own in bins for name in own.sums)})
    counts = np.array([[own.sums.get(name, 0) for name in predicted] for own in bins])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes = canvas(min(1 + 0.45 * len(true), _HEIGHT), HALF)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        size = min(9, 50 / len(predicted))
        axes.text(column + 0.5, row + 0.5, f"{count:,.0f}", ha="center", va="center", color=colour, size=size)
    axes.set_xticks(np.arange(len(predicted)) + 0.5, map(shortened, predicted))
    if len(predicted) * max(map(len, predicted)) > 36:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_yticks(np.arange(len(true)) + 0.5, map(shortened, true))
    axes.invert_yaxis()
    axes.grid(visible=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return finish(axes, "predicted class", "true class")


def agreement(lines: ByLabel) -> Drawing:
    """Predicted against observed."""
    axes = canvas(_HEIGHT, HALF)
    every = [_means(bins, name) for bins in lines.values() for name in ("predicted", "observed")]
    _diagonal(axes, min(map(np.min, every)), max(map(np.max, every)))
    _observed_by_predicted(axes, lines)
    return finish(axes, "predicted", "observed")


def residuals(lines: ByLabel) -> Drawing:
    """Each bin's mean residual, in a band of one standard deviation."""
    axes = canvas(_HEIGHT, HALF)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
    for colour, (label, bins) in zip(cycle(COLOURS), lines.items()):
        predicted = _means(bins, "predicted")
        mean = _means(bins, "observed") - predicted
        deviation = np.sqrt(np.maximum(_means(bins, "squared_error") - mean**2, 0))
        axes.fill_between(
            predicted, mean - deviation, mean + deviation, color=colour, alpha=0.12, linewidth=0
        )
        axes.plot(predicted, mean, "o-", color=colour, markersize=3, linewidth=1, label=shortened(label))
    return finish(axes, "predicted", "observed − predicted")


def _observed_by_predicted(axes: Axes, lines: ByLabel) -> None:
    for colour, (label, bins) in zip(cycle(COLOURS), lines.items()):
        means = (_means(bins, name) for name in ("predicted", "observed"))
        axes.plot(*means, "o-", color=colour, markersize=3, linewidth=1, label=shortened(label))


def _unit_square() -> Axes:
    axes = canvas(_HEIGHT, HALF)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def _diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], "--", color=GREY, linewidth=0.8)


def _weights(bins: Sequence[Bin]) -> Floats:
    return np.array([own.weight for own in bins])


def _means(bins: Sequence[Bin], name: str) -> Floats:
    return np.array([own.sums[name] / own.weight for own in bins])
