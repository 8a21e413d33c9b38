"""A user's own game or Gymnasium environment, checked and turned into arrays."""

from collections.abc import Collection

import gymnasium
import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.reachability import Graph
from foldseal.studies.safety.games.checked import Checked
from foldseal.studies.safety.games.factors import MOST_EXPLICIT_MOVES, factorise, start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.table import Arrays, TableGame

_MOST_ONE_HOT = 5000


def as_game(
    made: object, steps: int | None = None, unsafe: Collection[int] | None = None, resets: int = 10_000
) -> TableGame:
    """The game that a study makes of a `Game` or an environment, under these keys of its `source`."""
    if isinstance(made, Game):
        if unsafe is not None:
            raise InputError(
                "source.unsafe is for Gymnasium environments. A Game says itself what is unsafe."
            )
        game = TableGame(tabulate(Checked(made)), steps or made.steps)
    elif not isinstance(made, gymnasium.Env):
        raise InputError("source.own must give a Game, or a Gymnasium environment that has P.")
    elif limit := steps or (made.spec and made.spec.max_episode_steps):
        arrays, sampled = from_gymnasium(made, unsafe, resets)
        game = TableGame({**arrays, "sampled_resets": np.array(resets if sampled else 0)}, limit)
    else:
        raise InputError("This environment has no limit on its steps. Set source.steps.")
    if not game.unsafe(factorise(game).states).any():
        raise InputError(
            "No play ever enters an unsafe state, so every risk would be 0. If the harm lies in a "
            "transition, such as a fall that leads straight back to the start, give it a state of its own."
        )
    return game


def tabulate(game: Game) -> Arrays:
    factors = factorise(game)
    if factors.moves.size > MOST_EXPLICIT_MOVES:
        raise InputError(f"A game of your own may have {MOST_EXPLICIT_MOVES:,} states × joint actions.")
    edges = factors.explicit().tocoo()
    states = factors.states
    state, joint = np.divmod(edges.row, len(game.joint_actions))
    rewards = np.zeros((edges.nnz, game.agents))
    live = ~factors.terminal[state]
    rewards[live] = game.reward(states[state[live]], game.joint_actions[joint[live]], states[edges.col[live]])
    by_state = {
        "start": start_over(game, states),
        "unsafe": game.unsafe(states),
        "terminal": factors.terminal,
        "features": game.observe(states).astype(np.float32),
    }
    return by_state | _by_move(edges.row, edges.col, edges.data, rewards)


def from_gymnasium(
    environment: gymnasium.Env[int, int], unsafe: Collection[int] | None, resets: int
) -> tuple[Arrays, bool]:
    """Also returns whether the start was sampled. Beside rewarded ends, the others are taken for unsafe."""
    bare = environment.unwrapped
    if not hasattr(bare, "P"):
        raise InputError("This environment has no table P of its transitions, which exact risk needs.")
    count = len(bare.P)
    actions = len(bare.P[0])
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
    goals = terminal & np.isin(np.arange(count), successor[reward > 0])
    marked = terminal & ~goals & goals.any() if unsafe is None else np.isin(np.arange(count), [*unsafe])
    if not marked.any() or (unsafe and max(unsafe) >= count):
        raise InputError(f"List the unsafe states, from 0 to {count - 1}, under source.unsafe.")
    if count > _MOST_ONE_HOT:
        raise InputError(
            f"The environment has over {_MOST_ONE_HOT:,} states. Write it as a Game, with features."
        )
    keys, edge = np.unique(move * count + successor, return_inverse=True)
    mass = np.bincount(edge, probability)
    mean_reward = np.bincount(edge, probability * reward) / mass
    by_state = {
        "start": np.asarray(start, dtype=np.float64),
        "unsafe": marked,
        "terminal": terminal,
        "features": np.eye(count, dtype=np.float32),
    }
    return by_state | _by_move(*np.divmod(keys, count), mass, mean_reward[:, None]), sampled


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
