"""A small component that is too stiff for floating point, solved by policy iteration in fractions."""

from fractions import Fraction

import numpy as np

from foldseal.reachability.optimal.sweeps import Problem
from foldseal.reachability.rounding import EPS, UNDERFLOW, Floats, States

MOST_EDGES = 5000
_MOST_WORK = 100_000_000
"""In bits of the results of multiplications."""

_EXITS, _WORTH = -1, -2

Row = dict[int, Fraction]
"""Weights by the place of their state, with the weight of the exits and what those contribute."""


class _TooCostlyError(Exception):
    pass


def solve_exactly(problem: Problem, states: States, least: float) -> bool:
    """Narrow the bounds of a component whose lowest exit is `least`. False if that costs too much."""
    try:
        lower, policy = _Iteration(problem, states, problem.lower).run()
        upper, _ = _Iteration(problem, states, problem.upper).run()
    except _TooCostlyError:
        return False
    error = (2 * problem.decisions.roundings * len(states) + 2) * EPS
    if error > 1:
        return False
    lower, upper = lower - error * np.abs(lower) - UNDERFLOW, upper + error * np.abs(upper) + UNDERFLOW
    problem.lower[states], problem.policy[states] = np.maximum(lower, least), policy
    problem.upper[states] = np.minimum(problem.upper[states], upper)
    return True


class _Iteration:
    def __init__(self, problem: Problem, states: States, outside: Floats) -> None:
        choices, offsets, successors, weights, missing, _ = problem.decisions
        place = {state: index for index, state in enumerate(states.tolist())}
        self._work = 0
        self._rows: list[dict[int, Row]] = []
        for state in place:
            self._rows.append({})
            for number in range(choices[state], choices[state + 1]):
                lost = Fraction(missing[number])
                row = {_EXITS: lost, _WORTH: lost * Fraction(problem.of_missing)}
                for edge in range(offsets[number], offsets[number + 1]):
                    weight, successor = Fraction(weights[edge]), int(successors[edge])
                    column = place.get(successor, _EXITS)
                    row[column] = row.get(column, 0) + weight
                    row[_WORTH] += weight * Fraction(outside[successor]) if column == _EXITS else 0
                if scaled := _without_loop(row, place[state]):
                    self._rows[-1][number] = scaled
        self._policy: list[int] = problem.policy[states].tolist()

    def run(self) -> tuple[Floats, list[int]]:
        while True:
            values = self._values()
            improved = False
            for state, rows in enumerate(self._rows):
                worth = {number: self._worth(row, values) for number, row in rows.items()}
                if worth[best := max(worth, key=worth.__getitem__)] > values[state]:
                    self._policy[state], improved = best, True
            if not improved:
                return np.array([float(values[state]) for state in range(len(self._rows))]), self._policy

    def _values(self) -> Row:
        """Of the policy, by eliminating one state after another."""
        reduced: list[Row] = []
        for state, number in enumerate(self._policy):
            row = dict(self._rows[state][number])
            while (other := min((key for key in row if 0 <= key < state), default=None)) is not None:
                weight = row.pop(other)
                for column, share in reduced[other].items():
                    row[column] = row.get(column, 0) + self._times(weight, share)
            reduced.append(_without_loop(row, state))
        values = {_EXITS: Fraction(0), _WORTH: Fraction(1)}
        for state in reversed(range(len(reduced))):
            values[state] = self._worth(reduced[state], values)
        return values

    def _worth(self, row: Row, values: Row) -> Fraction:
        return sum((self._times(weight, values[column]) for column, weight in row.items()), Fraction(0))

    def _times(self, one: Fraction, other: Fraction) -> Fraction:
        product = one * other
        self._work += 1000 + product.denominator.bit_length()
        if self._work > _MOST_WORK:
            raise _TooCostlyError
        return product


def _without_loop(row: Row, state: int) -> Row:
    """Scaled to sum to 1. It is empty if the row has nothing but its loop."""
    leaving = sum(weight for column, weight in row.items() if column not in (state, _WORTH))
    return {column: weight / leaving for column, weight in row.items() if column != state and leaving}
