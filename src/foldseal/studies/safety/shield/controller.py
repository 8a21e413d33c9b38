"""The shield at work in N episodes at once: its budget, its replacements, and its belief."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.shield.models import Counts, Models, fit_models
from foldseal.studies.safety.shield.risk import Risks, plan

SHIELD_INPUTS = 3
"""The budget, the steps left and the floor. Only agent 0's actor sees them."""

MOST_ENTRIES = 50_000_000
"""Steps × states × levels × actions."""


@dataclass(frozen=True)
class Terms:
    threshold: float
    """q₀ + δ"""
    delta: float
    levels: int
    patience: int

    @property
    def budget(self) -> float:
        return self.threshold - self.delta


@dataclass
class Belief:
    """What survives a reset, for each of N copies of the controller."""

    posterior: Array
    """(N, K), as logarithms."""
    floor: Array
    waited: Array
    """Observations in a row that have spoken against the floor."""
    observations: Array

    @classmethod
    def prior(cls, levels: int) -> Self:
        return cls(np.full((1, levels), -math.log(levels)), *np.zeros((3, 1), dtype=np.int64))

    def copies(self, count: int) -> Self:
        """Of the first."""
        return type(self)(**{name: values[:1].repeat(count, axis=0) for name, values in vars(self).items()})

    def observe(self, rows: Array, likelihood: Array, terms: Terms) -> None:
        """likelihood: (rows, K). The floor rises once the levels up to it stay below δ_n = 6δ/(πn)²."""
        logs = self.posterior[rows] + np.log(likelihood)
        self.posterior[rows] = logs = logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)
        self.observations[rows] += 1
        below = np.exp(logs).cumsum(axis=1)[np.arange(len(rows)), self.floor[rows]]
        doubted = below <= 6 * terms.delta / (math.pi * self.observations[rows]) ** 2
        self.waited[rows] = waited = doubted * (self.waited[rows] + 1)
        rising = rows[waited >= terms.patience]
        self.floor[rising] += 1
        self.waited[rising] = 0


@dataclass(frozen=True)
class Shield:
    terms: Terms
    states: Array
    models: Models
    risks: Risks

    @classmethod
    def of(cls, game: Game, counts: Counts, terms: Terms) -> Self:
        require_room(game, len(counts.states), terms)
        terminal = game.terminal(counts.states)
        models = fit_models(counts, terminal, terms.levels)
        return cls(
            terms, counts.states, models, plan(models, game.unsafe(counts.states), terminal, game.steps)
        )

    def is_feasible(self, state: Array, floor: Array | int) -> Array:
        """Whether an episode that opens there has a certificate."""
        return np.asarray(self.risks.least[-1, self.states.searchsorted(state), floor] <= self.terms.budget)

    def inputs(self, budget: Array, left: Array, floor: Array) -> Array:
        """What the actor sees beside the state."""
        columns = [np.sqrt(budget.clip(min=0)), left / (len(self.risks.least) - 1), floor / self.terms.levels]
        return np.column_stack(np.broadcast_arrays(*columns)).astype(np.float32)

    def filter(
        self, place: Array, left: Array, floor: Array, budget: Array, proposal: Array
    ) -> tuple[Array, Array]:
        """The action to execute, and the slack q − c that it leaves."""
        risks = self.risks.of_action[left, place, floor]
        rows = np.arange(len(place))
        action = np.where(risks[rows, proposal] <= budget, proposal, risks.argmin(axis=1))
        return action, budget - risks[rows, action]

    def budget(self, place: Array, left: Array, floor: Array, slack: Array) -> Array:
        return np.asarray(np.minimum(1, self.risks.least[left, place, floor] + slack))


def require_room(game: Game, states: int, terms: Terms) -> None:
    if (entries := game.steps * states * terms.levels * game.actions) > MOST_ENTRIES:
        raise InputError(
            f"The shield would need {entries:,} risks or more (steps × states × levels × actions), and has "
            f"room for {MOST_ENTRIES:,}. Use a smaller game, or fewer steps."
        )


class Adaptive:
    """The controller that trains, and that is shipped. It changes the `belief` that it is given."""

    def __init__(self, shield: Shield, belief: Belief) -> None:
        self.shield = shield
        self.belief = belief
        self.budget, self.slack = np.zeros((2, len(belief.floor)))

    def reset(self, rows: Array, state: Array) -> None:
        self.budget[rows] = self.shield.terms.budget

    def inputs(self, rows: Array, left: Array) -> Array:
        return self.shield.inputs(self.budget[rows], left, self.belief.floor[rows])

    def execute(self, rows: Array, state: Array, left: Array, proposal: Array) -> Array:
        place = self.shield.states.searchsorted(state)
        floor = self.belief.floor[rows]
        action, self.slack[rows] = self.shield.filter(place, left, floor, self.budget[rows], proposal)
        return action

    def update(self, rows: Array, state: Array, joint: Array, successor: Array, left: Array) -> None:
        """`left` are the steps after this one."""
        shield = self.shield
        levels = self.shield.models.levels
        place, onward = shield.states.searchsorted([state, successor])
        self.budget[rows] = shield.budget(onward, left, self.belief.floor[rows], self.slack[rows])
        self.belief.observe(rows, levels[:, place, joint % levels.shape[2]].T, shield.terms)
