"""An opponent that is not ours, and that keeps to one of the shield's levels."""

import copy
from typing import TypeVar, cast

from foldseal.errors import InputError
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.settings import Opponent
from foldseal.studies.safety.shield.models import SOFTNESS, Counts, fit_models, noise_for

A = TypeVar("A", bound=Arena)


def against(arena: A, opponent: Opponent | None) -> A:
    """The game with agent 1 played by that level, as the true rules and a uniform level 0 make it."""
    if opponent is None:
        return arena
    if not (isinstance(arena, Game) and arena.agents == 2):
        raise InputError("options.opponent_level needs a game of two agents, built in or a Game of your own.")
    counts = Counts.exact(arena, 1)
    noise = noise_for(opponent["threshold"], arena.steps)
    levels = fit_models(counts, arena.terminal(counts.states), opponent["level"] + 1, noise, SOFTNESS).levels
    game = copy.copy(arena)
    game.opponent = lambda state: levels[-1][counts.states.searchsorted(state)]
    return cast(A, game)
