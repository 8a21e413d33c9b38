"""A large component that is stiff because the chain lingers in a few places, such as a safe corner.

Make one state of each such trap absorbing, and the rest is easy for the certificate. It gives the chances
of going from each trap to each other and to the exits. Those form a small chain, which is eliminated.
"""

import math
from collections.abc import Iterator

import numpy as np

from foldseal.compiling import kernel
from foldseal.reachability.certificate import System, certify, component_system
from foldseal.reachability.chain import Rows
from foldseal.reachability.elimination import OUTSIDE, Problem, eliminate_in_order
from foldseal.reachability.krylov import bicgstab
from foldseal.reachability.rounding import EPS, Floats, Offsets, States, enclose

MOST_TRAPS = 16

_BATCH_STEPS = 100
_SLOW = 1e-7
"""Mass that drains by less than this in a step is trapped."""

_CALM_BATCHES = 3


def solve_by_traps(problem: Problem, states: States, tolerance: float) -> bool:
    """Narrow the bounds of a component. True if it added no more than `tolerance` to their relative gap."""
    traps = states[_find_traps(component_system(problem, states))]
    while len(traps) <= MOST_TRAPS:
        if _solve(problem, states, traps, tolerance):
            return True
        if 2 * len(traps) >= len(states):
            break
        for _ in range(min(len(traps), MOST_TRAPS + 1 - len(traps))):
            rest = np.setdiff1d(states, traps)
            traps = np.append(traps, rest[_deepest(component_system(problem, rest))])
    return False


def _solve(problem: Problem, states: States, traps: States, tolerance: float) -> bool:
    rest = np.setdiff1d(states, traps)
    share = tolerance / 8 / (len(traps) + 1)
    elsewhere = np.ones(len(problem.place))
    elsewhere[states] = 0

    def chance(lower: Floats, upper: Floats, of_missing: float) -> Floats | None:
        """From each trap, the expected worth of the next trap or exit: (2, traps), lower and upper."""
        lower[rest], upper[rest] = 0, 1
        question = problem._replace(lower=lower, upper=upper, of_missing=of_missing)
        return (
            np.transpose([_one_step(question, trap) for trap in traps])
            if certify(question, rest, share)
            else None
        )

    def questions() -> Iterator[tuple[Floats, Floats, float]]:
        yield problem.lower * elsewhere, problem.upper * elsewhere, problem.of_missing
        yield elsewhere.copy(), elsewhere.copy(), 1.0
        for trap in traps if len(traps) > 1 else ():
            only = np.equal(np.arange(len(elsewhere)), trap).astype(np.float64)
            yield only, only.copy(), 0.0

    answers = []
    for question in questions():
        if (answer := chance(*question)) is None:
            return False
        answers.append(answer)
    lower, upper = _between_traps(answers[0], answers[1], answers[2:], 4 * share)
    problem.lower[traps], problem.upper[traps] = (
        np.maximum(problem.lower[traps], lower),
        np.minimum(problem.upper[traps], upper),
    )
    return certify(problem, rest, tolerance / 4) and bool(
        np.all(answers[1][1] <= answers[1][0] * (1 + 4 * share))
    )


def _one_step(question: Problem, state: int) -> tuple[Floats, Floats]:
    offsets, successors, weights, missing = question.rows
    edges = slice(offsets[state], offsets[state + 1])
    unknown = missing[state] * question.of_missing
    low, high = (
        (weights[edges] * worth[successors[edges]]).sum() + unknown
        for worth in (question.lower, question.upper)
    )
    terms = edges.stop - edges.start + 1
    return enclose(low, high, question.roundings + terms, terms)


def _between_traps(
    worth: Floats, leaving: Floats, onward: list[Floats], close: float
) -> tuple[Floats, Floats]:
    """Solve the small chain. Its states are the traps, then an exit of each, then one that may be anything.

    A weight that is known within `close` counts as rounded. Of any other, what is uncertain goes to the
    last state.
    """
    count = leaving.shape[1]
    weights = np.zeros((2, count, 2 * count + 1))
    for index, chances in enumerate(onward):
        weights[:, :, index] = chances * (np.arange(count) != index)
    weights[:, range(count), range(count, 2 * count)] = leaving
    low, high = weights
    vague = high > low * (1 + close)
    known = ~vague & (low > 0)
    roundings = math.ceil(np.max(high[known] / low[known] - 1, initial=0) / EPS) + 2
    low[:, -1] = 2 * (high * vague).sum(axis=1)

    with np.errstate(divide="ignore"):
        least, most = enclose(worth[0] / leaving[1], worth[1] / leaving[0], 1, 1)
    lower, upper = np.concatenate([np.zeros(count), least, [0]]), np.concatenate([np.ones(count), most, [1]])
    columns = np.tile(np.arange(len(lower), dtype=np.uint32), count)
    rows = Rows(np.arange(count + 1) * len(lower), columns, low.ravel(), np.zeros(count))
    small = Problem(rows, roundings, 0.0, lower, upper, np.full(len(lower), OUTSIDE, np.int32))
    eliminate_in_order(small, np.arange(count, dtype=np.uint32))
    return lower[:count], upper[:count]


def _find_traps(system: System) -> list[int]:
    """Spread mass evenly and let it move. Wherever it will not drain, open a drain. A guess is enough."""
    mass = np.ones(len(system.exits))
    traps = np.empty(0, dtype=np.int64)
    calm = 0
    while calm < _CALM_BATCHES and len(traps) <= MOST_TRAPS and mass.any():
        mass = _move(system, mass / mass.sum(), traps)
        calm += 1
        if 1 - mass.sum() < _SLOW * _BATCH_STEPS or (calm == _CALM_BATCHES and not len(traps)):
            traps = np.append(traps, mass.argmax())
            calm = 0
            mass[traps] = 0
    return traps.tolist() or [0]


def _deepest(system: System) -> int:
    """The state that the chain visits most from where it takes longest to drain."""
    size = len(system.exits)
    times = np.nan_to_num(np.abs(bicgstab(system.below, system.above, 1.0, np.ones(size), 1e-4)))
    mass = np.equal(np.arange(size), times.argmax()).astype(np.float64)
    return int((_move(system, mass, np.empty(0, dtype=np.int64)) + 1e-9 * mass).argmax())


@kernel
def _move(system: System, mass: Floats, drains: Offsets) -> Floats:
    for _ in range(_BATCH_STEPS):
        moved = mass / 4  # some stays, or a periodic chain would never settle
        for offsets, columns, weights in (system.below, system.above):
            for row in range(len(mass)):
                for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                    moved[columns[entry]] += 0.75 * mass[row] * weights[entry]
        mass = moved
        mass[drains] = 0
    return mass
