"""Figures of how well items are ranked. Only the scores of one model can be ranked against one another."""

from dataclasses import replace

import numpy as np

from foldseal.coding import Codes, codes, factorize, members
from foldseal.statistics import pseudo_values
from foldseal.statistics.classes import rarest_class
from foldseal.statistics.scores import Layout, Scored
from foldseal.statistics.sums import SHARE, Imaginary, Sums, of_terms, quotient


def auc(rows: Scored) -> Sums:
    """For two classes, from the log odds of the true class. A fold that holds just one has no weight."""
    classes, label = factorize(rows.given[0])
    values, ranked = np.zeros(len(label)), np.zeros(len(label), dtype=bool)
    for own in members(_model(rows.layout)) if len(classes) == 2 else ():
        if 0 < (positive := label[own] == 1).mean() < 1:
            values[own] = pseudo_values.of_auc(np.where(positive, 1, -1) * rows.values[own], positive)
            ranked[own] = True
    return _mean_of_models(rows._replace(values=values), rows.layout.weight * ranked)


def from_pseudo_values(rows: Scored) -> Sums:
    """For any figure whose pseudo-values an evaluator has worked out, given the class."""
    return _mean_of_models(rows, rows.layout.weight)


def _mean_of_models(rows: Scored, weight: np.ndarray) -> Sums:
    """Each model's figure weighs by its items.

    Pseudo-values show how the items of one fold differ, and so nothing of a class with one item in each. But
    the folds then differ, and each one's departure from the mean is laid mostly on its rare classes.
    """
    classes, label = factorize(rows.given[0])
    model = _model(rows.layout)
    counts = np.bincount(model * len(classes) + label, minlength=(model.max() + 1) * len(classes))
    counts = counts.reshape(-1, len(classes))
    size, present = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    burden = (size[model] / counts[model, label] - 1) / np.maximum(present - 1, 1)[model]
    overall = np.average(rows.values, weights=weight) if weight.any() else 0
    departure = np.bincount(model, rows.values) / size - overall
    terms = rows.values + departure[model] * np.where(present[model] > 1, burden - 1, 0)

    rarest, clump = rarest_class(rows, label)
    leverage = np.mean(label == rarest) * max(len(classes) - 1, 1)
    last_and_first = np.array([[0.0, 1.0], [1.0, 1.0]]) / leverage
    return replace(
        of_terms(weight, [terms, 1.0], quotient, SHARE), imaginary=Imaginary(last_and_first, clump)
    )


def _model(layout: Layout) -> Codes:
    return codes([layout.view, layout.seed], len(layout.view))
