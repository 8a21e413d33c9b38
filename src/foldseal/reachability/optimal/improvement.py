"""A component that mixes too slowly for sweeps, solved by policy iteration.

With a small cost in each step, the best policy's values are lower bounds. With a small bonus in its place,
they are upper bounds. Nothing here needs to be right but the two tests of that.
"""

import numpy as np

from foldseal.compiling import kernel
from foldseal.reachability.krylov import Triangle, bicgstab
from foldseal.reachability.optimal.plateaus import levelled
from foldseal.reachability.optimal.sweeps import Component, Solution, descend, is_closed
from foldseal.reachability.rounding import EPS, FLOOR, UNDERFLOW, Floats, Offsets

_FIRST_GUESS = 1000
"""Of the steps that a policy stays in the component."""

_LEAST_MARGIN = 16 * EPS
_LEVEL = 32
"""Neighbours whose values differ by fewer margins are on one plateau."""

_FIRST_SLACK, _TIGHTENING = 1e-3, 10
_MOST_POLICIES = 200
_MOST_STALLS = 3
_SWEEPS = 4
"""Between two evaluations. They carry an improvement much further than one step does."""


def improve(component: Component, solution: Solution, tolerance: float) -> bool:
    """Narrow the bounds. True if the component then adds no more than `tolerance` to their relative gap."""
    margin = max(tolerance / 4 / _FIRST_GUESS, _LEAST_MARGIN)
    lower, policy = solution.lower.copy(), solution.policy.copy()
    lingers, slack = False, _FIRST_SLACK
    with np.errstate(all="ignore"):  # whatever a failed iteration leaves, the tests refuse NaN
        while _optimise(component, component.low, lower, policy, -margin, slack):
            slack = 0.0
            if _is_attained(component, lower, policy):
                better = lower > solution.lower
                solution.lower[better], solution.policy[better] = lower[better], policy[better]
            if is_closed(component, solution, tolerance):
                return True
            upper = lower.copy()
            lingers = lingers or not _optimise(component, component.high, upper, policy.copy(), margin)
            if lingers:
                upper = _by_plateaus(component, lower, margin)
            if descend(component, upper):
                np.minimum(solution.upper, upper, out=solution.upper)
            if (closed := is_closed(component, solution, tolerance)) or margin == _LEAST_MARGIN:
                return closed
            gap = np.max((solution.upper - lower) / (np.abs(lower) + FLOOR)) - component.inherited
            margin = max(margin * min(max(tolerance / 2 / gap, 0.03), 0.5), _LEAST_MARGIN)
    return False


def _by_plateaus(component: Component, lower: Floats, margin: float) -> Floats:
    """Upper values that are level on each plateau, or else the trivial ones."""
    merged, plateau = levelled(component, lower, _LEVEL * margin)
    values = np.full(len(merged.choices) - 1, -np.inf)
    np.maximum.at(values, plateau, lower)
    policy = merged.choices[:-1].copy()
    _switch(merged, merged.high, values, policy, 0.0, 0.0, False)
    if _optimise(merged, merged.high, values, policy, margin):
        return values[plateau]
    return np.full_like(lower, component.most)


def _optimise(
    component: Component, worth: Floats, values: Floats, policy: Offsets, margin: float, slack: float = 0.0
) -> bool:
    """Find the best `policy` and its `values`, where each step also gains `margin` times its value's size.

    The first policies will be replaced anyway, so their residuals may be as large as `slack`, relative.
    """
    for _ in range(_MOST_POLICIES):
        slack = max(slack / _TIGHTENING, abs(margin))
        if not _evaluate(component, worth, values, policy, margin, slack):
            return False
        if _switch(component, worth, values, policy, margin, slack, False):
            for _ in range(_SWEEPS):
                _switch(component, worth, values, policy, margin, slack, True)
        elif slack == abs(margin):
            return True
    return False


def _evaluate(
    component: Component, worth: Floats, values: Floats, policy: Offsets, margin: float, slack: float
) -> bool:
    """A correction is accurate only next to its largest entry, so each round reaches further down."""
    triangles = _triangles(component, policy)
    worst, stalls = np.inf, 0
    while stalls < _MOST_STALLS:
        scale = np.abs(values) + FLOOR
        residual = _gains(component, worth, values, policy)[0] + margin * scale
        excess = np.abs(residual) / (slack / 4 * scale)
        if np.all(excess <= 1):
            return True
        residual[excess <= 0.1] = 0
        largest = np.max(np.abs(residual))
        if not np.isfinite(largest):
            break
        stalls += not largest < worst / 2
        worst = min(worst, largest)
        values += largest * bicgstab(*triangles, 1.0, residual / largest, max(1e-8, 0.02 / np.max(excess)))
    return False


def _is_attained(component: Component, values: Floats, policy: Offsets) -> bool:
    gains, sizes = _gains(component, component.low, values, policy)
    return bool(np.all(gains >= component.error * sizes + UNDERFLOW))


@kernel
def _gains(component: Component, worth: Floats, values: Floats, policy: Offsets) -> tuple[Floats, Floats]:
    """By how much one step of the policy exceeds each value, and the size of the terms of that."""
    gains, sizes = np.empty(len(values)), np.empty(len(values))
    for state, row in enumerate(policy):
        gain = worth[row] - component.exits[row] * values[state]
        size = abs(worth[row]) + component.exits[row] * abs(values[state])
        for entry in range(np.uint64(component.offsets[row]), np.uint64(component.offsets[row + 1])):
            term = component.weights[entry] * (values[component.columns[entry]] - values[state])
            gain += term
            size += abs(term)
        gains[state], sizes[state] = gain, size
    return gains, sizes


@kernel
def _switch(
    component: Component,
    worth: Floats,
    values: Floats,
    policy: Offsets,
    margin: float,
    slack: float,
    moving: bool,
) -> bool:
    """Give each state a row that is clearly better, if it has one, and perhaps that row's value too."""
    choices, offsets, columns, weights, exits = component[:5]
    switched = False
    for state in range(len(values)):
        value = values[state]
        scale = abs(value) + FLOOR
        best, chosen, present = -np.inf, 0, 0.0
        for row in range(np.uint64(choices[state]), np.uint64(choices[state + 1])):
            gain = worth[row] - exits[row] * value
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)])):
                gain += weights[entry] * (values[columns[entry]] - value)
            if int(row) == policy[state]:
                present = gain
            if gain > best:
                best, chosen = gain, int(row)
        if best > present + slack / 2 * scale:
            present, policy[state], switched = best, chosen, True
        if moving:
            values[state] += present + margin * scale
    return switched


@kernel
def _triangles(component: Component, policy: Offsets) -> tuple[Triangle, Triangle]:
    size, edges = len(policy), len(component.weights)
    below = Triangle(np.zeros(size + 1, np.int64), np.empty(edges, np.uint32), np.empty(edges))
    above = Triangle(np.zeros(size + 1, np.int64), np.empty(edges, np.uint32), np.empty(edges))
    under = over = 0
    for state, row in enumerate(policy):
        for entry in range(component.offsets[row], component.offsets[row + 1]):
            column, weight = component.columns[entry], component.weights[entry]
            if column < state:
                below.columns[under], below.weights[under] = column, weight
                under += 1
            else:
                above.columns[over], above.weights[over] = column, weight
                over += 1
        below.offsets[state + 1], above.offsets[state + 1] = under, over
    return below, above
