"""The strongly connected components that matter, each after all that it leads to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel
from foldseal.reachability.chain import Chain, Rows
from foldseal.reachability.rounding import Mask, Offsets, States

_AT_RISK, _HARMLESS = 2**31 - 1, 2**31 - 2
"""What a state's visit number becomes once its component is closed."""

_STRETCH = 1 << 16
"""The states that a search visits between two reports."""


class Components(NamedTuple):
    states: States
    """Component after component, each with its deepest state first and the one it was entered by last."""
    offsets: Offsets


class _Search(NamedTuple):
    """Where it stands, so that it can go on."""

    number: NDArray[np.int32]
    """For each state, when it was first visited, or 0."""
    path: States
    lowest: NDArray[np.int32]
    risky: Mask
    next_edge: Offsets
    """For each depth of the `path`."""
    stack: States
    ordered: States
    ends: Offsets
    counts: Offsets
    """The root at hand, the depth, the state to enter, and the states visited, stacked and placed. Then the
    components found."""


def risky_components(chain: Chain, unsafe: Mask, roots: States) -> Components:
    """Of the safe states that `roots` can reach, those that can reach an unsafe state or missing mass.

    The risk of every other such state is exactly 0.
    """
    *_, components = components_so_far(chain, unsafe, roots)
    return components


def components_so_far(chain: Chain, unsafe: Mask, roots: States) -> Iterator[Components]:
    """Ever more of the `risky_components`, as they are found. The last has them all."""
    count = len(unsafe)
    search = _Search(
        number=np.where(unsafe, np.int32(_AT_RISK), np.int32(0)),
        path=np.empty(count, np.uint32),
        lowest=np.empty(count, np.int32),
        risky=np.empty(count, np.bool_),
        next_edge=np.empty(count, np.int64),
        stack=np.empty(count, np.uint32),
        ordered=np.empty(count, np.uint32),
        ends=np.zeros(count + 1, np.int64),
        counts=np.array([0, -1, 0, 0, 0, 0, 0]),
    )
    finished = False
    while not finished:
        finished = _tarjan(chain.rows, roots, chain.complete, chain.positive, search)
        placed, found = search.counts[-2:]
        yield Components(search.ordered[:placed], search.ends[: found + 1])


@kernel
def _tarjan(rows: Rows, roots: States, complete: bool, positive: bool, search: _Search) -> bool:
    """One stretch, without recursion. It waits on memory, so it reads no more arrays than it needs."""
    offsets, successors, weights, missing = rows
    number, path, lowest, risky, next_edge, stack, ordered, ends, counts = search
    first, depth, resumed, visited, stacked, placed, found = counts
    pause = visited + _STRETCH
    for index in range(first, len(roots)):
        state = roots[index] if depth < 0 else np.uint32(resumed)
        entering = number[state] == 0
        while entering or depth >= 0:
            if entering and visited == pause:
                counts[:] = np.array([index, depth, np.int64(state), visited, stacked, placed, found])
                return False
            if entering:
                visited = visited + 1
                depth = depth + 1
                number[state] = lowest[depth] = visited
                path[depth], next_edge[depth], stack[stacked] = state, offsets[state], state
                risky[depth] = not complete and missing[state] > 0
                stacked += 1
            current = path[depth]
            low = lowest[depth]
            at_risk = risky[depth]
            entering = False
            for edge in range(np.uint64(next_edge[depth]), np.uint64(offsets[current + np.uint32(1)])):
                state = successors[edge]
                if positive or weights[edge] > 0:
                    if number[state] == 0:
                        next_edge[depth] = edge + 1
                        lowest[depth] = low
                        risky[depth] = at_risk
                        entering = True
                        break
                    low, at_risk = min(low, number[state]), at_risk | (number[state] == _AT_RISK)
            if entering:
                continue
            depth -= 1
            if depth >= 0:
                lowest[depth], risky[depth] = min(lowest[depth], low), risky[depth] | at_risk
            if low == number[current]:
                while number[current] == low:
                    stacked -= 1
                    ordered[placed] = stack[stacked]
                    number[stack[stacked]] = _AT_RISK if at_risk else _HARMLESS
                    placed += at_risk
                found += at_risk
                ends[found] = placed
    counts[-2], counts[-1] = placed, found
    return True
