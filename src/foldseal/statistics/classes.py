"""Figures of sums by class: balanced accuracy, F1 and Matthews' coefficient."""

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Codes, factorize
from foldseal.statistics.scores import Floats, Scored
from foldseal.statistics.sums import SHARE, Finish, Imaginary, Span, Sums, are_hits

MOST_CLASSES = 1000


def class_mean(rows: Scored) -> Sums:
    """The mean over the classes present of each one's mean, given the class. Of hits, balanced accuracy."""
    (label,), classes = _labels(rows)

    def totals(group: Codes) -> Floats:
        return np.hstack([by_class(rows, group, label, classes, terms) for terms in (rows.values, 1.0)])

    if not are_hits(rows.values):
        return Sums(totals, mean_of_ratios, fewest=1)  # a cell's one item of a class would show its score
    rarest, clump = rarest_class(rows, label)
    one = np.arange(classes) == rarest
    miss_and_hit = np.array([[*(0 * one), *one], [*one, *one]], dtype=np.float64)
    return Sums(
        totals, mean_of_ratios, SHARE, Imaginary(miss_and_hit, clump), fewest=_count(rows, label, rarest)
    )


def macro_f1(rows: Scored) -> Sums:
    """The mean over classes of 2·hits / (true + predicted), given the class and the predicted class."""
    return _of_confusion(rows, mean_f1, SHARE)


def mean_f1(sums: Floats) -> Floats:
    hits, true, predicted = np.split(sums, 3, axis=-1)
    return mean_of_ratios(np.concatenate([2 * hits, true + predicted], axis=-1))


def matthews(rows: Scored) -> Sums:
    """The correlation between the class and the predicted class. It is 0 where either never varies."""
    return _of_confusion(rows, correlation, (-1, 1))


def correlation(sums: Floats) -> Floats:
    hits, true, predicted = np.split(sums, 3, axis=-1)
    count = true.sum(axis=-1, keepdims=True)
    hits, true, predicted = hits / count, true / count, predicted / count
    covariance = hits.sum(axis=-1) - (true * predicted).sum(axis=-1)
    variances = (1 - (true**2).sum(axis=-1)) * (1 - (predicted**2).sum(axis=-1))
    return np.where(variances > 1e-14, covariance / np.sqrt(variances), 0.0)


def _of_confusion(rows: Scored, finish: Finish, span: Span) -> Sums:
    """The sums are each class's hits, then its true items, and then the items taken for it."""
    (label, predicted), classes = _labels(rows)

    def totals(group: Codes) -> Floats:
        parts: list[tuple[Codes, Floats | float]] = [(label, rows.values), (label, 1.0), (predicted, 1.0)]
        return np.hstack([by_class(rows, group, column, classes, terms) for column, terms in parts])

    rarest, clump = rarest_class(rows, label)
    others = np.where(np.arange(classes) == rarest, -1, np.bincount(label, minlength=classes))
    rare, common = np.arange(classes) == rarest, np.arange(classes) == others.argmax()
    sorts = [
        [*(true & guess), *true, *guess] for true, guess in ((rare, rare), (rare, common), (common, rare))
    ]
    imaginary = Imaginary(np.array(sorts, dtype=np.float64), clump)
    return Sums(totals, finish, span, imaginary, fewest=_count(rows, label, rarest))


def _count(rows: Scored, label: Codes, of_class: int) -> int:
    return int(np.count_nonzero(label[rows.layout.row_of_item] == of_class))


def rarest_class(rows: Scored, label: Codes) -> tuple[int, float]:
    """The class in which one item counts the most, and its items in each component that has any."""
    layout = rows.layout
    of_item = label[layout.row_of_item]
    counts = np.bincount(of_item)
    rarest = int(np.where(counts > 0, counts, len(label) + 1).argmin())
    homes = np.count_nonzero(np.bincount(layout.component[layout.row_of_item[of_item == rarest]]))
    return rarest, float(counts[rarest] / homes)


def by_class(rows: Scored, group: Codes, label: Codes, classes: int, terms: Floats | float) -> Floats:
    """(groups, classes)"""
    sums = np.bincount(group * classes + label, rows.weight * terms, (int(group.max()) + 1) * classes)
    return sums.reshape(-1, classes).astype(np.float64)


def _labels(rows: Scored) -> tuple[list[Codes], int]:
    names, label = factorize(np.concatenate(rows.given))
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"There are {len(names):,} classes, and figures are given for at most {MOST_CLASSES:,}."
        )
    return np.split(label, len(rows.given)), len(names)


def mean_of_ratios(sums: Floats) -> Floats:
    above, below = np.split(sums, 2, axis=-1)
    present = below > 1e-9  # what is left of a class once its rows are subtracted may not be quite 0
    return np.asarray(np.where(present, above / below, 0).sum(axis=-1) / present.sum(axis=-1))
