"""Ridge regressions, one for each group of units, each of which is fitted on the other groups alone."""

import numpy as np

from foldseal.integer_codes import Array

_PENALTIES = np.logspace(-5, 2, 15)
"""For each row. Generalised cross-validation chooses among them."""


def fit_without_each(inputs: Array, targets: Array, weight: Array, group: Array) -> Array:
    """(1 + columns, groups): each regression's intercept and slopes, which are 0 if it has no rows.

    Args:
        inputs: (rows, columns)
        targets: (rows, groups). Each regression has its own.
        weight: of each row.
        group: of each row.
    """
    groups = targets.shape[1]
    table = np.column_stack([np.ones(len(inputs)), inputs, targets]) * np.sqrt(weight)[:, None]
    products = np.array([(own := table[group == number]).T @ own for number in range(groups)])
    squares = np.bincount(group, weight**2, groups)
    width = 1 + inputs.shape[1]
    coefficients = np.zeros((width, groups))
    for number in range(groups):
        others = np.arange(groups) != number
        if squares[others].any():
            columns = [*range(width), width + number]
            sums = products[others].sum(axis=0)[np.ix_(columns, columns)]
            coefficients[:, number] = _solved(sums / sums[0, 0], sums[0, 0] ** 2 / squares[others].sum())
    return coefficients


def predicted(inputs: Array, coefficients: Array) -> Array:
    """(rows, groups)"""
    return np.asarray(coefficients[0] + inputs @ coefficients[1:])


def _solved(moments: Array, rows: float) -> Array:
    """From the mean products of 1, the inputs and the target, over effectively so many rows."""
    mean = moments[0, 1:]
    covariance = moments[1:, 1:] - np.outer(mean, mean)
    spread, axes = np.linalg.eigh(covariance[:-1, :-1])
    along = axes.T @ covariance[:-1, -1]
    inverse = 1 / (spread.clip(min=0) + _PENALTIES[:, None])
    error = covariance[-1, -1] - (along**2 * inverse * (2 - spread * inverse)).sum(axis=1)
    # Each degree of freedom counts half as much again, since the plain criterion often overfits few rows.
    room = 1 - 1.5 * (1 + (spread * inverse).sum(axis=1)) / rows
    slopes = np.zeros(len(spread))
    if len(usable := np.flatnonzero(room > 0.1)):
        slopes = axes @ (along * inverse[usable[np.argmin(error[usable] / room[usable] ** 2)]])
    return np.concatenate([[mean[-1] - mean[:-1] @ slopes], slopes])
