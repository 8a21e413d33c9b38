"""Components solved directly: by graph analysis, or by eliminating their states without a subtraction.

This is the method of Grassmann, Taksar and Heyman. A state's self-loop is dropped and its other weights
are divided by their own sum, never by 1 less the loop, so nothing cancels however stiff the chain is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel
from foldseal.reachability.chain import Rows
from foldseal.reachability.components import Components
from foldseal.reachability.rounding import EPS, SPECK, Floats, Offsets, States

OUTSIDE = -1

MOST_WORK = 20_000_000_000
MOST_FILL = 100_000_000
"""Limits for one component: its multiplications, and its entries of 16 bytes."""

_FREE_WORK = 100_000
_WORK_FOR_EACH_EDGE = 16
"""The first try at a component gives up once it has cost more than this, for the edges read so far."""


class Problem(NamedTuple):
    rows: Rows
    roundings: int
    of_missing: float
    """What missing mass is worth: 0 for the lower bound, 1 for the upper."""
    lower: Floats
    upper: Floats
    """For each state that is solved. They are exactly 0 or 1 only where the graph says so."""
    place: NDArray[np.int32]
    """A state's index in the component at hand, or `OUTSIDE`."""


class Workspace(NamedTuple):
    """The eliminated rows, and the one in progress. Its columns are the states and then three exits."""

    ends: Offsets
    columns: NDArray[np.int32]
    values: Floats
    scales: NDArray[np.int32]
    row_values: Floats
    row_scales: NDArray[np.int32]
    row_owner: NDArray[np.int32]
    earlier: NDArray[np.int32]
    """A heap of the row's columns that are still to be replaced."""
    solution: Floats
    """(states + 3, 2): lower and upper."""


def workspace(states: int, entries: int) -> Workspace:
    """Pages that are never touched take no memory."""
    size = entries + _FREE_WORK + 4 * states
    width = states + 3
    return Workspace(
        ends=np.empty(states + 1, np.int64),
        columns=np.empty(size, np.int32),
        values=np.empty(size),
        scales=np.empty(size, np.int32),
        row_values=np.empty(width),
        row_scales=np.empty(width, np.int32),
        row_owner=np.empty(width, np.int32),
        earlier=np.empty(width, np.int32),
        solution=np.empty((width, 2)),
    )


def eliminate_in_order(problem: Problem, states: States) -> bool:
    """As `eliminate`, with all the room and work that a component may have."""
    problem.place[states] = np.arange(len(states))
    solved = eliminate(problem, states, workspace(len(states), min(len(states) ** 2, MOST_FILL)), MOST_WORK)
    problem.place[states] = OUTSIDE
    return solved


@kernel
def settle(problem: Problem, components: Components, first: int, space: Workspace, largest: int) -> int:
    """Solve the components from `first` on, as long as each is cheap. Returns the first that is not.

    One of more than `largest` states is not eliminated here.
    """
    offsets, successors, weights, missing = problem.rows
    lower, upper, place = problem.lower, problem.upper, problem.place
    for component in range(first, len(components.offsets) - 1):
        begin, end = components.offsets[component], components.offsets[component + 1]
        for index in range(begin, end):
            place[components.states[index]] = index - begin
        least, most, leaving = 1.0, 0.0, 0.0
        for index in range(begin, end):
            state = components.states[index]
            if missing[state] > 0:
                least, most = min(least, problem.of_missing), max(most, problem.of_missing)
                leaving += missing[state]
            for edge in range(offsets[state], offsets[state + 1]):
                if place[successors[edge]] == OUTSIDE and weights[edge] > 0:
                    least, most = min(least, lower[successors[edge]]), max(most, upper[successors[edge]])
                    leaving += weights[edge]
        # Every state's value is a mixture of its component's exits. That alone decides 0 and 1, exactly.
        least = min(least, most)
        for index in range(begin, end):
            lower[components.states[index]], upper[components.states[index]] = least, most

        solved = least == most
        if not solved and end - begin == 1:
            state = components.states[begin]
            low = high = missing[state] / leaving * problem.of_missing
            for edge in range(offsets[state], offsets[state + 1]):
                if successors[edge] != state and weights[edge] > 0:
                    low += weights[edge] / leaving * lower[successors[edge]]
                    high += weights[edge] / leaving * upper[successors[edge]]
            terms = offsets[state + 1] - offsets[state] + 2
            low, high = _enclose(low, high, 2 * (problem.roundings + terms), 2 * terms)
            lower[state] = max(least, low)
            upper[state] = min(most, high)
            solved = True
        elif not solved and end - begin <= largest:
            solved = eliminate(problem, components.states[begin:end], space, _FREE_WORK)
        for index in range(begin, end):
            place[components.states[index]] = OUTSIDE
        if not solved:
            return component
    return len(components.offsets) - 1


@kernel
def eliminate(problem: Problem, states: States, space: Workspace, budget: int) -> bool:
    """Narrow the bounds of a component, whose `states` have their places. False if that costs too much.

    Each row in turn has its edges to earlier states replaced by those states' eliminated rows. It is left
    with later states, the weight of its exits, and that weight times their lower and their upper values.
    """
    offsets, successors, weights, missing = problem.rows
    ends, columns, values, scales, row_values, row_scales, row_owner, earlier, _ = space
    size = len(states)
    exits, low_column, high_column = size, size + 1, size + 2
    row_owner[: size + 3] = -1
    earlier[0] = 0
    used = ends[0] = 0
    roundings = 0.0  # with uncertain weights, an integer could overflow

    def add(row: int, column: int, value: float, scale: int, used: int) -> int:
        if column == row or value == 0:
            return used
        if row_owner[column] == row:
            value, scale = _add(row_values[column], row_scales[column], value, scale)
        elif column < row:
            _push(earlier, column)
        else:
            columns[used] = column
            used += 1
        row_owner[column], row_values[column], row_scales[column] = row, value, scale
        return used

    for row in range(size):
        state = states[row]
        if used + size + 3 > len(columns):
            return False
        degree = offsets[state + 1] - offsets[state]
        budget += _WORK_FOR_EACH_EDGE * degree
        roundings += 2 * (problem.roundings + degree + 3)
        weight, scale = _scaled(missing[state], 0)
        used = add(row, exits, weight, scale, used)
        used = add(row, low_column, weight * problem.of_missing, scale, used)
        used = add(row, high_column, weight * problem.of_missing, scale, used)
        for edge in range(offsets[state], offsets[state + 1]):
            successor = successors[edge]
            weight, scale = _scaled(weights[edge], 0)
            if problem.place[successor] != OUTSIDE:
                used = add(row, problem.place[successor], weight, scale, used)
                continue
            used = add(row, exits, weight, scale, used)
            for column, worth in (
                (low_column, problem.lower[successor]),
                (high_column, problem.upper[successor]),
            ):
                value, value_scale = _scaled(worth, scale)
                value, value_scale = _scaled(value * weight, value_scale)
                used = add(row, column, value, value_scale, used)

        while earlier[0]:
            other = _pop(earlier)
            weight, scale = row_values[other], row_scales[other]
            for entry in range(np.uint64(ends[other]), np.uint64(ends[other + 1])):
                at, value, value_scale = (
                    np.uint32(columns[entry]),
                    weight * values[entry],
                    scale + scales[entry],
                )
                if row_owner[at] == row and row_scales[at] == value_scale and value < _LARGE:
                    row_values[at] += value  # by far the commonest case
                else:
                    value, value_scale = _scaled(value, value_scale)
                    used = add(row, columns[entry], value, value_scale, used)
            roundings += 12
            budget -= ends[other + 1] - ends[other]
        if budget < 0:
            return False

        total, total_scale = _pivot(columns[ends[row] : used], exits, row_values, row_scales)
        for entry in range(ends[row], used):
            column = columns[entry]
            values[entry], scales[entry] = _scaled(
                row_values[column] / total, row_scales[column] - total_scale
            )
        ends[row + 1] = used

    _substitute(problem, states, space, roundings + used + 5 * size)
    return True


@kernel
def _substitute(problem: Problem, states: States, space: Workspace, roundings: float) -> None:
    """From the last row back to the first, each is a mixture of what is already known."""
    size = len(states)
    low, high = space.solution[: size + 3, 0], space.solution[: size + 3, 1]
    low[:] = high[:] = 0.0
    low[size + 1] = high[size + 2] = 1.0
    for row in range(size - 1, -1, -1):
        for entry in range(space.ends[row], space.ends[row + 1]):
            weight = _plain(space.values[entry], space.scales[entry])
            low[row] += weight * low[space.columns[entry]]
            high[row] += weight * high[space.columns[entry]]
    for row, state in enumerate(states):
        least, most = _enclose(low[row], high[row], roundings, 3 * space.ends[size])
        problem.lower[state], problem.upper[state] = (
            max(problem.lower[state], least),
            min(problem.upper[state], most),
        )


@kernel
def _enclose(low: float, high: float, roundings: float, specks: int) -> tuple[float, float]:
    """As `rounding.enclose`. Above 1e-280, one more rounding covers the specks, and is faster."""
    error = (roundings + 3) * EPS
    if error > 1:
        return 0.0, 1.0
    slack = specks * SPECK if low < 1e-280 else 0.0
    return low * (1 - error) - slack, high * (1 + error) + slack


@kernel
def _push(heap: NDArray[np.int32], value: int) -> None:
    """Onto a binary heap whose entry 0 is its size. `heapq` would need a list, and so an allocation."""
    heap[0] = hole = heap[0] + 1
    while hole > 1 and heap[hole // 2] > value:
        heap[hole], hole = heap[hole // 2], hole // 2
    heap[hole] = value


@kernel
def _pop(heap: NDArray[np.int32]) -> int:
    least = heap[1]
    last = heap[heap[0]]
    hole = 1
    heap[0] -= 1
    while 2 * hole <= heap[0]:
        child = 2 * hole + (2 * hole < heap[0] and heap[2 * hole + 1] < heap[2 * hole])
        if heap[child] >= last:
            break
        heap[hole], hole = heap[child], child
    heap[hole] = last
    return int(least)


# During elimination a number is value·2^(500·scale), with the value kept near 2^±250 at most. So nothing
# underflows, although the weight of a long unlikely path may be far below the smallest float.
_STEP, _LARGE, _SMALL = 2.0**500, 2.0**250, 2.0**-250


@kernel
def _scaled(value: float, scale: int) -> tuple[float, int]:
    while 0 < value < _SMALL:
        value, scale = value * _STEP, scale - 1
    if value >= _LARGE:
        return value / _STEP, scale + 1
    return value, scale


@kernel
def _plain(value: float, scale: int) -> float:
    """For a scale of at most 0."""
    for _ in range(min(-scale, 3)):
        value /= _STEP
    return value


@kernel
def _add(a: float, a_scale: int, b: float, b_scale: int) -> tuple[float, int]:
    scale = max(a_scale, b_scale)
    return _scaled(_plain(a, a_scale - scale) + _plain(b, b_scale - scale), scale)


@kernel
def _pivot(
    columns: NDArray[np.int32], last: int, values: Floats, scales: NDArray[np.int32]
) -> tuple[float, int]:
    """The sum of the columns up to `last`, compensated so that it costs two roundings at any length."""
    scale = -(2**30)
    for column in columns:
        if column <= last:
            scale = max(scale, scales[column])
    total = lost = 0.0
    for column in columns:
        if column <= last:
            term = _plain(values[column], scales[column] - scale)
            lost += min(total, term) - ((total + term) - max(total, term))
            total += term
    return _scaled(total + lost, scale)
