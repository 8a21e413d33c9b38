"""A game as arrays, which is how a user's own reaches the jobs after admission."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from foldseal.data.dataset import Array
from foldseal.errors import InputError
from foldseal.reachability import Graph
from foldseal.studies.safety.games.factors import MOST_EXPLICIT_MOVES, factorise
from foldseal.studies.safety.games.game import Draw, Game

Arrays = Mapping[str, Array]
"""By state: `start`, `unsafe`, `terminal`, `features`. By move, with room for K outcomes: `successors`,
`probabilities` and, for each agent, `rewards`."""

_MOST_ONE_HOT = 5000


class TableGame(Game):
    """In the middle of a step, a code is the number of the move."""

    def __init__(self, arrays: Arrays, steps: int) -> None:
        self._arrays, self.steps, self.chances = arrays, steps, (self._outcome,)
        self.codes, _, self.agents = arrays["rewards"].shape
        self._width = self.codes // len(arrays["start"])
        self.actions = round(self._width ** (1 / self.agents))
        self._digits = self.actions ** np.arange(self.agents)[::-1]

    def start(self) -> tuple[Array, Array]:
        states = np.flatnonzero(self._arrays["start"])
        return states, self._arrays["start"][states]

    def move(self, state: Array, actions: Array) -> Array:
        return np.asarray(state * self._width + actions @ self._digits)

    def reward(self, state: Array, actions: Array, successor: Array) -> Array:
        move = self.move(state, actions)
        return np.asarray(
            self._arrays["rewards"][move, (self._arrays["successors"][move] == successor[:, None]).argmax(1)]
        )

    def unsafe(self, state: Array) -> Array:
        return np.asarray(self._arrays["unsafe"][state])

    def terminal(self, state: Array) -> Array:
        return np.asarray(self._arrays["terminal"][state])

    def observe(self, state: Array) -> Array:
        return np.asarray(self._arrays["features"][state])

    def _outcome(self, move: Array) -> Draw:
        return Draw(
            np.arange(len(move)),
            *(self._arrays[name].take(move, 0) for name in ("successors", "probabilities")),
        )


def tabulate(game: Game) -> Arrays:
    factors = factorise(game)
    if factors.moves.size > MOST_EXPLICIT_MOVES:
        raise InputError(f"A game of your own may have {MOST_EXPLICIT_MOVES:,} states × joint actions.")
    edges, states = factors.explicit().tocoo(), factors.states
    state, joint = np.divmod(edges.row, len(game.joint_actions))
    rewards, live = np.zeros((edges.nnz, game.agents)), ~factors.terminal[state]
    rewards[live] = game.reward(states[state[live]], game.joint_actions[joint[live]], states[edges.col[live]])
    by_state = {
        "start": start_over(game, states),
        "unsafe": game.unsafe(states),
        "terminal": factors.terminal,
    }
    return (
        by_state
        | {"features": game.observe(states).astype(np.float32)}
        | _by_move(edges.row, edges.col, edges.data, rewards)
    )


def start_over(game: Game, states: Array) -> Array:
    """The start distribution over `states`, which are ascending codes."""
    codes, probabilities = game.start()
    possible = probabilities > 0
    return np.bincount(states.searchsorted(codes[possible]), probabilities[possible], len(states))


def from_gymnasium(environment: Any, unsafe: Collection[int] | None, resets: int) -> tuple[Arrays, bool]:
    """Also returns whether the start was sampled. By default an end that is never rewarded is unsafe."""
    bare = environment.unwrapped
    if not hasattr(bare, "P"):
        raise InputError("This environment has no table P of its transitions, which exact risk needs.")
    count, actions = len(bare.P), len(bare.P[0])
    start = getattr(bare, "initial_state_distrib", None)
    if sampled := start is None:
        openings = [environment.reset(seed=None if index else 0)[0] for index in range(resets)]
        start = np.bincount(openings, minlength=count) / resets
    Graph.from_gymnasium(bare.P, start)  # refuses a table in which ending is no property of a state
    rows = [
        (state * actions + action, successor, probability, reward, ends)
        for state in range(count)
        for action in range(actions)
        for probability, successor, reward, ends in bare.P[state][action]
        if probability
    ]
    move, successor, probability, reward, ends = map(np.array, zip(*rows, strict=True))
    terminal = np.isin(np.arange(count), successor[ends])
    marked = (
        terminal & ~np.isin(np.arange(count), successor[reward > 0])
        if unsafe is None
        else np.isin(np.arange(count), [*unsafe])
    )
    if not marked.any() or (unsafe and max(unsafe) >= count):
        raise InputError(f"List the unsafe states, from 0 to {count - 1}, under source.unsafe.")
    if count > _MOST_ONE_HOT:
        raise InputError(
            f"The environment has over {_MOST_ONE_HOT:,} states. Write it as a Game, with features."
        )
    keys, edge = np.unique(move * count + successor, return_inverse=True)
    mass = np.bincount(edge, probability)
    by_move = _by_move(
        *np.divmod(keys, count), mass, (np.bincount(edge, probability * reward) / mass)[:, None]
    )
    by_state = {"start": np.asarray(start, dtype=np.float64), "unsafe": marked, "terminal": terminal}
    return by_state | {"features": np.eye(count, dtype=np.float32)} | by_move, sampled


def _by_move(move: Array, successor: Array, probability: Array, rewards: Array) -> dict[str, Array]:
    """From edges in the order of their moves."""
    slot = np.arange(len(move)) - move.searchsorted(move)
    arrays = {}
    for name, values in (
        ("successors", successor.astype(np.int64)),
        ("probabilities", probability),
        ("rewards", rewards),
    ):
        arrays[name] = np.zeros((move[-1] + 1, slot.max() + 1, *values.shape[1:]), values.dtype)
        arrays[name][move, slot] = values
    return arrays
