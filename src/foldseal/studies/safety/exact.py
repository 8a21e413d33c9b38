"""The exact risk of a frozen joint policy, or of the frozen shield, from the true start distribution."""

import numpy as np
from scipy import sparse

from foldseal import reachability
from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.safety.factored import enclosed, factored_curve
from foldseal.studies.safety.games.factors import factorise, start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.live import labelled
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.playing import Policy, require_stationary
from foldseal.studies.safety.settings import ExactSettings
from foldseal.studies.safety.shield.frozen import Frozen, risk_curve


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
    tables = policy.probabilities(game.observe(states)).transpose(1, 0, 2)
    return reachability.reach(
        reachability.Graph(choices, edges.indptr, edges.indices, edges.data),
        game.unsafe(states),
        start_over(game, states),
        reachability.Policy(*tables),
        horizon=game.steps,
    )


def evaluate(team: Team, held: Dataset, settings: ExactSettings) -> dict[str, Columns]:
    """The tables `risk`, with the bounds at each step, and `bounds`, with those for a whole episode.

    Only a stationary policy on an explicit graph has an eventual risk.
    """
    game = game_of(held)
    states = held["states"]["code"]
    stored = held["edges"]
    eventual = np.nan
    shape = (len(states) * len(game.joint_actions), len(states))
    edges = sparse.csr_array((stored["probability"], (stored["move"], stored["successor"])), shape=shape)
    if shield := team.shield(game):
        edges = edges if len(states) else factorise(game).explicit()
        curve = risk_curve(game, edges, team.policy, Frozen(*shield, settings["slack_levels"]))
        terms = int(np.bincount(edges.indices).max()) + len(game.joint_actions) * settings["slack_levels"]
        lower, upper = enclosed(curve, terms, edges.shape[0])
    elif len(states):
        risk = exact_risk(game, team.policy, (states, edges))
        lower, upper = risk.lower, risk.upper
        if risk.eventual:
            eventual = risk.eventual.upper
    else:
        lower, upper = factored_curve(game, team.policy, game.steps)
    tables = {
        "bounds": {
            "lower": lower[-1:],
            "upper": upper[-1:],
            "eventual": np.ma.masked_invalid([eventual]),
            "explicit": np.array([len(states) > 0]),
        },
        "risk": {"step": np.arange(len(lower)), "lower": lower, "upper": upper},
    }
    return {name: labelled(rows, team.policy.shielded) for name, rows in tables.items()}
