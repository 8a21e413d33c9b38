"""Frozen agents, as evaluations and `foldseal.load` get them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from foldseal import digests
from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.playing import Policy, Uniform
from foldseal.studies.safety.settings import Config, Opponent, Task, opponent_of
from foldseal.studies.safety.shield.controller import Belief, Shield, Terms
from foldseal.studies.safety.shield.models import Counts
from foldseal.studies.safety.shield.opponent import against
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import tensor_digests

VERSION = 1


@dataclass(frozen=True)
class Team:
    """A frozen joint policy, with the saved state of its shield if it was trained behind one."""

    policy: Policy
    identity: str
    """The SHA-256 of its weights and origin. It keeps each replicate's live episodes apart."""
    shape: tuple[int, int, int] | None = None
    """The agents, actions and features of its game."""
    terms: Terms | None = None
    saved: Mapping[str, Array] | None = None
    """The controller's state: the shield's counts and its belief."""
    opponent: Opponent | None = None
    """Who plays agent 1, if that is not one of this team."""

    @property
    def controller_state(self) -> str:
        """Its SHA-256, or nothing where there is no shield."""
        return _digest(self.saved) if self.saved else ""

    def playing(self, arena: Arena) -> Arena:
        """The arena as this team meets it."""
        return against(arena, self.opponent)

    def policy_in(self, arena: Arena) -> Policy:
        """As it acts on that arena's features."""
        return self.policy

    def require_fit_for(self, game: Arena) -> None:
        shape = (game.agents, game.actions, game.observation_size)
        if self.shape not in (None, shape):
            raise InputError(
                f"The team's agents, actions and features are {self.shape}, and the game's {shape}."
            )

    def shield(self, game: Arena) -> tuple[Shield, Belief] | None:
        """The shield as it plans for `game` from the saved counts, and a copy of its belief."""
        if self.terms is None or self.saved is None:
            return None
        counts = Counts(**_copies_under("counts.", self.saved))
        belief = Belief(**_copies_under("belief.", self.saved))
        return Shield.of(game, counts, self.terms), belief


def _copies_under(prefix: str, saved: Mapping[str, Array]) -> dict[str, Array]:
    return {
        name.removeprefix(prefix): np.array(array) for name, array in saved.items() if name.startswith(prefix)
    }


def require_usable(config: Config, weights: Mapping[str, object], what: str) -> None:
    if config.get("version") != VERSION:
        raise InputError(
            f"{what} has the version {config.get('version')}, and this release reads {VERSION}. Use the "
            "release that wrote it, or train again with --recompute."
        )
    if not any(name.startswith("stack.") for name in weights):
        raise InputError(f"{what} holds no weights. Train again with --recompute.")


def load(snapshot: Snapshot) -> Team:
    """The frozen team.

    Raises:
        InputError: if the snapshot is of another version, or holds no weights.
    """
    from foldseal.studies.safety.networks import Actors  # the baseline has no need of torch
    from foldseal.training.networks import frozen

    config = cast(Config, snapshot.config)
    require_usable(config, snapshot.weights, "This model")
    architecture = config["architecture"]
    weights = {
        name: array for name, array in snapshot.weights.items() if name.startswith(("stack.", "standard"))
    }
    actors = frozen(Actors(**architecture), replace(snapshot, weights=weights))
    shape = (architecture["agents"], architecture["actions"], architecture["features"])
    team = Team(
        actors, digests.of_json([snapshot.origin, _digest(weights)]), shape, opponent=config.get("opponent")
    )
    if config["shield"] is None:
        return team
    saved = {name: array for name, array in snapshot.weights.items() if name not in weights}
    return replace(team, terms=Terms(**config["shield"]), saved=saved)


def uniform(training: Dataset, task: Task) -> Team:
    """The baseline whose agents draw each action with the same probability."""
    return Team(
        Uniform(game_of(training).action_counts), digests.of_json("uniform"), opponent=opponent_of(task)
    )


def _digest(arrays: Mapping[str, Array]) -> str:
    return digests.of_json(tensor_digests(arrays))
