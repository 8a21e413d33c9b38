"""Components solved by sweeps of value iteration, with a guess at the other bound that is then proved.

Everything here maximises, so the least risk is found as the greatest of its negative. A policy attains each
`lower` value, and none exceeds an `upper` one. No policy may be able to stay in a component for ever.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel
from foldseal.reachability.components import Components
from foldseal.reachability.elimination import OUTSIDE
from foldseal.reachability.optimal.decisions import Decisions
from foldseal.reachability.rounding import EPS, FLOOR, UNDERFLOW, Floats, Offsets, States

_FREE_SWEEPS = 12
_FREE_WORK = 100_000
"""The first try at a component gets so many sweeps, and as many more as this count of edges pays for."""


class Problem(NamedTuple):
    decisions: Decisions
    of_missing: float
    lower: Floats
    upper: Floats
    """For each state that is solved. They are exactly 0 or ±1 only where the graph says so."""
    policy: Offsets
    """The row that each state takes."""
    place: NDArray[np.int32]
    """A state's index in the component at hand, or `OUTSIDE`."""


class Component(NamedTuple):
    """Its rows without their self-loops, each scaled so that its weights and its `exits` sum to 1."""

    choices: Offsets
    offsets: Offsets
    columns: States
    weights: Floats
    exits: Floats
    low: Floats
    high: Floats
    """What a row's exits contribute, by their lower and by their upper values."""
    origin: Offsets
    """Each row's number in the whole graph."""
    least: float
    most: float
    """Of the exits' values, of which every value in the component is a mixture."""
    inherited: float
    """The greatest relative gap of an exit."""
    error: float
    """The most that rounding does to a row's sum, relative to the size of its terms."""


class Solution(NamedTuple):
    """For the states of a `Component`."""

    lower: Floats
    upper: Floats
    policy: Offsets


@kernel
def settle(problem: Problem, components: Components, first: int, tolerances: Floats) -> int:
    """Solve the components from `first` on, as long as each is cheap. Returns the first that is not."""
    count = len(components.offsets) - 1
    index = _single_states(problem, components, first)
    while index < count:
        states = components.states[components.offsets[index] : components.offsets[index + 1]]
        # Models are numbered outward from their start, and values flow back.
        states[:] = np.sort(states)[::-1]
        component, solution = gather(problem, states)
        sweeps = _FREE_SWEEPS + _FREE_WORK // len(component.weights)
        closed = sweep(component, solution, tolerances[index], sweeps)
        scatter(problem, states, component, solution)
        if not closed:
            break
        index = _single_states(problem, components, index + 1)
    return index


@kernel
def _single_states(problem: Problem, components: Components, first: int) -> int:
    """Solve the components from `first` on while each is one state. Returns the first that is not."""
    choices, offsets, successors, weights, missing, roundings = problem.decisions
    _, of_missing, lower, upper, policy, _ = problem
    for index in range(first, len(components.offsets) - 1):
        if components.offsets[index + 1] - components.offsets[index] > 1:
            return index
        state = components.states[components.offsets[index]]
        best_low = best_high = -np.inf
        for row in range(np.uint64(choices[state]), np.uint64(choices[state + 1])):
            edges = range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)]))
            leaving = missing[row]
            least, most = (of_missing, of_missing) if leaving > 0 else (np.inf, -np.inf)
            for edge in edges:
                if successors[edge] != state:
                    leaving += weights[edge]
                    least, most = min(least, lower[successors[edge]]), max(most, upper[successors[edge]])
            if leaving == 0:  # to stay for ever is to be safe
                least = most = 0.0
            elif least < most:
                low = high = missing[row] / leaving * of_missing
                for edge in edges:
                    if successors[edge] != state:
                        low += weights[edge] / leaving * lower[successors[edge]]
                        high += weights[edge] / leaving * upper[successors[edge]]
                error = 2 * (roundings + len(edges) + 3) * EPS
                least = max(least, low - error * abs(low) - UNDERFLOW)
                most = min(most, high + error * abs(high) + UNDERFLOW)
            if least > best_low:
                best_low, policy[state] = least, row
            best_high = max(best_high, most)
        lower[state], upper[state] = best_low, best_high
    return len(components.offsets) - 1


@kernel
def gather(problem: Problem, states: States) -> tuple[Component, Solution]:
    """The component of these states, with the bounds that its exits alone give."""
    choices, offsets, successors, weights, missing, roundings = problem.decisions
    _, of_missing, lower, upper, _, place = problem
    rows = edges = 0
    for index, state in enumerate(states):
        place[state] = index
        rows += choices[state + 1] - choices[state]
        edges += offsets[choices[state + 1]] - offsets[choices[state]]
    own_choices, own_offsets = np.zeros(len(states) + 1, np.int64), np.zeros(rows + 1, np.int64)
    columns, shares = np.empty(edges, np.uint32), np.empty(edges)
    exits, low, high, origin = np.zeros(rows), np.zeros(rows), np.zeros(rows), np.empty(rows, np.int64)
    least, most, inherited = np.inf, -np.inf, 0.0
    rows = edges = longest = 0
    for index, state in enumerate(states):
        for row in range(choices[state], choices[state + 1]):
            leaving = missing[row]
            for edge in range(offsets[row], offsets[row + 1]):
                leaving += weights[edge] if successors[edge] != state else 0.0
            if leaving == 0:
                continue
            if missing[row] > 0:
                least, most = min(least, of_missing), max(most, of_missing)
                exits[rows] = missing[row] / leaving
                low[rows] = high[rows] = exits[rows] * of_missing
            for edge in range(offsets[row], offsets[row + 1]):
                successor, share = successors[edge], weights[edge] / leaving
                if place[successor] == OUTSIDE:
                    exits[rows] += share
                    low[rows] += share * lower[successor]
                    high[rows] += share * upper[successor]
                    least, most = min(least, lower[successor]), max(most, upper[successor])
                    gap = (upper[successor] - lower[successor]) / (abs(lower[successor]) + FLOOR)
                    inherited = max(inherited, gap)
                elif successor != state:
                    columns[edges], shares[edges] = place[successor], share
                    edges += 1
            longest = max(longest, offsets[row + 1] - offsets[row])
            origin[rows] = row
            rows += 1
            own_offsets[rows] = edges
        own_choices[index + 1] = rows
    place[states] = OUTSIDE
    error = (2 * roundings + 3 * longest + 8) * EPS
    arrays = own_choices, own_offsets[: rows + 1], columns[:edges], shares[:edges]
    by_row = exits[:rows], low[:rows], high[:rows], origin[:rows]
    solution = Solution(np.full(len(states), least), np.full(len(states), most), own_choices[:-1].copy())
    return Component(*arrays, *by_row, least, most, inherited, error), solution


@kernel
def scatter(problem: Problem, states: States, component: Component, solution: Solution) -> None:
    for index, state in enumerate(states):
        problem.lower[state], problem.upper[state] = solution.lower[index], solution.upper[index]
        problem.policy[state] = component.origin[solution.policy[index]]


@kernel
def sweep(component: Component, solution: Solution, tolerance: float, sweeps: int) -> bool:
    """Narrow the bounds. True once the component adds no more than `tolerance` to their relative gap."""
    lower, upper, policy = solution
    guess = np.empty(0)
    guessed_at = 0
    proved = False
    for count in range(sweeps):
        if (proved or count == 0) and is_closed(component, solution, tolerance):
            return True
        rise = _climb(component, lower, policy)
        if not proved and rise <= tolerance / 2 and count >= 2 * guessed_at:
            guess = np.minimum(lower + (component.inherited + tolerance / 2) * (np.abs(lower) + FLOOR), upper)
            guessed_at = count + 4
        if proved:
            descend(component, upper)
        elif guessed_at and descend(component, guess):
            proved = True
            upper[:] = np.minimum(upper, guess)
    return is_closed(component, solution, tolerance)


@kernel
def is_closed(component: Component, solution: Solution, tolerance: float) -> bool:
    allowed = min(component.inherited, 1.0) + tolerance
    for lower, upper in zip(solution.lower, solution.upper):  # noqa: B905  # numba has no `strict`
        if upper - lower > allowed * (abs(lower) + FLOOR):
            return False
    return True


@kernel
def _climb(component: Component, lower: Floats, policy: Offsets) -> float:
    """One sweep, rounded down. A state takes the row that raised it. Returns the greatest relative rise."""
    choices, offsets, columns, weights, _, low, _, _, _, _, _, error = component
    rise = 0.0
    for state in range(len(lower)):
        best, chosen = -np.inf, 0
        for row in range(np.uint64(choices[state]), np.uint64(choices[state + 1])):
            value = low[row]
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)])):
                value += weights[entry] * lower[columns[entry]]
            if value > best:
                best, chosen = value, int(row)
        best -= error * abs(best) + UNDERFLOW
        if best > lower[state]:
            rise = max(rise, (best - lower[state]) / (abs(best) + FLOOR))
            lower[state], policy[state] = best, chosen
    return rise


@kernel
def descend(component: Component, values: Floats) -> bool:
    """One sweep, rounded up. If it raises no value, then no policy exceeds them, and it returns True.

    A row's gain is a sum of differences. So it has no error where values are level, as they are wherever a
    policy can linger.
    """
    choices, offsets, columns, weights, exits, _, high, _, _, most, _, error = component
    holds = True
    for state in range(len(values)):
        value, best = values[state], -np.inf
        for row in range(np.uint64(choices[state]), np.uint64(choices[state + 1])):
            gain, size = high[row] - exits[row] * value, abs(high[row]) + exits[row] * abs(value)
            level = exits[row] == 0
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)])):
                difference = values[columns[entry]] - value
                gain += weights[entry] * difference
                size += weights[entry] * abs(difference)
                level &= difference <= 0
            gain += error * size + UNDERFLOW
            best = max(best, min(gain, 0.0) if level else gain)
        moved = value + best
        if moved - value < best:
            moved = np.nextafter(moved, np.inf)
        values[state] = min(moved, most)
        holds &= values[state] <= value
    return holds
