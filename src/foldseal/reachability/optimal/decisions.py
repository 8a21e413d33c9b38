"""A graph with its choices left open, as the kernels take it."""

import math
from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array
from foldseal.reachability.chain import Chain, Roundoff, Rows
from foldseal.reachability.components import Components, risky_components
from foldseal.reachability.graph import Graph
from foldseal.reachability.rounding import EPS, ROUNDOFF, Floats, Mask, Offsets, States
from foldseal.reachability.start import Start


class Decisions(NamedTuple):
    """Every state that can be reached has a row, and every edge a weight above 0.

    A row stands for the distribution that it gives once it is divided by its sum, `missing` included.
    """

    choices: Offsets
    offsets: Offsets
    successors: States
    weights: Floats
    missing: Floats
    """(rows,)"""
    roundings: int
    """The most by which a weight, or a missing mass, differs from the true one."""


def decisions_of(graph: Graph) -> tuple[Decisions, Roundoff]:
    choices, offsets, successors, weights = (
        graph.choices,
        graph.offsets,
        graph.successors,
        graph.probabilities,
    )
    if not weights.all():
        possible = weights > 0
        offsets = starts(possible)[offsets]
        successors, weights = successors[possible], weights[possible]
    deficits = graph.deficits()
    complete = deficits <= ROUNDOFF
    missed = np.abs(deficits * complete)
    deficits[complete] = 0
    if len(idle := np.flatnonzero(choices[1:] == choices[:-1])):
        offsets = np.insert(offsets, choices[idle], offsets[choices[idle]])
        deficits = np.insert(deficits, choices[idle], 1)
        choices = starts(np.maximum(np.diff(choices), 1))
    roundings = 3 * (2 + int(np.diff(offsets).max()) // 1000) + math.ceil(graph.uncertainty / (EPS / 2))
    roundoff = Roundoff(float(missed.max(initial=0)), int(np.count_nonzero(missed)))
    return Decisions(choices, offsets, successors, weights, deficits, roundings), roundoff


def worths_of_missing(decisions: Decisions, start: Start) -> list[float]:
    """What missing mass is worth for the lower bound and, if there is any, for the upper."""
    return [0.0, 1.0] if start.missing or decisions.missing.any() else [0.0]


def owners(decisions: Decisions) -> States:
    """The state of each row."""
    return np.arange(len(decisions.choices) - 1, dtype=np.uint32).repeat(np.diff(decisions.choices))


def components_of(decisions: Decisions, unsafe: Mask, roots: States, missing_counts: bool) -> Components:
    """Of the states from which some policy can reach an unsafe one or, if that counts, missing mass."""
    leaks = np.zeros(len(unsafe))
    if missing_counts:
        leaks[owners(decisions)[decisions.missing > 0]] = 1
    rows = Rows(decisions.offsets[decisions.choices], decisions.successors, decisions.weights, leaks)
    return risky_components(Chain(rows, 0, Roundoff()), unsafe, roots)


def starts(lengths: Array) -> Offsets:
    """Where each of these runs begins, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)])
