"""A user's game, with each of its answers held to the contract."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Draw, Game

_KINDS = {"iu": "integers", "b": "booleans", "biuf": "finite numbers"}


class Checked(Game):
    def __init__(self, game: Game) -> None:
        self._game = game
        for name in ("agents", "actions", "codes", "steps"):
            if not isinstance(value := getattr(game, name, None), int | np.integer) or value < 1:
                raise InputError(f"The game's `{name}` must be a positive whole number, not {value!r}.")
            setattr(self, name, int(value))
        self.chances = [partial(self._draw, chance) for chance in game.chances]

    def start(self) -> tuple[Array, Array]:
        states, given = self._game.start()
        probabilities = _array("start", given, "biuf", np.size(states)).astype(np.float64)
        if probabilities.min(initial=0) < 0 or abs(probabilities.sum() - 1) > 1e-6:
            raise InputError(
                f"The probabilities of the game's start sum to {probabilities.sum():g}, not to 1."
            )
        return self._codes("start", states, len(probabilities)), probabilities / probabilities.sum()

    def move(self, state: Array, actions: Array) -> Array:
        return self._codes("move", self._game.move(state, actions), len(state))

    def reward(self, state: Array, actions: Array, successor: Array) -> Array:
        return _array("reward", self._game.reward(state, actions, successor), "biuf", *actions.shape)

    def unsafe(self, state: Array) -> Array:
        return _array("unsafe", self._game.unsafe(state), "b", len(state))

    def terminal(self, state: Array) -> Array:
        return _array("terminal", self._game.terminal(state), "b", len(state))

    def observe(self, state: Array) -> Array:
        features = self._game.observe(state)
        return _array("observe", features, "biuf", len(state), *np.shape(features)[-1:])

    def _draw(self, chance: Callable[[Array], Draw], code: Array) -> Draw:
        which, outcomes, probabilities = chance(code)
        shape = (np.size(which), *np.shape(outcomes)[-1:])
        return Draw(
            _array("chance", which, "iu", shape[0]),
            self._codes("chance", outcomes, *shape),
            _array("chance", probabilities, "biuf", *shape),
        )

    def _codes(self, method: str, given: ArrayLike, *shape: int) -> Array:
        codes = _array(method, given, "iu", *shape)
        if len(wrong := codes[(codes < 0) | (codes >= self.codes)]):
            raise InputError(
                f"The game's `{method}` gave {wrong[0]}, but its codes are 0 to {self.codes - 1}."
            )
        return codes


def _array(method: str, given: ArrayLike, kinds: str, *shape: int) -> Array:
    values = np.asarray(given)
    if values.shape != shape or values.dtype.kind not in kinds or not np.isfinite(values).all():
        raise InputError(
            f"The game's `{method}` gave {values.dtype} of the shape {values.shape}. It must give "
            f"{_KINDS[kinds]} of the shape {shape}."
        )
    return values
