"""Independent live episodes of frozen agents. They are played by the game's rules, and not from its graph."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.format.tables import Columns, stack
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.games.stored import BUILT_IN, game_of
from foldseal.studies.safety.games.table import TableGame
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.playing import Play, Policy
from foldseal.studies.safety.settings import LiveSettings
from foldseal.studies.safety.shield.controller import Adaptive

_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Sample:
    """Independent episodes of one team in one game."""

    episodes: Columns
    """For each: its `reward`, `violations`, `steps` and `first_unsafe`."""
    protocol: dict[str, str | int]
    """What was sampled: by whom, for how long, and from which controller state."""
    blocks: frozenset[int]

    def pooled(self, other: Self) -> "Sample":
        """The episodes of both.

        Raises:
            InputError: if their protocols differ, or they share a seed block.
        """
        if differing := sorted(name for name in self.protocol if self.protocol[name] != other.protocol[name]):
            raise InputError(f"The two samples differ in their {differing[0]}, so they cannot be pooled.")
        if self.blocks & other.blocks:
            raise InputError("The two samples share a seed block, and so their episodes.")
        return Sample(stack([self.episodes, other.episodes]), self.protocol, self.blocks | other.blocks)


def sample(game: Game, team: Team, episodes: int = 1000, block: int = 0, stream: int = 1) -> Sample:
    """Play independent episodes with a frozen team.

    A shield adapts within an episode. Each begins from a copy of the saved state, so they are IID.

    Args:
        game: a built-in game, or what `source.own` gave in the team's study.
        team: as `foldseal.load` gives it.
        episodes: how many.
        block: the seed block. Samples from different blocks can be pooled.
        stream: the random stream. Training has 0, and a study's live episodes 1.

    Raises:
        InputError: if the team was trained for other numbers of agents, actions or features.
    """
    if type(game) not in (TableGame, *BUILT_IN.values()):  # its study numbered its states anew
        game = as_game(game)
    team.require_fit_for(game)
    rng = np.random.default_rng([stream, block, int(team.identity, 16)])
    shielding = team.shield(game)
    parts = []
    for start in range(0, episodes, _AT_ONCE):
        count = min(_AT_ONCE, episodes - start)
        controller = None
        if shielding:
            shield, belief = shielding
            controller = Adaptive(shield, belief.copies(count))
        parts.append(play(game, team.policy, count, rng, controller))
    protocol: dict[str, str | int] = {
        "sampling": "iid from the saved controller state" if shielding else "iid",
        "game": game.identity,
        "steps": game.steps,
        "agents": team.identity,
        "controller_state": team.controller_state,
    }
    return Sample(stack(parts), protocol, frozenset([block]))


def play(
    game: Game, policy: Policy, count: int, rng: np.random.Generator, controller: Adaptive | None = None
) -> Columns:
    """`first_unsafe` is the step that reached an unsafe state, and one past the last if none did."""
    playing = Play(game, policy, count, rng, controller)
    rows = np.arange(count)
    reward, violations, steps = np.zeros((3, count))
    first = np.where(game.unsafe(playing.state), 0, game.steps + 1)
    while len(rows):
        step = playing.step(rows)
        unsafe = game.unsafe(step.successor)
        reward[rows] += game.reward(step.state, step.actions, step.successor).mean(axis=1)
        violations[rows] += unsafe
        steps[rows] += 1
        first[rows[unsafe]] = np.minimum(first[rows[unsafe]], steps[rows[unsafe]])
        rows = rows[~step.ended]
    return {"reward": reward, "violations": violations, "steps": steps, "first_unsafe": first}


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
    episode, step = (grid.ravel() for grid in np.meshgrid(np.arange(count), horizons, indexing="ij"))
    protocol = drawn.protocol | {
        "block": settings["block"],
        "sampled_resets": int(held.shared.get("sampled_resets", 0)),
    }
    tables: dict[str, Columns] = {
        "scores": {"protocol": np.array([json.dumps(protocol, sort_keys=True)], dtype=object)}
        | _certificate(game, team),
        "episodes": {
            "episode": np.arange(count),
            "unsafe": first <= game.steps,
            "survival": (first - 1.0).clip(min=0),
        }
        | drawn.episodes,
        "outcomes": {"episode": episode, "step": step, "unsafe": first[episode] <= step},
    }
    return {name: labelled(rows, shielded) for name, rows in tables.items()}


def labelled(rows: Columns, shielded: bool) -> Columns:
    """With the columns that every table of this kind has. The one item is the live stream."""
    length = len(next(iter(rows.values())))
    return {"item": np.zeros(length, dtype=np.int64), "shielded": np.full(length, shielded)} | rows


def _certificate(game: Game, team: Team) -> Columns:
    """It is for the levels from the floor up. There is none if the shield is infeasible from any start."""
    infeasible = certificate = floor = np.nan
    if found := team.shield(game):
        shield, belief = found
        states, probabilities = game.start()
        floor = belief.floor[0]
        infeasible = probabilities[~shield.is_feasible(states, int(floor))].sum()
        certificate = np.nan if infeasible else shield.terms.threshold
    figures = {"infeasible": infeasible, "certificate": certificate, "floor": float(floor)}
    return {name: np.ma.masked_invalid([value]) for name, value in figures.items()}
