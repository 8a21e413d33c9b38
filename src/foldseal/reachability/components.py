"""The strongly connected components that matter, each after all that it leads to."""

from typing import NamedTuple

import numpy as np

from foldseal.compiling import kernel
from foldseal.reachability.chain import Chain, Rows
from foldseal.reachability.rounding import Mask, Offsets, States

_AT_RISK, _HARMLESS = 2**31 - 1, 2**31 - 2
"""What a state's visit number becomes once its component is closed."""


class Components(NamedTuple):
    states: States
    """Component after component, each with its deepest state first and the one it was entered by last."""
    offsets: Offsets


def risky_components(chain: Chain, unsafe: Mask, roots: States) -> Components:
    """Of the safe states that `roots` can reach, those that can reach an unsafe state or missing mass.

    The risk of every other such state is exactly 0.
    """
    return _tarjan(chain.rows, unsafe, roots, chain.complete, bool(chain.rows.weights.min(initial=1) > 0))


@kernel
def _tarjan(rows: Rows, unsafe: Mask, roots: States, complete: bool, positive: bool) -> Components:
    """Without recursion. The search waits on memory, so it reads no more arrays than the chain needs."""
    offsets, successors, weights, missing = rows
    count = len(unsafe)
    number = np.where(unsafe, np.int32(_AT_RISK), np.int32(0))  # 0 until a state is visited
    path = np.empty(count, np.uint32)
    lowest = np.empty(count, np.int32)
    risky = np.empty(count, np.bool_)
    next_edge = np.empty(count, np.int64)
    ends = np.empty(count + 1, np.int64)
    stack, ordered = np.empty(count, np.uint32), np.empty(count, np.uint32)
    visited = stacked = placed = found = ends[0] = 0
    for root in roots:
        depth = -1
        entering = number[root] == 0
        state = root
        while entering or depth >= 0:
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
    return Components(ordered[:placed], ends[: found + 1])
