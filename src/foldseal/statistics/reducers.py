"""The registry of reducers. Sealed bundles name them, so it only grows, and no entry changes its arithmetic.

Planning a study reads it, and needs no NumPy. So a `Formula` that wants NumPy imports it when it is called.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from foldseal.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]


class Formula(NamedTuple):
    """A figure that is a function of sums over the items. This is all that a new reducer needs.

    Its interval, its contrasts and the totals of a private bundle follow from it.
    """

    terms: Callable[..., list[Floats | float]]
    """From the column and each given one, all (rows,), to what each row adds to each sum."""
    finish: Callable[[Floats], Floats]
    """From (..., sums) to the figures, (...)."""
    span: tuple[float, float] = (-math.inf, math.inf)
    """What the figure can be."""


class Named(NamedTuple):
    """Functions of a module in this package, for a figure that needs its rows' units, folds or seeds."""

    module: str
    statistic: str
    """From the scored rows to their `Sums` or their `Median`."""
    finish: str | None = None
    """As in a `Formula`. By default, the first sum over the second."""


@dataclass(frozen=True)
class Reducer:
    """How scored rows become a figure."""

    name: str
    """`FIGURE/VERSION`"""
    description: str
    code: Formula | Named
    given: int = 0
    """How many further columns it takes."""
    sums: int = 2
    """How many it is a function of. A median has none."""
    by_class: bool = False
    """Whether it has that many for each class."""
    interval: Literal["percentile", "items and fits"] = "items and fits"
    of_one_seed: bool = False
    """Whether its estimates must be grouped by seed."""
    ranks: bool = False
    """Whether it ranks the given classes within each fold. The items of a fold with just one are unscored."""
    of_whole_folds: bool = False
    """Whether its column holds pseudo-values, which say nothing of a subset of a fold."""
    weighs: bool = True
    """Whether it can take sample weights."""
    undefined: str = "these items do not define it"
    """Why a figure is withheld that is not finite."""

    def takes(self, count: int) -> bool:
        """Whether its figure can be made of so many sums."""
        return count > 0 and (count % self.sums == 0 if self.by_class else count == self.sums)


def quotient(sums: Floats) -> Floats:
    return sums[..., 0] / sums[..., 1]


def _not_negative(values: Floats) -> list[Floats | float]:
    if (values < 0).any():
        raise InputError("A root-mean needs a column without negative values.")
    return [values, 1.0]


def _root_of_quotient(sums: Floats) -> Floats:
    import numpy as np

    return np.sqrt(quotient(sums))


def _errors_and_moments(squared_errors: Floats, target: Floats) -> list[Floats | float]:
    centred = target - target.mean()
    return [squared_errors, 1.0, centred, centred**2]


def _share_explained(sums: Floats) -> Floats:
    """R² = 1 − Σ squared error / Σ (y − ȳ)²"""
    import numpy as np

    error, count, first, second = np.moveaxis(sums, -1, 0)
    spread = second - first**2 / count
    return np.asarray(1 - error / np.where(spread > 1e-12 * second, spread, np.nan))


MOST_POOR = 0.1
"""The share of the rows that may have poor overlap."""

_NO_OVERLAP = (
    f"over {MOST_POOR:.0%} of the rows have poor overlap, so the data cannot compare the treatments for all "
    "of them. Keep to the rows that could have had either"
)


def _mean_if_overlapping(sums: Floats) -> Floats:
    """The sums start with those of the values, the rows, and the rows of poor overlap."""
    import numpy as np

    return np.where(sums[..., 2] <= MOST_POOR * sums[..., 1], quotient(sums), np.nan)


def _robustness_value(sums: Floats) -> Floats:
    """The r at which the bound on an effect's bias, √(E residual² · E weight²) · r/√(1 − r), is the effect.

    Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, Long Story Short, 2022.
    """
    import numpy as np

    ratio = (_mean_if_overlapping(sums) * sums[..., 1]) ** 2 / (sums[..., 3] * sums[..., 4])
    return np.asarray((np.sqrt(ratio**2 + 4 * ratio) - ratio) / 2)


LEAST_EFFECTIVE = 20
"""Episodes. With fewer, the few that carry the weight show too little of how an estimate could vary."""

MOST_UNSUPPORTED = 0.05

_TOO_THIN = (
    f"the log's support is too thin, with under {LEAST_EFFECTIVE} effective episodes or over "
    f"{MOST_UNSUPPORTED:.0%} of the choices unsupported"
)

_CURRENT = (
    Reducer("mean/2", "the mean over items", Named("sums", "mean")),
    Reducer("unit-mean/2", "the mean over units of each unit's mean", Named("sums", "unit_mean")),
    Reducer(
        "root-mean/2",
        "the square root of the mean over items",
        Formula(_not_negative, _root_of_quotient, (0, math.inf)),
    ),
    Reducer(
        "ratio/2",
        "the sum over items, as a share of the given column's sum,",
        Formula(lambda values, given: [values, given], quotient),
        given=1,
    ),
    Reducer(
        "explained/2",
        "the share of variance that is not left as the mean",
        Formula(_errors_and_moments, _share_explained, (-math.inf, 1)),
        given=1,
        sums=4,
    ),
    Reducer(
        "effective-size/1",
        "the effective number of episodes, from the weights of their steps",
        Named("support", "of_weights", "effective_size"),
        given=2,
        sums=4,
        weighs=False,
    ),
    Reducer(
        "supported-mean/1",
        "the mean over episodes, where the log supports it,",
        Named("support", "supported", "mean_if_supported"),
        given=5,
        sums=7,
        weighs=False,
        undefined=_TOO_THIN,
    ),
    Reducer(
        "modelled-mean/1",
        "the mean over episodes of a model's estimate, where the log supports it,",
        Named("support", "modelled", "mean_if_supported"),
        given=6,
        sums=7,
        weighs=False,
        undefined=_TOO_THIN,
    ),
    Reducer(
        "overlapping-mean/1",
        "the mean over items, where the treatments overlap,",
        Formula(lambda values, poor: [values, 1.0, poor], _mean_if_overlapping),
        given=1,
        sums=3,
        undefined=_NO_OVERLAP,
    ),
    Reducer(
        "robustness/1",
        "the robustness value of the mean",
        Formula(lambda values, *given: [values, 1.0, *given], _robustness_value, (0, 1)),
        given=3,
        sums=5,
        undefined=_NO_OVERLAP,
    ),
    Reducer(
        "class-mean/2",
        "the mean over classes of each class's mean",
        Named("classes", "class_mean", "mean_of_ratios"),
        given=1,
        by_class=True,
    ),
    Reducer(
        "macro-f1/2",
        "the mean over classes of the F1 score",
        Named("classes", "macro_f1", "mean_f1"),
        given=2,
        sums=3,
        by_class=True,
    ),
    Reducer(
        "matthews/1",
        "Matthews' correlation coefficient",
        Named("classes", "matthews", "correlation"),
        given=2,
        sums=3,
        by_class=True,
    ),
    Reducer(
        "auc/2",
        "the mean over folds of the area under the ROC curve",
        Named("ranking", "auc"),
        given=1,
        ranks=True,
    ),
    Reducer(
        "ranking/1",
        "the mean over folds of a measure of ranking, from the pseudo-values",
        Named("ranking", "from_pseudo_values"),
        given=1,
        ranks=True,
        of_whole_folds=True,
    ),
    Reducer(
        "optimistic-ranking/1",
        "the mean over folds of a measure of ranking that small folds flatter, from the pseudo-values",
        Named("ranking", "with_optimism"),
        given=2,
        ranks=True,
        of_whole_folds=True,
    ),
    Reducer("median/2", "the median over items", Named("medians", "median"), sums=0, weighs=False),
    Reducer("sum/2", "the sum over items", Named("sums", "total", "only"), sums=1, weighs=False),
    Reducer(
        "proportion/2",
        "the share of independent trials",
        Named("sums", "proportion"),
        of_one_seed=True,
        weighs=False,
    ),
    Reducer(
        "pooled-proportion/2",
        "the share of independent trials, pooled over the seeds",
        Named("sums", "proportion"),
        weighs=False,
    ),
)

_UNCHANGED_BUT_FOR_THEIR_INTERVALS = {
    "mean/2": "mean/1",
    "unit-mean/2": "unit-mean/1",
    "root-mean/2": "root-mean/1",
    "ratio/2": "ratio/1",
    "explained/2": "explained/1",
    "class-mean/2": "class-mean/1",
    "macro-f1/2": "macro-f1/1",
    "sum/2": "sum/1",
    "proportion/2": "proportion/1",
    "pooled-proportion/2": "pooled-proportion/1",
}

_OF_FORMATS_1_TO_3 = (
    *(
        replace(reducer, name=earlier, interval="percentile")
        for reducer in _CURRENT
        if (earlier := _UNCHANGED_BUT_FOR_THEIR_INTERVALS.get(reducer.name))
    ),
    Reducer(
        "median/1",
        "the median over items",
        Named("earlier_reducers", "median_of_means"),
        sums=0,
        interval="percentile",
    ),
    Reducer(
        "auc/1",
        "the area under the ROC curve",
        Named("earlier_reducers", "pooled_auc"),
        given=1,
        interval="percentile",
    ),
)

REDUCERS = {reducer.name: reducer for reducer in (*_OF_FORMATS_1_TO_3, *_CURRENT)}


def newest(name: str) -> str:
    """The version that a run uses, whichever a kind names. Older ones serve to verify what they sealed."""
    figure = name.partition("/")[0]
    return next(known for known in reversed(REDUCERS) if known.partition("/")[0] == figure)
