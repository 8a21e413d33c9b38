"""Frozen agents, as evaluations and `foldseal.load` get them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldseal import digests
from foldseal.data.dataset import Array, Dataset
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.playing import Policy, Uniform
from foldseal.studies.safety.shield.controller import Belief, Shield, Terms
from foldseal.studies.safety.shield.models import Counts
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import tensor_digests

VERSION = 1


@dataclass(frozen=True)
class Team:
    policy: Policy
    identity: str
    """The SHA-256 of its weights and origin. It keeps each replicate's live episodes apart."""
    shape: tuple[int, int, int] | None = None
    """The agents, actions and features of its game."""
    terms: Terms | None = None
    saved: Mapping[str, Array] | None = None
    """The controller's state: the shield's counts and its belief."""

    @property
    def controller_state(self) -> str:
        """Its SHA-256, or nothing where there is no shield."""
        return _digest(self.saved) if self.saved else ""

    def require_fit_for(self, game: Game) -> None:
        shape = (game.agents, game.actions, game.observation_size)
        if self.shape not in (None, shape):
            raise InputError(
                f"The team's agents, actions and features are {self.shape}, and the game's {shape}."
            )

    def shield(self, game: Game) -> tuple[Shield, Belief] | None:
        if self.terms is None or self.saved is None:
            return None
        counts, belief = (
            {
                name.removeprefix(part): np.array(each)
                for name, each in self.saved.items()
                if name.startswith(part)
            }
            for part in ("counts.", "belief.")
        )
        return Shield.of(game, Counts(**counts), self.terms), Belief(**belief)


def require_usable(about: Json, weights: Mapping[str, object], what: str) -> None:
    if about.get("version") != VERSION:
        raise InputError(
            f"{what} has the version {about.get('version')}, and this release reads {VERSION}. Use the "
            "release that wrote it, or train again with --recompute."
        )
    if not any(name.startswith("stack.") for name in weights):
        raise InputError(f"{what} holds no weights. Train again with --recompute.")


def load(snapshot: Snapshot) -> Team:
    from foldseal.studies.safety.networks import Actors  # the baseline has no need of torch
    from foldseal.training.networks import frozen

    about = snapshot.config
    require_usable(about, snapshot.weights, "This model")
    weights = {name: each for name, each in snapshot.weights.items() if name.startswith("stack.")}
    actors = frozen(Actors(**about["architecture"]), replace(snapshot, weights=weights))
    agents, actions, features = (about["architecture"][name] for name in ("agents", "actions", "features"))
    team = Team(actors, digests.of_json([snapshot.origin, _digest(weights)]), (agents, actions, features))
    if about["shield"] is None:
        return team
    saved = {name: each for name, each in snapshot.weights.items() if name not in weights}
    return replace(team, terms=Terms(**about["shield"]), saved=saved)


def uniform(training: Dataset, task: Json) -> Team:
    game = game_of(training)
    return Team(Uniform(game.agents, game.actions), digests.of_json("uniform"))


def _digest(arrays: Mapping[str, Array]) -> str:
    return digests.of_json(tensor_digests(arrays))
