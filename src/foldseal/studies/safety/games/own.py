"""A user's own game or environment, checked and made ready to play."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np

from foldseal.errors import InputError
from foldseal.studies.safety.environments.harm import Unsafe
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.environments.survey import survey
from foldseal.studies.safety.games.checked import Checked
from foldseal.studies.safety.games.factors import MOST_EXPLICIT_MOVES, factorise, start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.table import Arrays, TableGame, by_move


def as_game(
    made: object, steps: int | None = None, unsafe: Unsafe = None, resets: int = 10_000
) -> TableGame | Stepped:
    """What a study makes of a `Game` or an environment, under these keys of its `source`.

    An environment is copied for each episode that is played at once.
    """
    return admitted(made, partial(copy.deepcopy, made), steps, unsafe, resets)[0]


def admitted(
    made: object, make: Callable[[], object], steps: int | None, unsafe: Unsafe, resets: int
) -> tuple[TableGame | Stepped, list[str]]:
    """With notes on how it was read. `make` gives another like `made`."""
    arena: TableGame | Stepped
    table: TableGame | None
    if not isinstance(made, Game):
        arena, notes = survey(make, steps, unsafe, resets)
        table = arena.table
    elif unsafe is None:
        arena = table = TableGame(tabulate(Checked(made)), steps or made.steps)
        notes = []
    else:
        raise InputError("source.unsafe is for environments. A Game says itself what is unsafe.")
    if table and table.terminal(table.start()[0]).any():
        raise InputError("The game may open in a terminal state. Leave those out of its start distribution.")
    if table and not arena.contradicted and not table.unsafe(factorise(table).states).any():
        raise InputError(
            "No play is ever unsafe, so every risk would be 0. If the harm lies in a step, such as a fall "
            "that leads straight back to the start, name it by its reward: unsafe: {reward: -100}."
        )
    return arena, notes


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
    return by_state | by_move(edges.row, edges.col, edges.data, rewards)
