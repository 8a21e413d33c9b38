"""The registry of reducers. Sealed bundles name them, so it only grows, and no entry changes its arithmetic.

Entries name their code and do not import it, so that planning a study needs no NumPy.
"""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Reducer:
    """How scored rows become a figure."""

    name: str
    """`FIGURE/VERSION`"""
    description: str
    function: str
    """The `module:function` in this package that gives its statistic."""
    given: int = 0
    """How many further columns it takes."""
    interval: Literal["percentile", "items and fits"] = "items and fits"
    of_one_seed: bool = False
    """Whether its estimates must be grouped by seed."""
    ranks: bool = False
    """Whether it ranks the given classes within each fold. The items of a fold with just one are unscored."""
    finish: str = "sums:quotient"
    """What turns its sums into the figure, where only they are at hand."""


_CURRENT = (
    Reducer("mean/2", "the mean over items", "sums:mean"),
    Reducer("unit-mean/2", "the mean over units of each unit's mean", "sums:unit_mean"),
    Reducer(
        "root-mean/2",
        "the square root of the mean over items",
        "sums:root_mean",
        finish="sums:root_of_quotient",
    ),
    Reducer("ratio/2", "the sum over items, as a share of the given column's sum,", "sums:ratio", 1),
    Reducer(
        "explained/2",
        "the share of variance that is not left as the mean",
        "sums:explained",
        1,
        finish="sums:share_explained",
    ),
    Reducer(
        "class-mean/2",
        "the mean over classes of each class's mean",
        "classes:class_mean",
        1,
        finish="classes:mean_of_ratios",
    ),
    Reducer(
        "macro-f1/2", "the mean over classes of the F1 score", "classes:macro_f1", 2, finish="classes:mean_f1"
    ),
    Reducer(
        "matthews/1", "Matthews' correlation coefficient", "classes:matthews", 2, finish="classes:correlation"
    ),
    Reducer("auc/2", "the mean over folds of the area under the ROC curve", "ranking:auc", 1, ranks=True),
    Reducer(
        "ranking/1",
        "the mean over folds of a measure of ranking, from the pseudo-values",
        "ranking:from_pseudo_values",
        1,
        ranks=True,
    ),
    Reducer(
        "optimistic-ranking/1",
        "the mean over folds of a measure of ranking that small folds flatter, from the pseudo-values",
        "ranking:with_optimism",
        2,
        ranks=True,
    ),
    Reducer("median/2", "the median over items", "medians:median"),
    Reducer("sum/2", "the sum over items", "sums:total", finish="sums:only"),
    Reducer("proportion/2", "the share of independent trials", "sums:proportion", of_one_seed=True),
    Reducer(
        "pooled-proportion/2", "the share of independent trials, pooled over the seeds", "sums:proportion"
    ),
)

_OF_FORMATS_1_TO_3 = (
    *(
        replace(reducer, name=reducer.name.replace("/2", "/1"), interval="percentile")
        for reducer in _CURRENT
        if reducer.name.endswith("/2") and reducer.name not in ("auc/2", "median/2")
    ),
    Reducer("median/1", "the median over items", "percentile:median_of_means", 0, "percentile"),
    Reducer("auc/1", "the area under the ROC curve", "percentile:pooled_auc", 1, "percentile"),
)

REDUCERS = {reducer.name: reducer for reducer in (*_OF_FORMATS_1_TO_3, *_CURRENT)}


def newest(name: str) -> str:
    """The version that a run uses, whichever a kind names. Older ones serve to verify what they sealed."""
    figure = name.partition("/")[0]
    return next(known for known in reversed(REDUCERS) if known.partition("/")[0] == figure)
