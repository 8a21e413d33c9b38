"""The one call: a graph, a policy, unsafe states and a start in; bounds out."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from foldseal.errors import InputError
from foldseal.reachability.chain import Chain, Roundoff, as_policy, induce
from foldseal.reachability.eventual import eventual_risk
from foldseal.reachability.finite import changing_curve, stationary_curve
from foldseal.reachability.graph import Graph
from foldseal.reachability.optimal.decisions import Decisions, decisions_of
from foldseal.reachability.optimal.eventual import optimal_risk
from foldseal.reachability.optimal.finite import optimal_actions, optimal_curve
from foldseal.reachability.policy import Policy
from foldseal.reachability.rounding import Bounds, Floats, Mask, Offsets
from foldseal.reachability.start import Start

MOST_STEPS = 10_000_000


@dataclass(frozen=True, eq=False)
class Risk:
    """Bounds that hold, rounding included. Missing mass is safe for a lower bound and unsafe for an upper."""

    lower: Floats
    upper: Floats
    """(horizon + 1,): entry h bounds P(unsafe within h steps)."""
    eventual: Bounds | None
    """P(unsafe ever). A policy that depends on the steps left has none."""
    converged: bool
    """Whether no missing mass plays a part, and the gaps at the horizon and ever are within the tolerance."""
    fixed_point: bool
    """Whether the solver closed its own gap, so that what remains is due to missing mass."""
    roundoff: Roundoff
    clipped: float
    """By how much a start distribution that sums to just over 1 would have taken a result past 1."""
    seconds: dict[str, float]
    _attaining: Callable[[int | None], Policy] | None = field(default=None, repr=False)

    def policy(self, steps: int | None = None) -> Policy:
        """After `over`, a deterministic policy whose risk lies in the bounds: within `steps`, or else ever.

        One for so many steps depends on the steps left, and is computed when you ask for it.
        """
        if self._attaining is None:
            raise InputError('Only a risk that was computed with over="min" or "max" has a policy to give.')
        if steps is not None and not (isinstance(steps, Integral) and 0 < steps < len(self.lower)):
            raise InputError(f"There is a policy for 1 to {len(self.lower) - 1} steps, not for {steps}.")
        return self._attaining(steps)

    def within(self, steps: int) -> Bounds:
        if not 0 <= steps < len(self.lower):
            raise InputError(f"The bounds are for 0 to {len(self.lower) - 1} steps, not {steps}.")
        return Bounds(float(self.lower[steps]), float(self.upper[steps]))


def reach(
    graph: Graph | Chain,
    unsafe: ArrayLike,
    start: ArrayLike,
    policy: Policy | ArrayLike | None = None,
    *,
    over: Literal["min", "max"] | None = None,
    horizon: int | None = None,
    eventual: bool = True,
    tolerance: float = 1e-6,
    threads: int = 1,
) -> Risk:
    """Bound the probability of reaching an unsafe state: within each h ≤ `horizon` steps, and ever.

    unsafe: (states,), boolean.
    start: a state's number, or a distribution.
    over: in place of a policy, bound the least or the greatest risk over all policies.
    horizon: by default 0, or the whole episode of a policy that depends on the steps left.
    tolerance: the relative gap to close.
    threads: for a large chain. Its eventual risk can use two. The results do not depend on it.
    """
    target = _mask(unsafe, graph.states)
    origin = Start.of(start, graph.states)
    if not isinstance(horizon, Integral | None):
        raise InputError(f"The horizon must be a whole number, not {horizon!r}.")
    if not (0 <= (horizon or 0) <= MOST_STEPS and 0 < tolerance < 1 and threads >= 1):
        raise InputError(
            f"The horizon must be from 0 to {MOST_STEPS:,}, the tolerance in (0, 1), and threads positive."
        )
    if isinstance(graph, Chain) and policy is not None:
        raise InputError("A chain has its policy already.")
    if over not in (None, "min", "max"):
        raise InputError(f'`over` must be "min" or "max", not {over!r}.')
    if over and policy is not None:
        raise InputError("`over` ranges over all policies, so it cannot be given one.")
    ever = attaining = None
    seconds = dict.fromkeys(("induce", "finite", "eventual"), 0.0)
    if over and isinstance(graph, Graph) and graph.actions > 1:
        greatest, actions = over == "max", None
        with _timing(seconds, "induce"):
            decisions, roundoff = decisions_of(graph)
        with _timing(seconds, "finite"):
            curve = optimal_curve(decisions, target, origin, horizon or 0, greatest, roundoff)
        if eventual:
            with _timing(seconds, "eventual"):
                ever, actions = optimal_risk(decisions, target, origin, tolerance, greatest)
        attaining = partial(_attaining, decisions, target, origin, greatest, actions)
    elif isinstance(graph, Graph) and (acting := as_policy(graph, policy)).horizon is not None:
        if (horizon or 0) > acting.horizon:
            raise InputError(
                f"The policy's episodes have {acting.horizon} steps, so it has no risk at {horizon}."
            )
        chains = map(partial(_stage, graph, acting), range(acting.horizon, 0, -1))
        with _timing(seconds, "finite"):
            curve = changing_curve(chains, target, origin, acting.horizon if horizon is None else horizon)
    else:
        with _timing(seconds, "induce"):
            chain = graph if isinstance(graph, Chain) else induce(graph, acting)
        with _timing(seconds, "finite"):
            curve = stationary_curve(chain, target, origin, horizon or 0, threads)
        with _timing(seconds, "eventual"):
            ever = eventual_risk(chain, target, origin, tolerance, threads) if eventual else None
        attaining = partial(_only_policy, graph.states) if over else None

    last = Bounds(float(curve.lower[-1]), float(curve.upper[-1]))
    closed = last.within(tolerance) or (not curve.complete and 2 * curve.error <= tolerance)
    fixed_point = closed and (ever is None or ever.fixed_point)
    return Risk(
        curve.lower,
        curve.upper,
        ever and ever.bounds,
        converged=fixed_point and curve.complete and (ever is None or ever.complete),
        fixed_point=fixed_point,
        roundoff=curve.roundoff.including(Roundoff(abs(origin.roundoff), int(origin.roundoff != 0))),
        clipped=origin.clipped(max(last.upper, ever.bounds.upper if ever else 0)),
        seconds=seconds,
        _attaining=attaining,
    )


def _attaining(
    decisions: Decisions, unsafe: Mask, start: Start, greatest: bool, ever: Offsets | None, steps: int | None
) -> Policy:
    actions = ever if steps is None else optimal_actions(decisions, unsafe, start, steps, greatest)
    if actions is None:
        raise InputError("The eventual risk was left out, so say for how many steps the policy is.")
    return Policy(actions[..., None] == np.arange(np.diff(decisions.choices).max()))


def _only_policy(states: int, steps: int | None) -> Policy:
    return Policy(np.ones((states, 1) if steps is None else (steps, states, 1), dtype=bool))


@contextmanager
def _timing(seconds: dict[str, float], part: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    seconds[part] = time.perf_counter() - began


def _stage(graph: Graph, policy: Policy, steps_left: int) -> Chain:
    try:
        return induce(graph, policy.with_steps_left(steps_left))
    except InputError as error:
        raise InputError(f"With {steps_left} steps left: {error}") from error


def _mask(unsafe: ArrayLike, states: int) -> Mask:
    """Only booleans: [0, 1] could be a mask or a list of states."""
    mask = np.asarray(unsafe)
    if mask.dtype != bool or mask.shape != (states,):
        raise InputError(
            f"`unsafe` must be {states} booleans, one for each state, not {mask.dtype}{mask.shape}."
        )
    return np.require(mask, requirements=["C", "A", "W"])
