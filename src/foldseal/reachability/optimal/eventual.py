"""The least or the greatest P(unsafe ever), with a stationary policy that attains it."""

import numpy as np

from foldseal.reachability.components import Components
from foldseal.reachability.elimination import OUTSIDE
from foldseal.reachability.eventual import Eventual
from foldseal.reachability.optimal.decisions import Decisions, components_of, owners, worths_of_missing
from foldseal.reachability.optimal.end_components import (
    merge_end_components,
    rows_within,
    staying,
    unmerged_policy,
)
from foldseal.reachability.optimal.improvement import improve
from foldseal.reachability.optimal.rational import MOST_EDGES, solve_exactly
from foldseal.reachability.optimal.sweeps import Problem, gather, scatter, settle, sweep
from foldseal.reachability.rounding import Bounds, Floats, Mask, Offsets, States
from foldseal.reachability.start import Start

_LARGE = 64

_MOST_WORK = 10_000_000_000
_MOST_SWEEPS = 1_000_000
"""Limits for the last try at a component: the edges that it reads, and its sweeps."""


def optimal_risk(
    decisions: Decisions, unsafe: Mask, start: Start, tolerance: float, greatest: bool
) -> tuple[Eventual, Offsets]:
    """Also returns each state's action. That policy's own risk lies within the bounds."""
    ends, policies = [], []
    solve = _greatest if greatest else _least
    for of_missing in worths_of_missing(decisions, start):
        lower, upper, rows = solve(decisions, unsafe, start.states, of_missing, tolerance)
        ends.append(start.weigh(lower, upper, of_missing))
        policies.append(rows - decisions.choices[:-1])
    bounds = Bounds(ends[0].lower, ends[-1].upper)
    closed = all(end.within(tolerance) for end in ends)
    complete = len(ends) == 1 or bounds.within(tolerance)
    return Eventual(bounds, closed, complete), policies[0 if greatest else -1]


def _least(
    decisions: Decisions, unsafe: Mask, roots: States, of_missing: float, tolerance: float
) -> tuple[Floats, Floats, Offsets]:
    """The states that can stay safe for sure include every end component, so the rest have none."""
    components = components_of(decisions, unsafe, roots, bool(of_missing))
    problem = _problem(decisions, -unsafe.astype(float), -of_missing)
    if _has_cycles(components):
        safe = _certain(problem, components.states, decisions.missing * of_missing == 0, unsafe.copy())
        if safe.any():
            components = components_of(decisions, unsafe | safe, roots, bool(of_missing))
    _solve(problem, components, tolerance)
    return 0 - problem.upper, 0 - problem.lower, problem.policy


def _greatest(
    decisions: Decisions, unsafe: Mask, roots: States, of_missing: float, tolerance: float
) -> tuple[Floats, Floats, Offsets]:
    """An end component is as risky as its worst way out, so it counts as one state."""
    components = components_of(decisions, unsafe, roots, bool(of_missing))
    problem = _problem(decisions, unsafe.astype(float), of_missing)
    if _has_cycles(components):
        if merged := merge_end_components(decisions, components):
            leaders = merged.leader[roots].astype(np.uint32)
            lower, upper, rows = _greatest(merged.decisions, unsafe, leaders, of_missing, tolerance)
            return lower[merged.leader], upper[merged.leader], unmerged_policy(decisions, merged, rows)
        harmless = ~unsafe
        harmless[components.states] = False
        moving = ~rows_within(decisions, components.states, np.arange(len(unsafe)))
        usable = moving & (decisions.missing * (1 - of_missing) == 0)
        if (doomed := _certain(problem, components.states, usable, harmless)).any():
            problem.lower[doomed] = problem.upper[doomed] = 1
            components = components_of(decisions, unsafe | doomed, roots, bool(of_missing))
    _solve(problem, components, tolerance)
    return problem.lower, problem.upper, problem.policy


def _problem(decisions: Decisions, worth: Floats, of_missing: float) -> Problem:
    place = np.full(len(worth), OUTSIDE, dtype=np.int32)
    return Problem(decisions, of_missing, worth, worth.copy(), decisions.choices[:-1].copy(), place)


def _has_cycles(components: Components) -> bool:
    return len(components.states) >= len(components.offsets)


def _certain(problem: Problem, states: States, usable: Mask, avoided: Mask) -> Mask:
    """Those of `states` that can keep clear of the `avoided` ones by `usable` rows. Their policy does so."""
    owner = owners(problem.decisions)
    among = np.zeros(len(avoided), dtype=bool)
    among[states] = True
    kept = usable & among[owner]
    staying(problem.decisions, owner, states, kept, avoided)
    problem.policy[owner[kept]] = np.flatnonzero(kept)
    return among & ~avoided


def _solve(problem: Problem, components: Components, tolerance: float) -> None:
    sizes = np.diff(components.offsets)
    # A path may cross every component, and their gaps add up. Many small ones must not starve a large one.
    large = np.count_nonzero(sizes > _LARGE)
    small = np.count_nonzero(sizes > 1) - large
    shares = tolerance / 3 / np.where(sizes > _LARGE, large, small).clip(min=1)
    index = settle(problem, components, 0, shares)
    while index < len(sizes):
        states = components.states[components.offsets[index] : components.offsets[index + 1]]
        _solve_slow(problem, states, shares[index])
        index = settle(problem, components, index + 1, shares)


def _solve_slow(problem: Problem, states: States, tolerance: float) -> None:
    """Go on from where the first sweeps of a component stopped."""
    component, solution = gather(problem, states)
    solution.lower[:], solution.upper[:] = problem.lower[states], problem.upper[states]
    by_origin = np.argsort(component.origin)
    solution.policy[:] = by_origin[
        np.searchsorted(component.origin, problem.policy[states], sorter=by_origin)
    ]
    closed = improve(component, solution, tolerance)
    scatter(problem, states, component, solution)
    edges = len(component.weights)
    if not (closed or (edges <= MOST_EDGES and solve_exactly(problem, states, component.least))):
        sweep(component, solution, tolerance, min(_MOST_WORK // edges, _MOST_SWEEPS))
        scatter(problem, states, component, solution)
