"""The exact risk of a frozen joint policy, from the true start distribution."""

import numpy as np
from scipy import sparse

from foldseal import reachability
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.factors import factorise, start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.playing import Policy, acting, require_stationary


def exact_risk(
    game: Game, policy: Policy, graph: tuple[Array, sparse.csr_array] | None = None
) -> reachability.Risk:
    """Bounds on P(unsafe within k steps) of a stationary policy, up to the length of an episode.

    `graph` has the states' codes and the explicit transitions, if they are at hand.
    """
    require_stationary(policy)
    if graph is None:
        factors = factorise(game)
        graph = factors.states, factors.explicit()
    states, edges = graph
    choices = np.arange(len(states) + 1) * len(game.joint_actions)
    tables = acting(game, policy, states, game.observe(states)).transpose(1, 0, 2)
    return reachability.reach(
        reachability.Graph(choices, edges.indptr, edges.indices, edges.data),
        game.unsafe(states),
        start_over(game, states),
        reachability.Policy(*tables),
        horizon=game.steps,
    )
