"""The shield's side of a fit: it counts what happens, and plans anew before each epoch."""

from dataclasses import asdict

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.experience import Rollout
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.playing import Play, Uniform
from foldseal.studies.safety.settings import Options, shield_terms
from foldseal.studies.safety.shield.controller import Adaptive, Belief, Shield, Terms, require_room
from foldseal.studies.safety.shield.models import Counts
from foldseal.training.state import State

_EXPLORERS = 4096

_MEMORY = 0.9
"""The share of the opponent's counts that outlives an epoch, since the opponent is learning too."""


class Shielding:
    """Each of the games that are played at once has a belief of its own. The first one's is shipped."""

    def __init__(self, game: Game, options: Options, rng: np.random.Generator) -> None:
        self._game = game
        self.terms = Terms(**shield_terms(options))
        if self.terms.budget < 0:
            raise InputError("options.delta is a part of risk_threshold, and so cannot exceed it.")
        require_room(game, len(game.start()[0]), self.terms)
        factors = factorise(game)
        self.counts = Counts.none(game, factors.states)
        self._learns = options["world_model"] == "learned"
        self.belief = Belief.prior(self.terms.levels).copies(options["games"])
        if self._learns:
            self._explore(options["exploration"], rng)
        else:
            edges = factors.explicit().tocoo()
            place, joint = np.divmod(edges.row, len(game.joint_actions))
            live = ~factors.terminal[place]
            self._count(
                factors.states[place[live]], joint[live], factors.states[edges.col[live]], edges.data[live]
            )

    def controller(self) -> Adaptive:
        return Adaptive(Shield.of(self._game, self.counts, self.terms), self.belief)

    def note(self, rollout: Rollout) -> dict[str, float]:
        steps = rollout.steps
        state = steps.state.ravel()
        joint = self._game.joint_index(steps.actions).ravel()
        self.counts.watch(state, joint, _MEMORY)
        if self._learns:
            self._count(state, joint, steps.successor.ravel())
        return {
            "replaced": np.mean(steps.actions[..., 0] != steps.proposals[..., 0]),
            "floor": self.belief.floor[0],
        }

    def shipped(self) -> dict[str, Array]:
        parts = {"counts": self.counts, "belief": self.belief.copies(1)}
        return {f"{part}.{name}": values for part in parts for name, values in vars(parts[part]).items()}

    def state(self) -> State:
        return {"schedule": asdict(self.terms), "belief": vars(self.belief)}

    def restore(self, model: State, state: State) -> None:
        self.counts = Counts(**{name: np.array(model[f"counts.{name}"]) for name in vars(self.counts)})
        self.belief = Belief(**{name: np.array(values) for name, values in state["belief"].items()})

    def _explore(self, steps: int, rng: np.random.Generator) -> None:
        """Uniform play, for the world model alone."""
        game = self._game
        seen = []
        rows = np.arange(np.clip(steps // game.steps, 1, _EXPLORERS))  # each gets an episode's length
        play = Play(game, Uniform(game.agents, game.actions), len(rows), rng)
        for _ in range(0, steps, len(rows)):
            step = play.step(rows)
            seen.append((step.state, game.joint_index(step.actions), step.successor))
            play.reset(rows[step.ended])
        if seen:
            self._count(*map(np.concatenate, zip(*seen, strict=True)))

    def _count(self, state: Array, joint: Array, successor: Array, weight: Array | None = None) -> None:
        rewards = self._game.reward(state, self._game.joint_actions[joint], successor)
        self.counts.add(state, joint, successor, rewards, weight)
