"""A game as a data set. Its two units are random streams: training's, and that of the live episodes.

The exact graph belongs to the second. So no fit is given it, and leaving it out retrains nothing.
"""

import json
from typing import Any

import gymnasium
import numpy as np

from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.provenance.importing import resolve
from foldseal.studies.safety.games.factors import factorise, is_small
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.stored import BUILT_IN
from foldseal.studies.safety.games.table import Arrays, TableGame, from_gymnasium, tabulate

_LIVE = 1


def read(source: Source) -> Dataset:
    settings, notes = source.settings, []
    arrays: Arrays = {}
    if settings.get("game") in BUILT_IN:
        rules = settings
        game = BUILT_IN[settings["game"]](**{name: settings[name] for name in settings if name != "game"})
    else:
        arrays, steps, sampled = _own(settings)
        game, rules = TableGame(arrays, steps), {"game": "table", "steps": steps}
        arrays = {**arrays, "sampled_resets": np.array(settings["resets"] * sampled)}
        if sampled:
            notes.append(
                f"The start distribution is estimated from {settings['resets']:,} sampled resets. Every "
                "risk here is for that estimate."
            )
    if game.terminal(game.start()[0]).any():
        raise InputError("The game may open in a terminal state. Leave those out of its start distribution.")
    if max(horizons := source.uses[0]["horizons"], default=0) > game.steps:
        raise InputError(f"evaluate.horizons has {max(horizons)}, but an episode has {game.steps} steps.")

    states: dict[str, Array] = {"code": np.zeros(0, dtype=np.int64)}
    edges = {
        name: np.zeros(0, kind)
        for name, kind in (("move", np.int64), ("successor", np.int64), ("probability", float))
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


def _own(settings: Json) -> tuple[Arrays, int, bool]:
    """The game's arrays, the steps of an episode, and whether its start was sampled."""
    if bool(settings["own"]) == bool(settings["gymnasium"]):
        raise InputError("source needs one of game, gymnasium and own.")
    made: Any
    try:
        made = (
            resolve(settings["own"])(**settings["with"])
            if settings["own"]
            else gymnasium.make(settings["gymnasium"], **settings["with"])
        )
    except (gymnasium.error.Error, TypeError, KeyError) as error:
        raise InputError(
            f"{settings['own'] or settings['gymnasium']} cannot be made with source.with: {error!r}"
        ) from error
    if isinstance(made, Game):
        return tabulate(made), settings["steps"] or made.steps, False
    if not isinstance(made, gymnasium.Env):
        raise InputError(f"{settings['own']} must give a Game, or a Gymnasium environment that has P.")
    if not (steps := settings["steps"] or (made.spec and made.spec.max_episode_steps)):
        raise InputError("This environment has no limit on its steps. Set source.steps.")
    arrays, sampled = from_gymnasium(made, settings["unsafe"], settings["resets"])
    return arrays, steps, sampled
