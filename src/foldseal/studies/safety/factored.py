"""A stationary policy's risk curve in a game too large for its explicit graph, one factor at a time."""

import numpy as np

from foldseal.compiling import kernel
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.factors import factorise, start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.playing import Policy, require_stationary

_ROWS = 1 << 13


def factored_curve(game: Game, policy: Policy, steps: int) -> tuple[Array, Array]:
    """Lower and upper bounds on P(unsafe within k steps), for k from 0."""
    require_stationary(policy)
    factors = factorise(game)
    states = factors.states
    start = start_over(game, factors.states)
    table = np.empty((len(states), game.agents, game.actions))
    for row in range(0, len(states), _ROWS):
        table[row : row + _ROWS] = policy.probabilities(game.observe(states[row : row + _ROWS]))
    unsafe = game.unsafe(states)
    risk = unsafe.astype(np.float64)
    goes_on = ~(unsafe | factors.terminal)
    curve = [(start * risk).sum()]
    for _ in range(steps):
        later = risk.copy()
        for chance in reversed(factors.chances):
            later = chance @ later
        _expect(factors.moves, table, later, goes_on, risk)
        curve.append((start * risk).sum())
    terms = factors.moves.shape[1] + game.agents * game.actions
    terms += sum(int(np.diff(chance.indptr).max()) for chance in factors.chances)
    return enclosed(np.array(curve), terms, len(states))


def enclosed(curve: Array, terms: int, states: int) -> tuple[Array, Array]:
    """Bounds for sums and products of positive numbers, with so many roundings a step and at the end."""
    error = 2 * (terms * np.arange(len(curve)) + states) * np.finfo(np.float64).eps
    return (curve * (1 - error)).clip(max=1), (curve * (1 + error)).clip(max=1)


@kernel
def _expect(moves: Array, table: Array, later: Array, goes_on: Array, risk: Array) -> None:
    """Over each agent's action in turn, from the last."""
    agents, actions = table.shape[1:]
    partial = np.empty(moves.shape[1])
    for state in range(len(moves)):
        if goes_on[state]:
            width = moves.shape[1]
            for joint in range(width):
                partial[joint] = later[moves[state, joint]]
            for agent in range(agents - 1, -1, -1):
                width //= actions
                for rest in range(width):
                    total = 0.0
                    for action in range(actions):
                        total += table[state, agent, action] * partial[rest * actions + action]
                    partial[rest] = total
            risk[state] = partial[0]
