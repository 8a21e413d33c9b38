"""A linear model's Hessian, as the Kronecker product of one over its inputs and one over its outputs.

That is exact for least squares and for two classes, and costs hardly more for a thousand classes.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from foldseal.studies.table.inputs import Inputs
from foldseal.training.quasi_newton import Vector

Matrix = NDArray[np.float64]

_MOST_COUPLED = 1500
"""Of more inputs, the categories count as uncorrelated. So do the numbers, if they alone are more."""

_LEAST_VARIANCE = 1e-10
"""Or rounding would move the weights along the directions in which collinear inputs do not vary."""


def inverse_hessian(
    batches: Sequence[tuple[Inputs, Tensor]],
    width: int,
    steepness: float,
    penalty: float,
    bias_penalty: float,
) -> Callable[[Vector], Vector]:
    """From the inputs and outputs of all rows. The vectors hold the weights, (width, outputs), then the bias.

    The loss is taken to curve as the usual one does, times its `steepness`.
    """
    shares, over_outputs = _over_outputs([output for _, output in batches])
    mean, coupled, apart = _over_inputs([inputs for inputs, _ in batches], shares, width)
    output_values, output_axes = np.linalg.eigh(steepness * over_outputs)
    input_values, input_axes = np.linalg.eigh(coupled)
    output_values = output_values.clip(0)
    stiffness = np.outer(np.concatenate([input_values, apart]).clip(_LEAST_VARIANCE), output_values) + penalty
    count = len(coupled)

    def pull(gradient: Vector) -> Vector:
        rotated = gradient.reshape(width + 1, -1) @ output_axes
        weight = rotated[:-1] - np.outer(mean, rotated[-1])  # as if inputs were centred
        bias = rotated[-1]
        weight[:count] = input_axes.T @ weight[:count]
        weight /= stiffness
        weight[:count] = input_axes @ weight[:count]
        bias = bias / (output_values + bias_penalty) - mean @ weight
        return np.asarray(np.vstack([weight, bias]) @ output_axes.T).ravel()

    return pull


def _over_outputs(outputs: Sequence[Tensor]) -> tuple[list[Vector], Matrix]:
    """Each row's share of the curvature, by batch, and the loss's mean Hessian in the outputs."""
    rows = sum(map(len, outputs))
    classes = outputs[0].shape[1]
    if classes == 1:
        return [np.full(len(output), 1 / rows) for output in outputs], np.array([[2.0]])
    traces = []
    hessian = np.zeros((classes, classes))
    for output in outputs:
        probabilities = output.softmax(dim=1).numpy(force=True)
        traces.append((probabilities * (1 - probabilities)).sum(axis=1) + np.finfo(np.float64).eps)
        hessian += np.diag(probabilities.sum(axis=0)) - probabilities.T @ probabilities
    total = sum(trace.sum() for trace in traces)
    return [trace / total for trace in traces], hessian / rows


def _over_inputs(
    batches: Sequence[Inputs], shares: Sequence[Vector], width: int
) -> tuple[Vector, Matrix, Vector]:
    """Weighted by `shares`: the inputs' mean, the covariance of the first, and the variances of the rest."""
    numeric = batches[0].numbers.shape[1]
    count = max(count for count in (width, numeric, 0) if count <= _MOST_COUPLED)
    mean = np.zeros(width)
    squares = np.zeros(width)
    products = np.zeros((count, count))
    for inputs, share in zip(batches, shares, strict=True):
        numbers = inputs.numbers.numpy(force=True)
        one_hot = _one_hot(inputs.slots, width - numeric)
        weighted = numbers * share[:, None]
        frequencies = one_hot.T @ share
        mean += np.concatenate([weighted.sum(axis=0), frequencies])
        squares += np.concatenate([(weighted * numbers).sum(axis=0), frequencies])
        if count:
            products[:numeric, :numeric] += weighted.T @ numbers
        if count > numeric:
            products[numeric:, :numeric] += one_hot.T @ weighted
            products[numeric:, numeric:] += (one_hot.T @ one_hot.multiply(share[:, None])).toarray()
    products[:numeric, numeric:] = products[numeric:, :numeric].T
    return mean, products - np.outer(mean[:count], mean[:count]), (squares - mean**2)[count:]


def _one_hot(slots: Tensor, indicators: int) -> sparse.csr_array:
    rows, features = slots.shape
    entries = (np.ones(rows * features), slots.numpy(force=True).ravel(), np.arange(rows + 1) * features)
    return sparse.csr_array(entries, shape=(rows, indicators + 1))[:, :indicators]
