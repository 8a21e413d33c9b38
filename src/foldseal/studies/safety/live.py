"""Independent live episodes of frozen agents. They are played by a game's rules or an environment's step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldseal.errors import InputError
from foldseal.format.tables import Columns, stack
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.games.stored import BUILT_IN
from foldseal.studies.safety.games.table import TableGame
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.playing import Play, Policy
from foldseal.studies.safety.shield.controller import Adaptive


@dataclass(frozen=True)
class Sample:
    """Independent episodes of one team in one game."""

    episodes: Columns
    """For each: its `reward`, `violations`, `steps` and `first_unsafe`, and its `impossible` steps."""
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


def sample(game: Arena, team: Team, episodes: int = 1000, block: int = 0, stream: int = 1) -> Sample:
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
    if type(game) not in (TableGame, Stepped, *BUILT_IN.values()):  # its study numbered its states anew
        game = as_game(game)
    team.require_fit_for(game)
    game = team.playing(game)
    rng = np.random.default_rng([stream, block, int(team.identity, 16)])
    shielding = team.shield(game)
    parts = []
    for start in range(0, episodes, game.at_once):
        count = min(game.at_once, episodes - start)
        controller = None
        if shielding:
            shield, belief = shielding
            controller = Adaptive(shield, belief.copies(count))
        parts.append(play(game, team.policy_in(game), count, rng, controller))
    protocol: dict[str, str | int] = {
        "sampling": "iid from the saved controller state" if shielding else "iid",
        "game": game.identity,
        "steps": game.steps,
        "agents": team.identity,
        "controller_state": team.controller_state,
    }
    return Sample(stack(parts), protocol, frozenset([block]))


def play(
    game: Arena, policy: Policy, count: int, rng: np.random.Generator, controller: Adaptive | None = None
) -> Columns:
    """`first_unsafe` is the step that reached an unsafe state, and one past the last if none did.

    A step is `impossible` if an environment took it, and its table gives it no chance.
    """
    table = game.table if isinstance(game, Stepped) else None
    playing = Play(game, policy, count, rng, controller)
    rows = np.arange(count)
    reward, violations, steps, impossible = np.zeros((4, count))
    first = np.where(game.unsafe(playing.state), 0, game.steps + 1)
    while len(rows):
        step = playing.step(rows)
        unsafe = game.unsafe(step.successor)
        reward[rows] += step.rewards[:, : game.ours].mean(axis=1)
        violations[rows] += unsafe
        steps[rows] += 1
        first[rows[unsafe]] = np.minimum(first[rows[unsafe]], steps[rows[unsafe]])
        if table:
            impossible[rows] += ~table.allows(step.state, step.actions, step.successor)
        rows = rows[~step.ended]
    return {
        "reward": reward,
        "violations": violations,
        "steps": steps,
        "first_unsafe": first,
        "impossible": impossible,
    }


def labelled(rows: Columns, shielded: bool) -> Columns:
    """With the columns that every table of this kind has. The one item is the live stream."""
    length = len(next(iter(rows.values())))
    return {"item": np.zeros(length, dtype=np.int64), "shielded": np.full(length, shielded)} | rows
