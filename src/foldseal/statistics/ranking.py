"""Figures of how well items are ranked. Only the scores of one model can be ranked against one another."""

from dataclasses import replace

import numpy as np

from foldseal.integer_codes import Codes, codes, factorize, members
from foldseal.statistics import pseudo_values
from foldseal.statistics.classes import rarest_class
from foldseal.statistics.reducers import quotient
from foldseal.statistics.scores import Layout, Scored
from foldseal.statistics.sums import SHARE, Imaginary, Sums, of_terms


def auc(rows: Scored) -> Sums:
    """For two classes, from the log odds of the true class."""
    classes, label = factorize(rows.given[0])
    values = np.full(len(label), np.nan)
    for own in members(_model(rows.layout)) if len(classes) == 2 else ():
        positive = label[own] == 1
        weight = None if rows.sample_weight is None else rows.sample_weight[own]
        values[own] = pseudo_values.of_auc(np.where(positive, 1, -1) * rows.values[own], positive, weight)
    return from_pseudo_values(rows._replace(values=values))


def from_pseudo_values(rows: Scored) -> Sums:
    """The mean of the models' figures, each weighing by its items, given the class.

    Pseudo-values show how the items of one fold differ, and so nothing of a class with one item in each. But
    the folds then differ, and each one's departure from the mean is laid mostly on its rare classes.
    """
    classes, label = factorize(rows.given[0])
    model = _model(rows.layout)
    weight, own = rows.weight, rows.sample_weight
    counts = np.bincount(model * len(classes) + label, own, (model.max() + 1) * len(classes))
    counts = counts.reshape(-1, len(classes))
    size, present = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    burden = (size[model] / counts[model, label] - 1) / np.maximum(present - 1, 1)[model]
    totals = np.bincount(model, rows.values if own is None else own * rows.values)
    departure = totals / size - np.average(rows.values, weights=weight)
    terms = rows.values + departure[model] * (burden - 1)

    rarest, clump = rarest_class(rows, label)
    leverage = np.mean(label == rarest) * max(len(classes) - 1, 1)
    last_and_first = np.array([[0.0, 1.0], [1.0, 1.0]]) / leverage
    return replace(
        of_terms(weight, [terms, 1.0], quotient, SHARE), imaginary=Imaginary(last_and_first, clump)
    )


def with_optimism(rows: Scored) -> Sums:
    """The same, also given for each row how much too high its fold's figure tends to be."""
    optimism = float(np.average(rows.given[1], weights=rows.weight))
    return replace(from_pseudo_values(rows), optimism=optimism)


def _model(layout: Layout) -> Codes:
    return codes([layout.view, layout.seed], len(layout.view))
