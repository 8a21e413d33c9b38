"""An approximate solution of x = Px + b: BiCGSTAB, preconditioned by symmetric over-relaxation.

Nothing here needs to be right. The certificate judges what comes out.
"""

from typing import NamedTuple

import numpy as np

from foldseal.compiling import kernel, summing_kernel
from foldseal.reachability.rounding import Floats, Offsets, States

_MOST_ITERATIONS = 5000
_PATIENCE = 300


class Triangle(NamedTuple):
    """The part of P below its diagonal, or above it."""

    offsets: Offsets
    columns: States
    weights: Floats


@summing_kernel
def bicgstab(below: Triangle, above: Triangle, omega: float, rhs: Floats, reduction: float) -> Floats:
    """Iterate until the residual has fallen by `reduction`, or has stopped falling."""
    size = len(rhs)
    x, best, spare = np.zeros(size), np.zeros(size), np.empty(size)
    residual, direction, image, turned = np.empty(size), np.zeros(size), np.zeros(size), np.empty(size)
    _sweep_down(below, omega, rhs, residual)
    # A dense shadow vector: the residual itself is sparse at first, and would cause breakdowns.
    shadow = 0.5 + (np.arange(size) * 40_503 & 0xFFFF) / 0x10000
    rho, alpha, weight, previous = _dot(shadow, residual), 1.0, 1.0, 1.0
    lowest = _dot(residual, residual)
    wanted = lowest * reduction**2
    waited = 0
    for _ in range(_MOST_ITERATIONS):
        beta = rho / previous * (alpha / weight)
        for i in range(size):
            direction[i] = residual[i] + beta * (direction[i] - weight * image[i])
        _apply(below, above, omega, direction, spare, image)
        alpha = rho / _dot(shadow, image)
        for i in range(size):
            residual[i] -= alpha * image[i]
        _apply(below, above, omega, residual, spare, turned)
        length = _dot(turned, turned)
        weight = _dot(turned, residual) / length if length > 0 else 0.0
        previous, rho, norm = rho, 0.0, 0.0
        for i in range(size):
            x[i] += alpha * direction[i] + weight * residual[i]
            residual[i] -= weight * turned[i]
            rho += shadow[i] * residual[i]
            norm += residual[i] * residual[i]
        waited += 1
        if norm < lowest:
            lowest = norm
            waited = 0
            for i in range(size):
                best[i] = x[i]
        if not wanted < norm < np.inf or waited > _PATIENCE:
            break
    _sweep_up(above, omega, best, x)
    return x


@summing_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _apply(
    below: Triangle, above: Triangle, omega: float, vector: Floats, spare: Floats, out: Floats
) -> None:
    """(I/ω − L)⁻¹ (I − L − U) (I/ω − U)⁻¹ · vector, for one reading of the matrix (Eisenstat, 1981)."""
    _sweep_up(above, omega, vector, spare)
    for i in range(len(out)):
        out[i] = vector[i] - (2 / omega - 1) * spare[i]
    _sweep_down(below, omega, out, out)
    for i in range(len(out)):
        out[i] += spare[i]


@kernel
def _sweep_down(below: Triangle, omega: float, rhs: Floats, out: Floats) -> None:
    offsets, columns, weights = below
    for row in range(len(rhs)):
        total = rhs[row]
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += weights[entry] * out[columns[entry]]
        out[row] = omega * total


@kernel
def _sweep_up(above: Triangle, omega: float, rhs: Floats, out: Floats) -> None:
    """Each row backward too, so that it waits for its nearest neighbour last."""
    offsets, columns, weights = above
    for row in range(len(rhs) - 1, -1, -1):
        total = rhs[row]
        for entry in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            total += weights[np.uint64(entry)] * out[columns[np.uint64(entry)]]
        out[row] = omega * total
