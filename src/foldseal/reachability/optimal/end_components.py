"""Where a policy can stay for ever. Only the graph decides that, so no rounding plays a part."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel
from foldseal.reachability.components import Components
from foldseal.reachability.optimal.decisions import Decisions, components_of, owners, starts
from foldseal.reachability.rounding import Mask, Offsets, States

Labels = NDArray[np.int64]


class Merged(NamedTuple):
    """The decisions with each maximal end component as one state, which has the rows of all its members."""

    decisions: Decisions
    leader: Labels
    """For each state, the one that stands for it."""
    origin: Offsets
    """For each row, its number before the merge."""
    inner: Mask
    """For each row before the merge, whether it stays in its end component."""


def merge_end_components(decisions: Decisions, components: Components) -> Merged | None:
    """None if no end component has more than one state."""
    size = len(decisions.choices) - 1
    owner = owners(decisions)
    leader, cyclic = _leaders(components, size)
    inner = rows_within(decisions, cyclic, leader)
    while True:
        staying(decisions, owner, cyclic, inner, np.zeros(size, dtype=bool))
        if not inner.any():
            return None
        left = decisions._replace(weights=decisions.weights * inner.repeat(np.diff(decisions.offsets)))
        everywhere = left._replace(missing=inner.astype(np.float64))
        leader, cyclic = _leaders(components_of(everywhere, np.zeros(size, bool), owner[inner], True), size)
        if not len(cyclic):
            return None
        before, inner = inner, inner & rows_within(decisions, owner[inner], leader)
        if np.array_equal(before, inner):
            break
        inner &= np.isin(owner, cyclic, kind="table")

    origin = np.argsort(leader[owner], kind="stable")
    lengths = np.diff(decisions.offsets)[origin]
    offsets = starts(lengths)
    edges = np.arange(offsets[-1]) + (decisions.offsets[origin] - offsets[:-1]).repeat(lengths)
    merged = Decisions(
        starts(np.bincount(leader[owner], minlength=size)),
        offsets,
        leader[decisions.successors[edges]].astype(np.uint32),
        decisions.weights[edges],
        decisions.missing[origin],
        decisions.roundings,
    )
    return Merged(merged, leader, origin, inner)


def unmerged_policy(decisions: Decisions, merged: Merged, rows: Offsets) -> Offsets:
    """Within an end component, head for the state whose row was chosen for all of it."""
    owner = owners(decisions)
    chosen = merged.origin[rows[np.diff(merged.decisions.choices) > 0]]
    policy = decisions.choices[:-1].copy()
    policy[owner[chosen]] = chosen
    _head_for(decisions, owner, merged.inner, owner[chosen], policy)
    return policy


def _leaders(components: Components, size: int) -> tuple[Labels, States]:
    """One state of each state's component, and the states of the components that have several."""
    sizes = np.diff(components.offsets)
    leader = np.arange(size)
    leader[components.states] = components.states[components.offsets[:-1]].repeat(sizes)
    return leader, components.states[(sizes > 1).repeat(sizes)]


@kernel
def rows_within(decisions: Decisions, states: States, label: Labels) -> Mask:
    """The complete rows of these states whose successors all have the state's own label."""
    choices, offsets, successors, _, missing, _ = decisions
    within = np.zeros(len(missing), np.bool_)
    for state in states:
        for row in range(choices[state], choices[state + 1]):
            stays = missing[row] == 0
            for edge in range(offsets[row], offsets[row + 1]):
                stays &= label[successors[edge]] == label[state]
            within[row] = stays
    return within


@kernel
def staying(decisions: Decisions, owner: States, states: States, kept: Mask, lost: Mask) -> None:
    """Drop from `kept` each row that may lead to a `lost` state. Any of `states` with none left is lost."""
    choices, offsets, successors, _, _, _ = decisions
    left = np.zeros(len(lost), np.int64)
    pending = np.empty(len(states), np.uint32)
    count = 0
    for state in states:
        for row in range(choices[state], choices[state + 1]):
            for edge in range(offsets[row], offsets[row + 1]):
                kept[row] &= not lost[successors[edge]]
            left[state] += kept[row]
        if left[state] == 0:
            lost[state] = True
            pending[count] = state
            count += 1
    begins, incoming = _incoming(decisions, kept)
    while count:
        count -= 1
        state = pending[count]
        for entry in range(begins[state], begins[state + 1]):
            row = incoming[entry]
            if kept[row]:
                kept[row] = False
                left[owner[row]] -= 1
                if left[owner[row]] == 0:
                    lost[owner[row]] = True
                    pending[count] = owner[row]
                    count += 1


@kernel
def _head_for(decisions: Decisions, owner: States, usable: Mask, targets: States, policy: Offsets) -> None:
    """Each state that can reach a target by `usable` rows takes the one that is likeliest to get nearer."""
    choices, offsets, successors, weights, _, _ = decisions
    begins, incoming = _incoming(decisions, usable)
    distance = np.full(len(policy), len(policy))
    queue = np.empty(len(policy), np.uint32)
    count = len(targets)
    queue[:count], distance[targets] = targets, 0
    index = 0
    while index < count:
        state = queue[index]
        index += 1
        for row in incoming[begins[state] : begins[state + 1]]:
            if distance[owner[row]] == len(policy):
                distance[owner[row]] = distance[state] + 1
                queue[count] = owner[row]
                count += 1
    for state in queue[len(targets) : count]:
        best = 0.0
        for row in range(choices[state], choices[state + 1]):
            nearer = 0.0
            for edge in range(offsets[row], offsets[row + 1]):
                nearer += weights[edge] * (distance[successors[edge]] < distance[state])
            if usable[row] and nearer > best:
                best, policy[state] = nearer, row


@kernel
def _incoming(decisions: Decisions, kept: Mask) -> tuple[Offsets, States]:
    """For each state, the `kept` rows that may lead to it."""
    choices, offsets, successors, _, _, _ = decisions
    counts = np.zeros(len(choices) + 1, np.int64)
    for row in range(len(kept)):
        if kept[row]:
            for edge in range(offsets[row], offsets[row + 1]):
                counts[successors[edge] + 2] += 1
    begins = np.cumsum(counts)
    incoming = np.empty(begins[-1], np.uint32)
    for row in range(len(kept)):
        if kept[row]:
            for edge in range(offsets[row], offsets[row + 1]):
                incoming[begins[successors[edge] + 1]] = row
                begins[successors[edge] + 1] += 1
    return begins, incoming
