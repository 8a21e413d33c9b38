"""P(unsafe within h steps), for every h up to a horizon.

Mass moves forward from the start, through only the states that hold some. Once that is a good part of a
large stationary chain, a backward pass does the rest: it reads memory in order, and threads can share it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldseal.compiling import kernel
from foldseal.reachability.backward import ending_within, pack
from foldseal.reachability.chain import Chain, Roundoff, Rows
from foldseal.reachability.rounding import EPS, FAINT, Floats, Mask, States, enclose
from foldseal.reachability.start import Start

_SMALL_EDGES = 50_000


class Curve(NamedTuple):
    """Entry h is for the first h steps."""

    lower: Floats
    upper: Floats
    complete: bool
    """Whether no missing mass can be met within the horizon."""
    error: float
    """The most that rounding has widened either end, relative."""
    roundoff: Roundoff


class _Walk(NamedTuple):
    mass: Floats
    """(states,): on the states of the frontier."""
    frontier: States
    size: NDArray[np.int64]
    """(1,): how much of `frontier` is in use."""
    hit: Floats
    """(horizon + 1,): the mass that has reached an unsafe state."""
    lost: Floats
    """(horizon + 1,): the mass that has left the graph."""
    roundings: Floats
    """(horizon + 1,): the most that a path's mass has been through."""
    earliest: NDArray[np.int64]
    """The first steps with a hit, with a loss, and with no frontier: by the graph, whatever underflows."""


def stationary_curve(chain: Chain, unsafe: Mask, start: Start, horizon: int, threads: int) -> Curve:
    walk = _begin(unsafe, start, horizon)
    edges = len(chain.rows.weights)
    done = _forward(chain.rows, chain.roundings, unsafe, walk, 0, horizon, edges > _SMALL_EDGES)
    if steps := horizon - done:
        matrix = pack(chain, unsafe, walk.frontier[: walk.size[0]])
        per_step = chain.roundings + np.diff(chain.rows.offsets).max() + 2
        walk.roundings[done + 1 :] = walk.roundings[done] + per_step * np.arange(1, steps + 1)
        walk.hit[done + 1 :] = walk.hit[done] + ending_within(
            matrix, walk.mass, steps, threads, by_leaving=False
        )
        walk.lost[done + 1 :] = walk.lost[done]
        if not chain.complete:
            walk.lost[done + 1 :] += ending_within(matrix, walk.mass, steps, threads, by_leaving=True)
    return _curve(walk, edges, chain.roundoff)


def changing_curve(chains: Iterable[Chain], unsafe: Mask, start: Start, horizon: int) -> Curve:
    """With one chain for each step. A backward pass would give the risks of shorter episodes instead."""
    walk = _begin(unsafe, start, horizon)
    edges = 0
    roundoff = Roundoff()
    for step, chain in zip(range(horizon), chains, strict=False):
        _forward(chain.rows, chain.roundings, unsafe, walk, step, step + 1, False)
        edges = max(edges, len(chain.rows.weights))
        roundoff = roundoff.including(chain.roundoff)
    return _curve(walk, edges, roundoff)


def _begin(unsafe: Mask, start: Start, horizon: int) -> _Walk:
    fallen = unsafe[start.states]
    standing = start.states[~fallen]
    mass = np.zeros(len(unsafe))
    frontier = np.empty(len(unsafe), dtype=np.uint32)
    mass[standing] = start.weights[~fallen]
    frontier[: len(standing)] = standing
    hit, lost, roundings = np.zeros((3, horizon + 1))
    hit[0], lost[0], roundings[0] = start.weights[fallen].sum(), start.missing, start.ROUNDINGS
    earliest = np.where(np.array([fallen.any(), start.missing > 0, fallen.all()]), 0, horizon + 1)
    return _Walk(mass, frontier, np.array([len(standing)]), hit, lost, roundings, earliest)


def _curve(walk: _Walk, edges: int, roundoff: Roundoff) -> Curve:
    steps = np.arange(len(walk.hit))
    terms = edges + 2 * len(walk.mass)
    # The sums that end a path are charged once; those along it are in `roundings`.
    roundings = walk.roundings + terms + steps
    lower, upper = enclose(walk.hit, walk.hit + walk.lost, roundings, terms * len(steps))
    first_hit, first_loss, emptied = walk.earliest
    upper[: min(first_hit, first_loss)] = 0
    upper[emptied:] = 1
    lower[emptied:first_loss] = 1
    return Curve(
        np.maximum.accumulate(lower), upper, bool(walk.lost[-1] < FAINT), float(roundings[-1] * EPS), roundoff
    )


@kernel
def _forward(
    rows: Rows, roundings: int, unsafe: Mask, walk: _Walk, done: int, stop: int, may_yield: bool
) -> int:
    """Take the steps after `done`, up to `stop`, or until a backward pass would finish sooner."""
    offsets, successors, weights, missing = rows
    mass, frontier, size, hit, lost, charged, earliest = walk
    leaving, held = np.empty_like(frontier), np.empty_like(mass)
    arrivals = np.zeros(len(mass), dtype=np.uint32)
    for step in range(done + 1, stop + 1):
        count = size[0]
        edges = 0
        for index in range(count):
            state = frontier[index]
            leaving[index], held[index], mass[state], arrivals[state] = state, mass[state], 0.0, 0
        size[0] = 0
        fell = 0.0
        left = 0.0
        busiest = 0
        for index in range(count):
            state, here = leaving[index], held[index]
            edges += offsets[state + 1] - offsets[state]
            if missing[state] > 0:
                left += here * missing[state]
                earliest[1] = min(earliest[1], step)
            for edge in range(offsets[state], offsets[state + 1]):
                successor = successors[edge]
                if weights[edge] == 0:
                    continue
                if unsafe[successor]:
                    fell += here * weights[edge]
                    earliest[0] = min(earliest[0], step)
                    continue
                if arrivals[successor] == 0:
                    frontier[size[0]] = successor
                    size[0] += 1
                arrivals[successor] += 1
                busiest = max(busiest, arrivals[successor])
                mass[successor] += here * weights[edge]
        hit[step], lost[step] = hit[step - 1] + fell, lost[step - 1] + left
        charged[step] = charged[step - 1] + roundings + 1 + busiest
        if size[0] == 0:
            earliest[2] = min(earliest[2], step)
        # An edge costs ten or twenty times as much here, but packing for that pass costs a few steps.
        crowded = edges * (stop - step) > len(weights) * ((stop - step) / 20 + 4)
        # That pass cannot tell an exact 0 from an underflow, so it waits until the risk is positive.
        if may_yield and crowded and min(earliest[0], earliest[1]) <= step:
            return step
    return stop
