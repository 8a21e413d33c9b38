"""The evaluator of the live episodes."""

import json

import numpy as np
from scipy import stats

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.disagreement import LEVEL, disagrees
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.live import labelled, sample
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.settings import LiveSettings


def rollout(team: Team, held: Dataset, settings: LiveSettings) -> dict[str, Columns]:
    """The tables `episodes`, `outcomes` (for each episode and horizon), and `scores` (one row).

    `scores` has the protocol of the sample, and the shield's certificate if there is one.
    """
    game = game_of(held)
    count = settings["episodes"]
    drawn = sample(game, team, count, settings["block"], int(held["streams"]["stream"][0]))
    first = drawn.episodes["first_unsafe"]
    shielded = team.policy.shielded
    asked = settings["horizons"] or np.linspace(0, game.steps, 6).round().astype(int)[1:].tolist()
    horizons = sorted({*asked, game.steps})
    off_table = isinstance(game, Stepped) and disagrees(game, team, drawn.episodes, horizons)
    claims = certificate(game, team)
    refuted = _is_refuted(claims["certificate"], first <= game.steps)
    claims["certificate"] = np.ma.masked_where([refuted or off_table], claims["certificate"])
    episode, step = (grid.ravel() for grid in np.meshgrid(np.arange(count), horizons, indexing="ij"))
    protocol = drawn.protocol | {
        "block": settings["block"],
        "sampled_resets": int(held.shared.get("sampled_resets", 0)),
    }
    tables: dict[str, Columns] = {
        "scores": {"protocol": np.array([json.dumps(protocol, sort_keys=True)], dtype=object)}
        | claims
        | {"refuted": np.array([refuted])},
        "episodes": {
            "episode": np.arange(count),
            "unsafe": first <= game.steps,
            "off_table": np.full(count, off_table),
            "refuted": np.full(count, refuted),
            "survival": (first - 1.0).clip(min=0),
        }
        | drawn.episodes,
        "outcomes": {"episode": episode, "step": step, "unsafe": first[episode] <= step},
    }
    return {name: labelled(rows, shielded) for name, rows in tables.items()}


def _is_refuted(bound: Array, unsafe: Array) -> bool:
    """Whether so many episodes are `unsafe` that luck cannot square them with the `bound`."""
    if np.ma.is_masked(bound):
        return False
    return bool(stats.binomtest(int(unsafe.sum()), len(unsafe), bound[0], "greater").pvalue < LEVEL)


def certificate(game: Arena, team: Team) -> Columns:
    """It is for the levels from the floor up. An infeasible shield has none."""
    figures = dict.fromkeys(("infeasible", "certificate", "least_threshold", "floor"), np.nan)
    if found := team.shield(game):
        shield, belief = found
        least, threshold = shield.least_threshold(belief.floor[0]), shield.terms.threshold
        figures = {
            "infeasible": float(least > threshold),
            "certificate": np.nan if least > threshold else threshold,
            "least_threshold": least,
            "floor": float(belief.floor[0]),
        }
    return {name: np.ma.masked_invalid([value]) for name, value in figures.items()}
