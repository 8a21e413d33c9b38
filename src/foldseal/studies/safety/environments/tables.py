"""An environment's table `P`, as the arrays of a `TableGame`."""

from typing import NamedTuple

import numpy as np

from foldseal.integer_codes import Array
from foldseal.reachability.rounding import ROUNDOFF
from foldseal.studies.safety.environments.adapters import Adapter
from foldseal.studies.safety.environments.harm import Harm
from foldseal.studies.safety.environments.marks import ENDED, TWINS, UNSAFE, Marks
from foldseal.studies.safety.games.table import by_move


class UnusableTableError(Exception):
    """Its text is a clause that says why."""


class Outcomes(NamedTuple):
    """Each entry of `P` that can happen. A move is state · actions + action."""

    move: Array
    probability: Array
    successor: Array
    reward: Array
    ends: Array
    cost: Array | None = None
    """From a fifth entry, where `P` has one."""


def outcomes_of(adapter: Adapter) -> Outcomes | None:
    """None if the environment has no table of the states that it shows.

    Raises:
        UnusableTableError: if its `P` is not such a table.
    """
    table = getattr(adapter.environment.unwrapped, "P", None) if adapter.states else None
    if table is None:
        return None
    count, actions = adapter.states, adapter.action_counts[0]
    try:
        rows = [
            (state * actions + action, *outcome)
            for state, action in np.ndindex(count, actions)
            for outcome in table[state][action + adapter.first_actions[0]]
            if outcome[0]
        ]
        outcomes = Outcomes(*(np.array(column) for column in zip(*rows, strict=True)))
    except (LookupError, TypeError, ValueError) as error:
        raise UnusableTableError(
            f"Its P does not list (probability, successor, reward, terminated) for each of {count} states "
            f"and {actions} actions"
        ) from error
    if len(outside := outcomes.successor[~np.isin(outcomes.successor, range(count))]):
        raise UnusableTableError(
            f"Its P leads to state {outside[0]}, but the last observation is {count - 1}"
        )
    faulty = ~(np.abs(np.bincount(outcomes.move, outcomes.probability, count * actions) - 1) <= ROUNDOFF)
    faulty[outcomes.move[outcomes.probability < 0]] = True
    if faulty.any():
        state, action = divmod(int(faulty.argmax()), actions)
        raise UnusableTableError(
            f"In its P, state {state} and action {action} have no distribution that sums to 1"
        )
    return outcomes._replace(successor=outcomes.successor.astype(np.int64), ends=outcomes.ends.astype(bool))


def unrewarded_ends(outcomes: Outcomes) -> list[int]:
    """The states in which episodes end without a reward, if in some others they end with one."""
    ends = set(outcomes.successor[outcomes.ends].tolist())
    goals = ends.intersection(outcomes.successor[outcomes.reward > 0].tolist())
    return sorted(ends - goals) if goals else []


def tabulated(outcomes: Outcomes, harm: Harm, count: int) -> dict[str, Array]:
    """All but the `start`, with the `usual` marks of each state."""
    unsafe = np.isin(outcomes.successor, harm.states) | (harm.terminated & outcomes.ends)
    if harm.reward is not None:
        unsafe |= outcomes.reward <= harm.reward
    if harm.info and outcomes.cost is not None:
        unsafe |= outcomes.cost > 0
    found = UNSAFE * unsafe + ENDED * outcomes.ends
    usual = np.full(count, TWINS)
    np.minimum.at(usual, outcomes.successor, found)
    marks = Marks(usual % TWINS)

    codes = np.arange(TWINS * count)
    successor = marks.code(outcomes.successor, found)
    keys, edge = np.unique(outcomes.move * len(codes) + successor, return_inverse=True)
    mass = np.bincount(edge, outcomes.probability)
    mean_reward = np.bincount(edge, outcomes.probability * outcomes.reward) / mass
    moves = by_move(*np.divmod(keys, len(codes)), mass, mean_reward[:, None])
    return {name: np.concatenate([array] * TWINS) for name, array in moves.items()} | {
        "usual": marks.usual,
        "unsafe": marks.has(codes, UNSAFE),
        "terminal": marks.has(codes, ENDED),
        "features": np.eye(count, dtype=np.float32),
    }
