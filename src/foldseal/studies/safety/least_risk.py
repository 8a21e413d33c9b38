"""The least risk that any team could have, by backward induction over a game's factors."""

import numpy as np

from foldseal.reachability import Bounds
from foldseal.studies.safety.factored import enclosed
from foldseal.studies.safety.games.factors import Factors, start_over
from foldseal.studies.safety.games.game import Game

_ROWS = 1 << 16


def least_risk(game: Game, factors: Factors) -> Bounds:
    """Within an episode, for agents that act as one and know the steps left. An opponent plays as it does."""
    states = factors.states
    unsafe = game.unsafe(states)
    going_on = np.flatnonzero(~(unsafe | factors.terminal))
    risk = unsafe.astype(np.float64)
    for _ in range(game.steps):
        before, later = risk.copy(), factors.expected(risk)
        for rows in np.split(going_on, range(_ROWS, len(going_on), _ROWS)):
            of_move = later[factors.moves[rows]]
            if game.opponent:
                of_move = (
                    of_move.reshape(len(rows), game.actions, -1) * game.opponent(states[rows])[:, None]
                ).sum(2)
            risk[rows] = of_move.min(axis=1)
        if np.array_equal(risk, before):
            break
    mean = np.full(game.steps + 1, start_over(game, states) @ risk)
    lower, upper = enclosed(mean, factors.terms + 2 * game.actions, len(states))
    return Bounds(float(lower[-1]), float(upper[-1]))
