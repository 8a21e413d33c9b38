"""A transition graph: for each state and each of its actions, a distribution over successors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from foldseal.compiling import kernel
from foldseal.errors import InputError
from foldseal.integer_codes import Array, first_true
from foldseal.reachability.rounding import ROUNDOFF, Floats, Offsets, States
from foldseal.reachability.start import Start

MOST_STATES = 2**31 - 4
MOST_UNCERTAINTY = 1e-3

ARRAYS = ("choices", "offsets", "successors", "probabilities")

GymnasiumTable = Mapping[int, Mapping[int, Sequence[tuple[float, int, float, bool]]]]
"""By state and action, each outcome's probability, successor and reward, and whether it terminates."""


class EdgeError(InputError):
    """A fault at one edge, which a reader can trace to its line."""

    def __init__(self, edge: int, message: str) -> None:
        super().__init__(message)
        self.edge = edge


@dataclass(frozen=True, eq=False)
class Graph:
    """Compressed rows, one for each action of each state. A row may sum to less than 1: the rest is unknown.

    Everything is checked here, since the kernels check nothing.
    """

    choices: Offsets
    """(states + 1,): where each state's rows begin."""
    offsets: Offsets
    """(rows + 1,): where each row's edges begin."""
    successors: States
    probabilities: Floats
    uncertainty: float = 0.0
    """The most by which a true probability differs from the given one, relative. Each row keeps its sum."""

    def __post_init__(self) -> None:
        if not 0 <= self.uncertainty <= MOST_UNCERTAINTY:
            raise InputError(f"The uncertainty must be from 0 to {MOST_UNCERTAINTY}, not {self.uncertainty}.")
        arrays = {name: np.asarray(getattr(self, name)) for name in ARRAYS}
        for name, array in arrays.items():
            if array.ndim != 1 or array.dtype.kind not in ("fiu" if name == "probabilities" else "iu"):
                raise InputError(
                    f"`{name}` must be a vector of the right type, not {array.dtype}{array.shape}."
                )
        choices, offsets, successors, probabilities = arrays.values()
        if len(successors) != len(probabilities):
            raise InputError("There must be one probability for each successor.")
        rows = len(offsets) - 1
        for name, steps, end in (("offsets", offsets, len(successors)), ("choices", choices, rows)):
            if len(steps) < 1 or steps[0] != 0 or steps[-1] != end or np.any(steps[1:] < steps[:-1]):
                raise InputError(f"`{name}` must rise from 0 to {end}.")
        if not self.states or max(self.states, rows) > MOST_STATES:
            raise InputError(
                f"A graph must have from 1 to {MOST_STATES:,} states, and no more rows than that."
            )

        for name, dtype in zip(ARRAYS, (np.int64, np.int64, np.uint32, np.float64), strict=True):
            object.__setattr__(self, name, np.require(arrays[name], dtype, ["C", "A", "W"]))
        self._check_edges(successors)

    @property
    def states(self) -> int:
        return len(self.choices) - 1

    @property
    def actions(self) -> int:
        """The most that any state has."""
        return int(np.diff(self.choices).max())

    @classmethod
    def from_edges(
        cls,
        states: int,
        actions: ArrayLike,
        state: ArrayLike,
        action: ArrayLike,
        successor: ArrayLike,
        probability: ArrayLike,
    ) -> "Graph":
        """From four columns with an entry for each edge, in any order.

        actions: how many each state has, as one number or one for each state.
        """
        if not np.shape(state) == np.shape(action) == np.shape(successor) == np.shape(probability):
            raise InputError("The four columns of the edges must be equally long.")
        choices, offsets, order = arrange(states, actions, state, action)
        target = _indices(successor)
        try:
            return cls(choices, offsets, target[order], np.asarray(probability, dtype=np.float64)[order])
        except EdgeError as error:
            raise EdgeError(int(order[error.edge]), str(error)) from None

    @classmethod
    def from_gymnasium(cls, table: GymnasiumTable, start: ArrayLike | None = None) -> "Graph":
        """From `env.unwrapped.P`. A state in which episodes terminate becomes absorbing.

        That is right unless an episode can also pass through such a state, which is refused. Given the
        `start`, a state or a distribution, only the states that it can lead to are held to this.
        """
        steps = [
            (state, action, successor, probability, terminated)
            for state, choices in table.items()
            for action, outcomes in choices.items()
            for probability, successor, _, terminated in outcomes
            if probability != 0
        ]
        final = {successor for _, _, successor, _, terminated in steps if terminated}
        if not steps:
            raise InputError("The table has no transitions.")
        pending = list(table.keys() - final) if start is None else Start.of(start, len(table)).states.tolist()
        seen = set(pending)
        for state in pending:
            outcomes = [outcome for choice in table.get(state, {}).values() for outcome in choice]
            if state in final and any(p and successor != state for p, successor, _, _ in outcomes):
                raise InputError(
                    f"Some episodes end in state {state} and others go on from it, so it cannot be made "
                    "absorbing. If none that starts properly does so, pass the start distribution."
                )
            onward = {successor for p, successor, _, terminated in outcomes if p and not terminated} - seen
            seen |= onward
            pending.extend(onward)
        edges = [(s, a, s if s in final else successor, p) for s, a, successor, p, _ in steps]
        return cls.from_edges(len(table), max(map(len, table.values())), *zip(*edges, strict=True))

    def deficits(self, first: int = 0, last: int | None = None) -> Floats:
        """1 less the sum of each of these rows, to full relative accuracy."""
        return row_deficits(self.offsets[first : None if last is None else last + 1], self.probabilities)

    def expect(self, values: Floats) -> Floats:
        """For each row, the expected value of the successor, with missing mass worth 0."""
        rows = len(self.offsets) - 1
        row = np.repeat(np.arange(rows), np.diff(self.offsets))
        return np.bincount(row, self.probabilities * values[self.successors], rows).astype(np.float64)

    def _check_edges(self, given: Array) -> None:
        if (edge := first_true((given < 0) | (given >= self.states))) is not None:
            raise self._fault(edge, f"leads to state {given[edge]}, but the last is {self.states - 1}")
        valid = (self.probabilities >= 0) & (self.probabilities < np.inf)
        if (edge := first_true(~valid)) is not None:
            raise self._fault(edge, f"has the probability {self.probabilities[edge]}")
        deficits = self.deficits()
        if (row := first_true(~(deficits >= -ROUNDOFF))) is not None:
            problem = f"has probabilities that sum to {1 - deficits[row]}, over 1"
            if deficits[row] > -1e-5:
                problem += ". If they were rounded, give more digits: 17 lose nothing"
            raise self._fault(int(self.offsets[row]), problem)

    def _fault(self, edge: int, problem: str) -> EdgeError:
        row = np.searchsorted(self.offsets, edge, side="right") - 1
        state = np.searchsorted(self.choices, row, side="right") - 1
        action = f", action {row - self.choices[state]}" if self.actions > 1 else ""
        return EdgeError(edge, f"State {state}{action} {problem}.")


def arrange(
    states: int, actions: ArrayLike, state: ArrayLike, action: ArrayLike
) -> tuple[Offsets, Offsets, Offsets]:
    """A graph's `choices` and `offsets`, and the order that sorts the edges into its rows."""
    if np.shape(actions) not in ((), (states,)):
        raise InputError(f"`actions` must be one number, or one for each of {states} states.")
    counts = np.broadcast_to(_indices(actions), states)
    origin, choice = _indices(state), _indices(action)
    if (edge := first_true((origin < 0) | (origin >= states))) is not None:
        raise EdgeError(edge, f"There is no state {origin[edge]}: the last is {states - 1}.")
    if (edge := first_true((choice < 0) | (choice >= counts[origin]))) is not None:
        raise EdgeError(edge, f"State {origin[edge]} has no action {choice[edge]}.")
    choices = np.concatenate([[0], np.cumsum(counts)])
    row = choices[origin] + choice
    offsets = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=choices[-1]))])
    return choices, offsets, np.argsort(row, kind="stable")


def _indices(column: ArrayLike) -> Array:
    array = np.asarray(column)
    if array.dtype.kind not in "iu" and array.size:
        raise InputError(f"States and actions must be integers, not {array.dtype}.")
    return array.astype(np.int64, copy=False)


@kernel
def row_deficits(offsets: Offsets, probabilities: Floats) -> Floats:
    """1 less the sum of each row, in two words of precision: nearly all of the sum cancels."""
    deficits = np.empty(len(offsets) - 1)
    for row in range(len(deficits)):
        high, low = 1.0, 0.0
        for edge in range(offsets[row], offsets[row + 1]):
            high, error = _two_sum(high, -probabilities[edge])
            high, low = _two_sum(high, low + error)
        deficits[row] = high
    return deficits


@kernel
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)
