"""The least or the greatest P(unsafe within h steps), for every h up to a horizon, by backward induction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel
from foldseal.errors import InputError
from foldseal.reachability.chain import Roundoff
from foldseal.reachability.finite import Curve
from foldseal.reachability.optimal.decisions import Decisions, components_of, worths_of_missing
from foldseal.reachability.rounding import EPS, SPECK, Floats, Mask, Offsets, States, enclose
from foldseal.reachability.start import Start

MOST_ENTRIES = 2_000_000_000
"""Of a policy's table: steps × states × actions."""

Actions = NDArray[np.int32]


class _Packed(NamedTuple):
    """The rows of the states at risk, with their edges to one another. One more column is always worth 0."""

    choices: Offsets
    offsets: Offsets
    columns: States
    weights: Floats
    falls: Floats
    """Each row's chance of turning unsafe at once."""


def optimal_curve(
    decisions: Decisions, unsafe: Mask, start: Start, horizon: int, greatest: bool, roundoff: Roundoff
) -> Curve:
    """Each entry has its own best policy, which knows the steps that are left."""
    nothing = np.empty((0, 0), np.int32)
    ends = [
        _induct(decisions, unsafe, start, horizon, greatest, of_missing, nothing)
        for of_missing in worths_of_missing(decisions, start)
    ]
    longest = int(np.diff(decisions.offsets).max()) if horizon else 0
    roundings = (2 * decisions.roundings + 3 * longest + 4) * np.arange(horizon + 1.0)
    roundings += len(start.states) + start.ROUNDINGS + 2
    lower, upper = enclose(ends[0], ends[-1], roundings, 3 * (longest + 1) * horizon + len(start.states))
    upper[ends[-1] == 0] = 0
    complete = bool(ends[0][-1] == ends[-1][-1])
    return Curve(np.maximum.accumulate(lower), upper, complete, float(roundings[-1] * EPS), roundoff)


def optimal_actions(
    decisions: Decisions, unsafe: Mask, start: Start, horizon: int, greatest: bool
) -> Actions:
    """(horizon, states): entry k − 1 is the action to take with k steps left."""
    if (entries := horizon * len(unsafe) * int(np.diff(decisions.choices).max())) > MOST_ENTRIES:
        raise InputError(
            f"That policy would have {entries:,} entries (steps × states × actions), and the limit is "
            f"{MOST_ENTRIES:,}."
        )
    actions = np.zeros((horizon, len(unsafe)), np.int32)
    _induct(decisions, unsafe, start, horizon, greatest, 0.0 if greatest else 1.0, actions)
    return actions


def _induct(
    decisions: Decisions,
    unsafe: Mask,
    start: Start,
    horizon: int,
    greatest: bool,
    of_missing: float,
    actions: Actions,
) -> Floats:
    """The computed risks. One is 0 only if the graph says so."""
    risks = np.full(horizon + 1, start.weights[unsafe[start.states]].sum() + start.missing * of_missing)
    if horizon:
        states = np.sort(components_of(decisions, unsafe, start.states, bool(of_missing)).states)
        column = np.full(len(unsafe), len(states), dtype=np.uint32)
        column[states] = np.arange(len(states))
        packed = _pack(decisions, unsafe, of_missing, states, column)
        sense = 1.0 if greatest else -1.0
        _steps(packed, sense, column[start.states], start.weights, risks, states, actions)
    return risks


@kernel
def _pack(decisions: Decisions, unsafe: Mask, of_missing: float, states: States, column: States) -> _Packed:
    choices, offsets, successors, weights, missing, _ = decisions
    packed = _Packed(
        np.zeros(len(states) + 1, np.int64),
        np.zeros(len(offsets), np.int64),
        np.empty(len(weights), np.uint32),
        np.empty(len(weights)),
        np.empty(len(missing)),
    )
    rows = edges = 0
    for index, state in enumerate(states):
        for row in range(choices[state], choices[state + 1]):
            total, falls = missing[row], missing[row] * of_missing
            for edge in range(offsets[row], offsets[row + 1]):
                total += weights[edge]
            for edge in range(offsets[row], offsets[row + 1]):
                falls += weights[edge] * unsafe[successors[edge]]
                if column[successors[edge]] < len(states):
                    packed.columns[edges] = column[successors[edge]]
                    packed.weights[edges] = weights[edge] / total
                    edges += 1
            packed.falls[rows] = falls / total
            rows += 1
            packed.offsets[rows] = edges
        packed.choices[index + 1] = rows
    return packed


@kernel
def _steps(
    packed: _Packed,
    sense: float,
    openings: States,
    shares: Floats,
    risks: Floats,
    states: States,
    actions: Actions,
) -> None:
    """Add the risk from the `openings` to each of `risks`, and fill in `actions` unless it is empty."""
    choices, offsets, columns, weights, falls = packed
    before, after = np.zeros(len(states) + 1), np.zeros(len(states) + 1)
    changing = True
    for step in range(1, len(risks)):
        if changing or len(actions):
            changing = False
            for state in range(len(states)):
                best, chosen = -np.inf, 0
                for row in range(np.uint64(choices[state]), np.uint64(choices[state + 1])):
                    value, highest = falls[row], 0.0
                    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)])):
                        value += weights[entry] * before[columns[entry]]
                        highest = max(highest, before[columns[entry]])
                    value = sense * max(value, min(highest, SPECK))  # an underflow must not pass for safety
                    if value > best:
                        best, chosen = value, int(row)
                after[state] = abs(best)
                changing |= after[state] != before[state]
                if len(actions):
                    actions[step - 1, states[state]] = chosen - choices[state]
            before, after = after, before
        for index, state in enumerate(openings):
            risks[step] += max(shares[index] * before[state], min(before[state], SPECK))
