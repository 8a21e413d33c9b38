"""The Markov chain that a stationary policy induces on a graph."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldseal.compiling import kernel
from foldseal.errors import InputError
from foldseal.reachability.graph import Graph
from foldseal.reachability.policy import Policy
from foldseal.reachability.rounding import EPS, NORMAL, ROUNDOFF, Floats, Offsets, States

_BLOCK_ROWS = 1 << 15
"""Rows composed at a time, so that no joint policy is ever held whole."""


class Roundoff(NamedTuple):
    """The rows that missed 1 by at most 1e-12, and were normalised."""

    largest: float = 0.0
    rows: int = 0

    def including(self, other: "Roundoff") -> "Roundoff":
        return Roundoff(max(self.largest, other.largest), self.rows + other.rows)


class Rows(NamedTuple):
    """A chain's arrays, as the kernels take them. An edge may have weight 0, and may be repeated."""

    offsets: Offsets
    successors: States
    weights: Floats
    missing: Floats
    """(states,): the mass that leaves the known graph."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Made by `induce`."""

    rows: Rows
    roundings: int
    """The most by which a weight, or a missing mass, differs from the exact chain's."""
    roundoff: Roundoff
    uncertainty: float = 0.0
    """The graph's, which `roundings` includes."""

    @property
    def states(self) -> int:
        return len(self.rows.missing)

    @cached_property
    def complete(self) -> bool:
        return not self.rows.missing.any()

    @cached_property
    def positive(self) -> bool:
        """Whether no edge has the weight 0."""
        return bool(self.rows.weights.min(initial=1) > 0)

    def as_graph(self) -> Graph:
        return Graph(np.arange(self.states + 1), *self.rows[:3], self.uncertainty)


def induce(graph: Graph, policy: Policy | ArrayLike | None = None) -> Chain:
    """Compose `graph` with a stationary `policy`. A graph with one action in each state needs none.

    Edges that share a successor are merged where that saves memory. Otherwise the chain shares the graph's
    successors. So it takes at most 8 bytes an edge and 16 a state, and 4 more a state while it is built.
    """
    policy = as_policy(graph, policy)
    if policy.horizon is not None:
        raise InputError("A policy that depends on the steps left induces no single chain.")
    arrays = graph.choices, graph.offsets, graph.successors, graph.probabilities
    edges = len(graph.successors)
    offsets = graph.offsets
    successors = graph.successors
    slots = np.empty(0, dtype=np.int32)
    repeats = 0
    if policy.actions > 1 or len(graph.offsets) != len(graph.choices):
        offsets = np.zeros(graph.states + 1, dtype=np.int64)
        slots = np.full(graph.states, -1, dtype=np.int32)
        repeats = max(
            _count(*arrays, first, joint, slots, offsets) for first, joint in _blocks(graph, policy)
        )
        if 12 * offsets[-1] <= 8 * edges:
            successors = np.empty(offsets[-1], dtype=np.uint32)
            slots.fill(-1)
        else:
            slots = np.empty(0, dtype=np.int32)
            repeats = 0
            np.take(graph.offsets, graph.choices, out=offsets, mode="clip")

    rows = Rows(offsets, successors, np.zeros(len(successors)), np.zeros(graph.states))
    roundoff = Roundoff()
    longest = 0
    for first, joint in _blocks(graph, policy):
        span = int(graph.choices[first]), int(graph.choices[first + len(joint)])
        roundoff = roundoff.including(
            Roundoff(*_compose(*arrays, graph.deficits(*span), first, joint, slots, rows))
        )
        longest = max(longest, int(np.diff(graph.offsets[span[0] : span[1] + 1]).max(initial=0)))
    # A missing mass is a sum of deficits, of which at most two thirds cancel.
    roundings = 3 * (policy.roundings + policy.actions + 2 + longest // 1000) + repeats
    return Chain(rows, roundings + math.ceil(graph.uncertainty / (EPS / 2)), roundoff, graph.uncertainty)


def as_policy(graph: Graph, policy: Policy | ArrayLike | None) -> Policy:
    actions = max(graph.actions, 1)
    if policy is None:
        if actions > 1:
            raise InputError(
                f"This graph has up to {actions} actions in a state, so it needs a policy. For the least "
                "or the greatest risk of any policy, ask for it `over` min or max."
            )
        policy = np.broadcast_to(1.0, (graph.states, 1))
    policy = policy if isinstance(policy, Policy) else Policy(policy)
    if (policy.states, policy.actions) != (graph.states, actions):
        raise InputError(
            f"The policy has {policy.states} states and {policy.actions} actions, but the graph has "
            f"{graph.states} and {actions}."
        )
    return policy


def _blocks(graph: Graph, policy: Policy) -> Iterator[tuple[int, Floats]]:
    step = max(1, _BLOCK_ROWS // policy.actions)
    for first in range(0, graph.states, step):
        last = min(first + step, graph.states)
        joint = policy.joint(first, last)
        available = np.diff(graph.choices[first : last + 1])[:, None]
        absent = (joint > 0) & (np.arange(policy.actions) >= available) & (available > 0)
        if absent.any():
            index, action = np.argwhere(absent)[0]
            raise InputError(
                f"The policy takes action {action} in state {first + index}, which has no such action."
            )
        yield first, joint


@kernel
def _count(
    choices: Offsets,
    offsets: Offsets,
    successors: States,
    probabilities: Floats,
    first: int,
    joint: Floats,
    last_row: NDArray[np.int32],
    merged: Offsets,
) -> int:
    """Fill in the offsets of the `merged` rows. Returns the most repeats within one state's actions."""
    most = 0
    for state in range(first, first + len(joint)):
        distinct = repeated = 0
        for row in range(choices[state], choices[state + 1]):
            if joint[state - first, row - choices[state]] > 0:
                for edge in range(offsets[row], offsets[row + 1]):
                    if probabilities[edge] > 0:
                        distinct += last_row[successors[edge]] < choices[state]
                        repeated += last_row[successors[edge]] == row
                        last_row[successors[edge]] = row
        merged[state + 1] = merged[state] + distinct
        most = max(most, repeated)
    return most


@kernel
def _compose(
    choices: Offsets,
    offsets: Offsets,
    successors: States,
    probabilities: Floats,
    deficits: Floats,
    first: int,
    joint: Floats,
    slots: NDArray[np.int32],
    chain: Rows,
) -> tuple[float, int]:
    """Fill in the rows of `chain`, merged if there are `slots`: −1, or a successor's place in the row."""
    largest, normalised = 0.0, 0
    for state in range(first, first + len(joint)):
        begin = chain.offsets[state]
        filled = 0
        underflowed = 0
        deficit = 0.0 if choices[state] < choices[state + 1] else 1.0
        for row in range(choices[state], choices[state + 1]):
            share = joint[state - first, row - choices[state]]
            deficit += share * deficits[row - choices[first]]
            for edge in range(offsets[row], offsets[row + 1]):
                if share == 0 or probabilities[edge] == 0:
                    continue
                place, successor = edge, successors[edge]
                if len(slots):
                    if slots[successor] < 0:
                        slots[successor] = filled
                        chain.successors[begin + filled] = successor
                        filled += 1
                    place = begin + slots[successor]
                weight = share * probabilities[edge]
                if weight < NORMAL:
                    underflowed += 1
                else:
                    chain.weights[place] += weight
        for place in range(begin, begin + filled):
            slots[chain.successors[place]] = -1

        if abs(deficit) <= ROUNDOFF or deficit < 0:
            largest = max(largest, abs(deficit))
            normalised = normalised + (deficit != 0)
            chain.weights[begin : chain.offsets[state + 1]] /= 1 - deficit
            deficit = 0.0
        # An edge too faint for a float may lead anywhere, so it counts as missing, rounded up.
        chain.missing[state] = deficit + 2 * NORMAL * underflowed
    return largest, normalised
