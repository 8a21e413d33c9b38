"""The game or the environment of a data set."""

import json
from collections.abc import Callable
from functools import partial

from foldseal.data.dataset import Dataset
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.environments.harm import Harm
from foldseal.studies.safety.environments.making import make
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.gathering import Gathering
from foldseal.studies.safety.games.stag_hunt import StagHunt
from foldseal.studies.safety.games.table import TableGame

BUILT_IN: dict[str, Callable[..., Game]] = {
    "congestion": Congestion,
    "gathering": Gathering,
    "stag-hunt": StagHunt,
}


def game_of(view: Dataset) -> Arena:
    rules = json.loads(view.shared["rules"][0])
    name = rules.pop("game")
    if name == "environment":
        return Stepped(partial(make, rules["source"]), rules["steps"], Harm(**rules["harm"]), view.shared)
    return BUILT_IN[name](**rules) if name in BUILT_IN else TableGame(view.shared, **rules)


def rules_of(arena: Arena) -> Game | None:
    """A game is its own rules. An environment's are its table, if it has one."""
    return arena.table if isinstance(arena, Stepped) else arena if isinstance(arena, Game) else None
