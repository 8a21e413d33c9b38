"""The game of a data set."""

import json
from collections.abc import Callable

from foldseal.data.dataset import Dataset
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


def game_of(view: Dataset) -> Game:
    rules = json.loads(view.shared["rules"][0])
    name = rules.pop("game")
    return BUILT_IN[name](**rules) if name in BUILT_IN else TableGame(view.shared, **rules)
