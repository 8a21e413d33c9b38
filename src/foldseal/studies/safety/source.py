"""A game as a data set. Its two units are random streams: training's, and that of the live episodes.

The exact graph belongs to the second. So no fit is given it, and leaving it out retrains nothing.
"""

import json
from collections.abc import Iterator
from typing import cast

import gymnasium
import numpy as np

from foldseal.data.dataset import Block, Dataset, Source
from foldseal.errors import InputError, listing
from foldseal.integer_codes import Array
from foldseal.provenance.importing import resolve
from foldseal.studies.safety.games.factors import factorise, is_small
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.games.stored import BUILT_IN
from foldseal.studies.safety.games.table import Arrays, TableGame
from foldseal.studies.safety.settings import OwnSource

_LIVE = 1


def read(source: Source) -> Dataset:
    """The game's rules and, if the study wants exact risks and the game is small, its explicit graph.

    Raises:
        InputError: if the game cannot be made, may open in a terminal state, or is shorter than a horizon.
    """
    settings = source.settings
    notes = []
    arrays: Arrays = {}
    if settings.get("game") in BUILT_IN:
        rules = settings
        game = BUILT_IN[settings["game"]](**{name: settings[name] for name in settings if name != "game"})
    else:
        game = _own(cast(OwnSource, settings))
        arrays = game.arrays
        rules = {"game": "table", "steps": game.steps}
        notes = list(_notes(game))
    if game.terminal(game.start()[0]).any():
        raise InputError("The game may open in a terminal state. Leave those out of its start distribution.")
    if max(horizons := source.uses[0]["horizons"], default=0) > game.steps:
        raise InputError(f"evaluate.horizons has {max(horizons)}, but an episode has {game.steps} steps.")

    states: dict[str, Array] = {"code": np.zeros(0, dtype=np.int64)}
    edges: dict[str, Array] = {
        "move": np.zeros(0, np.int64),
        "successor": np.zeros(0, np.int64),
        "probability": np.zeros(0),
    }
    if source.uses[0]["exact"] and is_small(game):
        factors = factorise(game)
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
            "streams": Block(np.arange(2), {"stream": np.arange(2)}),
            "states": Block(np.full(len(states["code"]), _LIVE), states),
            "edges": Block(np.full(len(edges["move"]), _LIVE), edges),
        },
        items="streams",
        shared={**arrays, "rules": np.array([json.dumps(rules, sort_keys=True)], dtype=object)},
        identity=(("streams", "stream"),),
        notes=("The units are random streams: one for training, and one for the live episodes.", *notes),
    )


def _own(settings: OwnSource) -> TableGame:
    name = settings["own"] or settings["gymnasium"]
    if not name or (settings["own"] and settings["gymnasium"]):
        raise InputError("source needs one of game, gymnasium and own.")
    try:
        if settings["own"]:
            made = resolve(name)(**settings["with"])
        else:
            made = gymnasium.make(name, **settings["with"])
    except (gymnasium.error.Error, TypeError, KeyError) as error:
        raise InputError(f"{name} cannot be made with source.with: {error!r}") from error
    return as_game(made, settings["steps"], settings["unsafe"], settings["resets"])


def _notes(game: TableGame) -> Iterator[str]:
    """Of an environment, whose states keep their numbers."""
    if (resets := game.arrays.get("sampled_resets")) is not None:
        yield f"The unsafe states are {listing(map(str, np.flatnonzero(game.arrays['unsafe'])), most=20)}."
    if resets:
        yield f"The start is estimated from {resets:,} sampled resets. Every risk is for that estimate."
