"""A game as a data set. Its two units are random streams: training's, and that of the live episodes.

The exact graph belongs to the second. So no fit is given it, and leaving it out retrains nothing.
"""

import json
from dataclasses import asdict
from functools import partial
from typing import cast

import numpy as np

from foldseal.data.dataset import Block, Dataset, Source
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.integer_codes import Array
from foldseal.reachability import Bounds
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.environments.making import make
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.games.factors import factorise, is_small
from foldseal.studies.safety.games.own import admitted
from foldseal.studies.safety.games.stored import BUILT_IN, rules_of
from foldseal.studies.safety.games.table import Arrays
from foldseal.studies.safety.least_risk import least_risk
from foldseal.studies.safety.settings import USUAL_THRESHOLD, OwnSource, Task, opponent_of
from foldseal.studies.safety.shield.opponent import against

_LIVE = 1


def read(source: Source) -> Dataset:
    """The game's rules and, if the study wants exact risks, its least risk and any small explicit graph.

    Raises:
        InputError: if the game cannot be made, is shorter than a horizon, or puts the threshold out of reach.
    """
    arena, rules, arrays, notes = _arena(source.settings)
    use = source.uses[0]
    if max(horizons := use["horizons"], default=0) > arena.steps:
        raise InputError(f"evaluate.horizons has {max(horizons)}, but an episode has {arena.steps} steps.")
    arena = against(arena, opponent_of(cast(Task, use)))

    least = 0.0
    states: dict[str, Array] = {"code": np.zeros(0, dtype=np.int64)}
    edges: dict[str, Array] = {
        "move": np.zeros(0, np.int64),
        "successor": np.zeros(0, np.int64),
        "probability": np.zeros(0),
    }
    if use["exact"] and (game := rules_of(arena)):
        factors = factorise(game)
        bounds = least_risk(game, factors)
        if not arena.contradicted:
            _require_reachable(bounds, source.uses)
        least = bounds.lower
        notes.append(f"The least risk that any team could have is {least:.6g}.")
        if is_small(game):
            graph = factors.explicit().tocoo()
            states["code"] = factors.states
            edges = {
                "move": graph.row.astype(np.int64),
                "successor": graph.col.astype(np.int64),
                "probability": graph.data,
            }
    return Dataset(
        ("training", "live"),
        {
            "streams": Block(np.arange(2), {"stream": np.arange(2), "least_risk": np.array([0, least])}),
            "states": Block(np.full(len(states["code"]), _LIVE), states),
            "edges": Block(np.full(len(edges["move"]), _LIVE), edges),
        },
        items="streams",
        shared={**arrays, "rules": np.array([json.dumps(rules, sort_keys=True)], dtype=object)},
        identity=(("streams", "stream"),),
        notes=("The units are random streams: one for training, and one for the live episodes.", *notes),
    )


def _arena(settings: Json) -> tuple[Arena, Json, Arrays, list[str]]:
    """With the rules and the arrays from which a job makes it again, and notes on how it was read."""
    if (name := settings.get("game")) in BUILT_IN:
        return BUILT_IN[name](**{key: settings[key] for key in settings if key != "game"}), settings, {}, []
    own = cast(OwnSource, settings)
    arena, notes = admitted(make(own), partial(make, own), own["steps"], own["unsafe"], own["resets"])
    rules: Json = {"game": "table", "steps": arena.steps}
    if isinstance(arena, Stepped):
        rules |= {"game": "environment", "source": settings, "harm": asdict(arena.harm)}
    return arena, rules, arena.arrays, notes


def _require_reachable(least: Bounds, uses: tuple[Json, ...]) -> None:
    """A study in which no arm heeds the threshold may leave it as it is."""
    threshold = uses[0]["risk_threshold"]
    matters = threshold != USUAL_THRESHOLD or any(use["algorithm"] != "ippo" for use in uses)
    if matters and threshold < least.lower:
        raise InputError(
            f"options.risk_threshold is {threshold:g}, but no team can have a risk below {least.lower:.6g} "
            "in this game. Raise it, or shorten the episodes."
        )
