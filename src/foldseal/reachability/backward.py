"""The backward pass of a stationary chain: x ← Px, over the states whose risk is not 0."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel, summing_kernel
from foldseal.reachability.chain import Chain, Rows
from foldseal.reachability.components import risky_components
from foldseal.reachability.rounding import Floats, Mask, Offsets, States

_SLICES = 4
"""A step is cut in this many for each thread. Sums are taken run by run, so they never depend on the cuts."""

_WINDOW = 4096
"""Rows are sorted by length only among this many neighbours, which keeps their successors close."""


class Matrix(NamedTuple):
    """The risky states, renumbered into runs of equally long rows, which leave no branch to mispredict.

    Two more columns stand for all unsafe states, and for missing mass.
    """

    states: States
    rows: Offsets
    edges: Offsets
    """(runs + 1,): where each run's rows and edges begin."""
    columns: States
    weights: Floats


def pack(chain: Chain, unsafe: Mask, roots: States) -> Matrix:
    risky = np.zeros(chain.states, dtype=bool)
    risky[risky_components(chain, unsafe, roots).states] = True
    states = np.flatnonzero(risky).astype(np.uint32)
    lengths = _lengths(chain.rows, states, risky | unsafe)
    for first in range(0, len(states), _WINDOW):
        window = slice(first, first + _WINDOW)
        order = np.argsort(lengths[window].clip(max=2**16 - 1).astype(np.uint16), kind="stable")
        states[window], lengths[window] = states[window][order], lengths[window][order]
    column = np.where(unsafe, np.int32(len(states)), np.int32(-1))
    column[states] = np.arange(len(states), dtype=np.int32)
    begins = np.diff(lengths, prepend=-1, append=-1) != 0
    begins[::_WINDOW] = True
    rows = np.flatnonzero(begins)
    edges = np.concatenate([[0], np.cumsum(np.diff(rows) * lengths[rows[:-1]])])
    return Matrix(states, rows, edges, *_entries(chain.rows, states, column, edges[-1]))


def ending_within(matrix: Matrix, mass: Floats, steps: int, threads: int, *, by_leaving: bool) -> Floats:
    """The share of `mass` that turns unsafe within 1, 2, … steps, or else that leaves the graph."""
    size, runs = len(matrix.states), len(matrix.rows) - 1
    before, after = np.zeros((2, size + 2))
    before[size + by_leaving] = after[size + by_leaving] = 1
    cuts = np.searchsorted(matrix.edges, np.linspace(0, matrix.edges[-1], _SLICES * threads + 1)[1:-1])
    spans = list(pairwise([0, *cuts.tolist(), runs]))
    weighed = mass[matrix.states]
    sums = np.zeros(runs)
    totals = np.empty(steps)
    with ThreadPoolExecutor(threads) as pool:
        for index in range(steps):
            list(
                (pool.map if threads > 1 else map)(partial(step, matrix, before, after, weighed, sums), spans)
            )
            totals[index] = sums.sum()
            before, after = after, before
    return totals


@summing_kernel
def step(
    matrix: Matrix, before: Floats, after: Floats, mass: Floats, sums: Floats, span: tuple[int, int]
) -> None:
    """after = P·before on some runs, with each run's part of mass·after in `sums`."""
    _, rows, edges, columns, weights = matrix
    for run in range(span[0], span[1]):
        entry = np.uint64(edges[run])
        total = 0.0
        length = np.uint64((edges[run + 1] - edges[run]) // (rows[run + 1] - rows[run]))
        for row in range(np.uint64(rows[run]), np.uint64(rows[run + 1])):
            value = 0.0
            for index in range(entry, entry + length):
                value += weights[index] * before[columns[index]]
            after[row] = value
            entry = entry + length
            total += mass[row] * value
        sums[run] = total


@kernel
def _lengths(rows: Rows, states: States, counted: Mask) -> NDArray[np.int64]:
    lengths = np.empty(len(states), dtype=np.int64)
    for index, state in enumerate(states):
        length = int(rows.missing[state] > 0)
        for edge in range(np.uint64(rows.offsets[state]), np.uint64(rows.offsets[state + 1])):
            length += counted[rows.successors[edge]]
        lengths[index] = length
    return lengths


@kernel
def _entries(rows: Rows, states: States, column: NDArray[np.int32], count: int) -> tuple[States, Floats]:
    columns = np.empty(count + 1, np.uint32)
    weights = np.empty(count + 1)
    used = 0
    for state in states:
        columns[used], weights[used] = len(states) + 1, rows.missing[state]
        used += rows.missing[state] > 0
        for edge in range(np.uint64(rows.offsets[state]), np.uint64(rows.offsets[state + 1])):
            columns[used], weights[used] = column[rows.successors[edge]], rows.weights[edge]
            used += column[rows.successors[edge]] >= 0
    return columns[:count], weights[:count]
