"""Ridge regressions, one for each group of units, each of which is fitted on the other groups alone."""

from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array

_PENALTIES = np.logspace(-5, 2, 15)
"""For each row. Generalised cross-validation chooses among them."""


class Regressions(NamedTuple):
    """One that had no rows predicts 0."""

    coefficients: Array
    """(1 + columns, groups): the intercepts, and the slopes."""
    span: Array
    """(2, groups): the least and the greatest target. Beyond those, errors would feed on one another."""

    def __call__(self, inputs: Array) -> Array:
        """(rows, groups)"""
        return np.asarray((self.coefficients[0] + inputs @ self.coefficients[1:]).clip(*self.span))


def fit_without_each(inputs: Array, targets: Array, weight: Array, group: Array) -> Regressions:
    """`inputs` is (rows, columns). `targets` is (rows, groups), since each regression has its own."""
    groups = targets.shape[1]
    table = np.column_stack([np.ones(len(inputs)), inputs, targets]) * np.sqrt(weight)[:, None]
    products = np.array([(own := table[group == number]).T @ own for number in range(groups)])
    width = 1 + inputs.shape[1]
    fitted = Regressions(np.zeros((width, groups)), np.zeros((2, groups)))
    for number in range(groups):
        if (others := group != number).any():
            columns = [*range(width), width + number]
            sums = np.delete(products, number, axis=0).sum(axis=0)[np.ix_(columns, columns)]
            fitted.coefficients[:, number] = _solved(sums / sums[0, 0], effective_count(weight[others]))
            fitted.span[:, number] = targets[others, number].min(), targets[others, number].max()
    return fitted


def effective_count(weight: Array) -> float:
    """Kish's: how many equal weights would give a mean that is as steady."""
    return float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0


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
