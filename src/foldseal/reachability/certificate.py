"""A large component, solved approximately and then bounded by its residual.

Let A = I − P on the component. A⁻¹ has no negative entry, so if |b − Ax| ≤ c·Av in every state, then x is
within c·v of the solution. Taking Av near x itself makes that bound relative, however small x is.
"""

from typing import NamedTuple

import numpy as np

from foldseal.compiling import kernel
from foldseal.reachability.elimination import OUTSIDE, Problem
from foldseal.reachability.krylov import Triangle, bicgstab
from foldseal.reachability.rounding import EPS, FLOOR, SPECK, UNDERFLOW, Floats, States

_MOST_ROUNDS = 60
_RELAXATIONS = (1.6, 1.0, 1.0)
"""Over-relaxation is faster on diffusive chains, and can be unstable on those with a strong drift."""


class System(NamedTuple):
    """x = Px + b on a component, without self-loops. Each row and its `exits` sum to about 1."""

    below: Triangle
    above: Triangle
    exits: Floats
    low: Floats
    high: Floats
    """b, from the lower and from the upper values of the exits."""
    roundings: Floats
    """The most by which an entry of each row differs from the exact chain's, scaled alike."""


def certify(problem: Problem, states: States, tolerance: float) -> bool:
    """Narrow the bounds of a component. True if it added no more than `tolerance` to their relative gap."""
    system = component_system(problem, states)
    lower, upper, tight = _bound(system, system.high, tolerance)
    open_ = system.high > 0
    shrink = np.min(system.low[open_] / system.high[open_], initial=1.0)
    if (
        shrink >= 1 - tolerance
    ):  # the usual case: the exits are known closely, and one solution serves both ends
        lower = lower * (shrink - 4 * EPS) - 2 * SPECK
    else:
        lower, _, tight_too = _bound(system, system.low, tolerance)
        tight &= tight_too
    problem.lower[states] = np.fmax(problem.lower[states], lower)
    problem.upper[states] = np.fmin(problem.upper[states], upper)
    return tight


def _bound(system: System, rhs: Floats, tolerance: float) -> tuple[Floats, Floats, bool]:
    x, v = np.zeros((2, len(rhs)))
    nothing = np.zeros_like(x), np.ones_like(x), False
    with np.errstate(all="ignore"):  # whatever a failed iteration leaves, the tests below refuse NaN
        if not _refine(system, rhs, x, relative=1e-4, absolute=FLOOR, reduction=1e-8):
            return nothing
        scale = x + FLOOR
        _refine(system, scale, v, relative=0.0, absolute=scale / 2, reduction=1e-4)
        residual, error = _residual(system, np.zeros_like(v), v)
        image = (-residual - error) * (1 - 2 * EPS)  # at most Av
        if not np.all(image > 0):
            return nothing
        allowed = tolerance / 2 * image / np.max(v / scale)
        tight = _refine(system, rhs, x, relative=0.0, absolute=allowed, reduction=1e-8)
        residual, error = _residual(system, rhs, x)
        radius = np.max((np.abs(residual) + error) / image) * (1 + 4 * EPS) * v + 2 * EPS * x + 4 * SPECK
    return x - radius, x + radius, tight and bool(np.all(radius <= tolerance * scale))


def _refine(
    system: System, rhs: Floats, x: Floats, relative: float, absolute: Floats | float, reduction: float
) -> bool:
    """Improve `x` until each state's residual is at most relative·x + absolute. False if that stalls.

    A correction is accurate only next to its largest entry. So each round leaves out the states that are
    good enough, and reaches further down among the small ones.
    """
    worst = np.inf
    relaxations = list(_RELAXATIONS)
    for _ in range(_MOST_ROUNDS):
        residual = _residual(system, rhs, x)[0]
        allowed = relative * x + absolute
        excess = np.abs(residual) / allowed
        if np.all(excess <= 1):
            return True
        residual[excess <= 0.1] = 0
        previous, worst = worst, np.max(np.abs(residual))
        if not worst < previous / 2:
            relaxations.pop(0)
        if not relaxations or not np.isfinite(worst):
            break
        wanted = max(reduction, 0.02 / np.max(excess))
        x += worst * bicgstab(system.below, system.above, relaxations[0], residual / worst, wanted)
        np.maximum(x, 0, out=x)
    return False


@kernel
def _residual(system: System, rhs: Floats, x: Floats) -> tuple[Floats, Floats]:
    """rhs − Ax, and a bound on its error.

    As Σ w·(x[j] − x[i]), it does not depend on the row summing to exactly 1, and the error shrinks with
    the differences.
    """
    residual, size = rhs - system.exits * x, rhs + system.exits * x
    for offsets, columns, weights in (system.below, system.above):
        for row in range(len(x)):
            total = absolute = 0.0
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                term = weights[entry] * (x[columns[entry]] - x[row])
                total += term
                absolute += abs(term)
            residual[row] += total
            size[row] += absolute
    error = system.roundings * (EPS * size + UNDERFLOW)
    return residual, error


@kernel
def component_system(problem: Problem, states: States) -> System:
    offsets, successors, weights, missing = problem.rows
    size = len(states)
    edges = 0
    for state in states:
        edges += offsets[state + 1] - offsets[state]
    below = Triangle(np.zeros(size + 1, np.int64), np.empty(edges, np.uint32), np.empty(edges))
    above = Triangle(np.zeros(size + 1, np.int64), np.empty(edges, np.uint32), np.empty(edges))
    system = System(below, above, np.empty(size), np.empty(size), np.empty(size), np.empty(size))
    under = over = 0
    for row, state in enumerate(states):
        problem.place[state] = row
    for row, state in enumerate(states):
        leaving = missing[state]
        for edge in range(offsets[state], offsets[state + 1]):
            leaving += weights[edge] if successors[edge] != state else 0.0
        exits = missing[state] / leaving
        low = high = exits * problem.of_missing
        for edge in range(offsets[state], offsets[state + 1]):
            column = problem.place[successors[edge]]
            weight = weights[edge] / leaving
            if weight == 0 or column == row:
                continue
            if column == OUTSIDE:
                exits += weight
                low += weight * problem.lower[successors[edge]]
                high += weight * problem.upper[successors[edge]]
            elif column < row:
                below.columns[under], below.weights[under] = column, weight
                under += 1
            else:
                above.columns[over], above.weights[over] = column, weight
                over += 1
        below.offsets[row + 1], above.offsets[row + 1] = under, over
        system.exits[row], system.low[row], system.high[row] = exits, low, high
        system.roundings[row] = problem.roundings + 2 * (offsets[state + 1] - offsets[state]) + 6
    problem.place[states] = OUTSIDE
    return system
