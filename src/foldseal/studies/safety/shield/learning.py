"""The shield's side of a fit: it counts what happens, and plans anew before each epoch."""

import copy
from dataclasses import asdict

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.experience import Rollout
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.games.stored import rules_of
from foldseal.studies.safety.playing import Play, Step, Uniform
from foldseal.studies.safety.settings import Options, ShieldTerms
from foldseal.studies.safety.shield.controller import Adaptive, Belief, Shield, Terms, require_room
from foldseal.studies.safety.shield.models import SOFTNESS, Counts, noise_for
from foldseal.training.state import State

_EXPLORERS = 4096

_MEMORY = 0.9
"""The share of the opponent's counts that outlives an epoch, where the opponent is learning too."""


def shield_terms(game: Arena, options: Options) -> ShieldTerms:
    """Raises `InputError` if the options and the game do not allow for that shield."""
    threshold = options["risk_threshold"]
    if not game.codes:
        raise InputError(
            "A shield needs states that it can count: a Game, or a Gymnasium environment whose "
            "observations are Discrete and begin at 0."
        )
    terms: ShieldTerms = {
        "threshold": threshold,
        "delta": 0,
        "levels": 1,
        "patience": 1,
        "pools_starts": True,
    }
    if options["shield"] == "team" or game.agents == 1:
        return terms | {"team": True, "guarded": game.agents}
    if options["delta"] > threshold:
        raise InputError("options.delta is a part of risk_threshold, and so cannot exceed it.")
    return terms | {
        "delta": options["delta"],
        "levels": options["levels"],
        "patience": options["patience"],
        "noise": noise_for(threshold, game.steps),
        "softness": SOFTNESS,
    }


class Shielding:
    """Each of the games that are played at once has a belief of its own. The first one's is shipped."""

    def __init__(self, game: Arena, terms: Terms, options: Options, rng: np.random.Generator) -> None:
        self._game = game
        self.terms = terms
        require_room(game, len(game.start()[0]), terms)
        states = factorise(game).states if isinstance(game, Game) else np.arange(game.codes)
        require_room(game, len(states), terms)
        rules = rules_of(game)
        usual = "exact" if rules and not game.contradicted else "learned"
        self._learns = (options["world_model"] or usual) == "learned"
        self._watches = game.ours > terms.guarded
        self._planned: Shield | None = None
        self.belief = Belief.prior(terms.levels).copies(options["games"])
        if self._learns:
            self.counts = Counts.none(game, states, terms.guarded)
            self._explore(options["exploration"], rng)
        elif rules:
            self.counts = Counts.exact(rules, terms.guarded, states)
        else:
            raise InputError("world_model: exact needs the environment's table P. Use learned.")

    def controller(self) -> Adaptive:
        if self._planned is None or self._learns or self._watches:
            self._planned = Shield.of(self._game, self.counts, self.terms)
        return Adaptive(self._planned, self.belief)

    def note(self, rollout: Rollout) -> dict[str, float]:
        steps = rollout.steps
        if self._watches:
            self.counts.watch(steps.state.ravel(), self._game.joint_index(steps.actions).ravel(), _MEMORY)
        if self._learns:
            self._count(steps)
        return {
            "replaced": np.mean((steps.actions != steps.proposals).any(axis=-1)),
            "floor": self.belief.floor[0],
        }

    def shipped(self) -> dict[str, Array]:
        parts = {"counts": self.counts, "belief": self.belief.copies(1)}
        return {f"{part}.{name}": values for part in parts for name, values in vars(parts[part]).items()}

    def state(self) -> State:
        return {"schedule": asdict(self.terms), "belief": vars(self.belief)}

    def restore(self, model: State, state: State) -> None:
        self.counts = Counts(**{name: np.array(model[f"counts.{name}"]) for name in vars(self.counts)})
        self._planned = None
        self.belief = Belief(**{name: np.array(values) for name, values in state["belief"].items()})

    def _explore(self, steps: int, rng: np.random.Generator) -> None:
        """Uniform play of all the agents, for the world model alone."""
        game = copy.copy(self._game)
        game.opponent = None
        seen = []
        most = min(_EXPLORERS, game.at_once)
        count = np.clip(steps // game.steps, 1, most)  # each gets an episode's length
        rows = np.arange(count)
        play = Play(game, Uniform(game.action_counts), count, rng)
        for _ in range(0, steps, count):
            seen.append(play.step(rows))
            play.reset(rows[seen[-1].ended])
        if seen:
            self._count(Step(*map(np.array, zip(*seen, strict=True))))

    def _count(self, steps: Step) -> None:
        joint = self._game.joint_index(steps.actions).ravel()
        self.counts.add(
            steps.state.ravel(), joint, steps.successor.ravel(), steps.rewards.reshape(len(joint), -1)
        )
