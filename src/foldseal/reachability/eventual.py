"""P(unsafe ever): the components one after another, each by the cheapest method that can bound it."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from foldseal.reachability.certificate import certify, component_system
from foldseal.reachability.chain import Chain
from foldseal.reachability.components import Components, components_so_far, risky_components
from foldseal.reachability.elimination import (
    MOST_FILL,
    OUTSIDE,
    Problem,
    Workspace,
    eliminate_in_order,
    settle,
    workspace,
)
from foldseal.reachability.rounding import EPS, FAINT, Bounds, Floats, Mask, States
from foldseal.reachability.start import Start
from foldseal.reachability.traps import solve_by_traps

_LARGE = 64
_WIDE = 1e-3
"""A certificate with a greater relative gap is worth trying to improve."""


class Eventual(NamedTuple):
    bounds: Bounds
    fixed_point: bool
    """Whether each end is within the tolerance of its own exact value."""
    complete: bool
    """Whether no missing mass can be reached."""


def eventual_risk(chain: Chain, unsafe: Mask, start: Start, tolerance: float, threads: int) -> Eventual:
    safe_side = _problem(chain, unsafe, 0.0)
    if threads > 1:
        components, settled = _search_while_settling(chain, unsafe, start.states, safe_side)
    else:
        components, settled = risky_components(chain, unsafe, start.states), 0
    missing = max(
        start.missing, 0 if chain.complete else chain.rows.missing[components.states].max(initial=0)
    )
    ends = [start.weigh(*_solve(chain, safe_side, components, settled, tolerance), 0.0)]
    if missing:
        ends.append(start.weigh(*_solve(chain, _problem(chain, unsafe, 1.0), components, 0, tolerance), 1.0))
    bounds = Bounds(ends[0].lower, ends[-1].upper)
    complete = bool(missing < FAINT)
    return Eventual(bounds, all(end.within(tolerance) for end in ([bounds] if complete else ends)), complete)


def _problem(chain: Chain, unsafe: Mask, of_missing: float) -> Problem:
    place = np.full(chain.states, OUTSIDE, dtype=np.int32)
    return Problem(chain.rows, chain.roundings, of_missing, unsafe.astype(float), unsafe.astype(float), place)


def _search_while_settling(
    chain: Chain, unsafe: Mask, roots: States, problem: Problem
) -> tuple[Components, int]:
    """A second thread solves the components as they are found. Also returns the first that it left."""
    space = _workspace_for_all(chain, _LARGE)
    settled = offered = 0

    def keep_up(components: Components) -> None:
        nonlocal settled, offered
        if settled == offered:
            settled, offered = (
                settle(problem, components, settled, space, _LARGE),
                len(components.offsets) - 1,
            )

    with ThreadPoolExecutor(1) as pool:
        stretches = [
            (found, pool.submit(keep_up, found)) for found in components_so_far(chain, unsafe, roots)
        ]
    for _, work in stretches:
        work.result()
    return stretches[-1][0], settled


def _solve(
    chain: Chain, problem: Problem, components: Components, first: int, tolerance: float
) -> tuple[Floats, Floats]:
    """The components before the `first` are solved already."""
    sizes = np.diff(components.offsets)
    space = _workspace_for_all(chain, sizes.max(initial=0))
    # A path may cross every large component, and their gaps add up.
    share = tolerance / 2 / max(1, int(np.sum(sizes > _LARGE)))
    # Elimination charges every state of a component for uncertain weights, and the certificate only those
    # that the chain visits. So the certificate goes first where that charge would use up the tolerance.
    charge = 4 * chain.roundings * EPS if chain.uncertainty else 0.0
    largest = max(_LARGE, int(tolerance / 2 / charge)) if charge else chain.states
    component = settle(problem, components, first, space, largest)
    while component < len(sizes):
        states = np.sort(components.states[components.offsets[component] : components.offsets[component + 1]])
        as_by_elimination = min(charge * len(states), _WIDE)
        if not (
            certify(problem, states, share)
            or (as_by_elimination > share and certify(problem, states, as_by_elimination))
            or solve_by_traps(problem, states, share)
        ):
            eliminate_in_order(problem, states[_sparing_order(problem, states)])
        component = settle(problem, components, component + 1, space, largest)
    return problem.lower, problem.upper


def _workspace_for_all(chain: Chain, largest: int) -> Workspace:
    """Room for the first try at any component, which is worth making only while it adds few edges."""
    return workspace(largest, min(2 * len(chain.rows.weights), MOST_FILL))


def _sparing_order(problem: Problem, states: States) -> np.ndarray:
    """An order of elimination that adds few edges: SuperLU's minimum degree."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import spilu

    size = len(states)
    system = component_system(problem, states)
    pattern = diags_array(np.full(size, 2.0 * size))
    for offsets, columns, _ in (system.below, system.above):
        pattern += csr_array((np.ones(offsets[-1]), columns[: offsets[-1]], offsets), shape=(size, size))
    # SciPy gives the order only with a factorization, so ask for one that drops everything.
    factors = spilu(
        pattern.tocsc(), drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0
    )
    return np.argsort(factors.perm_c)
