"""The evaluator of the exact risks: of a frozen joint policy, or of the frozen shield."""

import numpy as np
from scipy import sparse

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.safety.disagreement import disagrees
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.exact import exact_risk
from foldseal.studies.safety.factored import Factored, enclosed
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.stored import game_of, rules_of
from foldseal.studies.safety.live import labelled, sample
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.playing import Policy
from foldseal.studies.safety.settings import ExactSettings
from foldseal.studies.safety.shield.frozen import Frozen, risk_curve
from foldseal.studies.safety.shield.opponent import against

_CHECKING_STREAM = 3


def evaluate(team: Team, held: Dataset, settings: ExactSettings) -> dict[str, Columns]:
    """The tables `risk`, with the bounds at each step, and `bounds`, with those for a whole episode.

    Only a stationary policy has an eventual risk. For an environment without a table, no risk is `known`.
    """
    arena = game_of(held)
    lower: Array = np.ma.masked_invalid(np.full(arena.steps + 1, np.nan))
    upper = lower
    eventual = np.nan
    if rules := rules_of(arena):
        lower, upper, eventual = _risks(
            against(rules, team.opponent), team, team.policy_in(arena), held, settings
        )
    off_table = arena.contradicted
    if rules and isinstance(arena, Stepped) and not off_table:
        episodes = sample(arena, team, stream=_CHECKING_STREAM).episodes
        off_table = disagrees(arena, team, episodes, [arena.steps])
    tables = {
        "bounds": {
            "lower": lower[-1:],
            "upper": upper[-1:],
            "eventual": np.ma.masked_invalid([eventual]),
            "off_table": np.array([off_table]),
            "least": np.ma.masked_where([rules is None], held["streams"]["least_risk"]),
        },
        "risk": {"step": np.arange(len(lower)), "lower": lower, "upper": upper},
    }
    for rows in tables.values():
        rows["known"] = np.full(len(rows["upper"]), rules is not None)
    return {name: labelled(rows, team.policy.shielded) for name, rows in tables.items()}


def _risks(
    game: Game, team: Team, policy: Policy, held: Dataset, settings: ExactSettings
) -> tuple[Array, Array, float]:
    """The lower and the upper curve, and the upper bound on the eventual risk."""
    states, stored = held["states"]["code"], held["edges"]
    shape = (len(states) * len(game.joint_actions), len(states))
    edges = sparse.csr_array((stored["probability"], (stored["move"], stored["successor"])), shape=shape)
    if shield := team.shield(game):
        if not len(states):
            factors = factorise(game)
            states, edges = factors.states, factors.explicit()
        curve = risk_curve(game, states, edges, policy, Frozen(*shield, settings["slack_levels"]))
        terms = int(np.bincount(edges.indices).max()) + len(game.joint_actions) * settings["slack_levels"]
        return *enclosed(curve, terms, edges.shape[0]), np.nan
    if len(states):
        risk = exact_risk(game, policy, (states, edges))
        return risk.lower, risk.upper, risk.eventual.upper if risk.eventual else np.nan
    factored = Factored(game, policy)
    curves, layers = factored.curve(game.steps), factored.in_layers()
    del factored  # the solver needs its memory
    return *curves, layers.eventual().upper
