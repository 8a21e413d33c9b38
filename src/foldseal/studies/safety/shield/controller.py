"""The shield at work in N episodes at once: its budget, its replacements, and its belief."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.games.factors import start_over
from foldseal.studies.safety.shield.models import Counts, Models, fit_models
from foldseal.studies.safety.shield.risk import Risks, plan

SHIELD_INPUTS = 3
"""The budget, the steps left and the floor. Only the guarded agents see them."""

MOST_ENTRIES = 50_000_000
"""Steps × states × levels × the guarded agents' joint actions."""


@dataclass(frozen=True)
class Terms:
    """Each default is what a model of format 3 or earlier was trained with."""

    threshold: float
    """q₀ + δ"""
    delta: float
    levels: int
    patience: int
    guarded: int = 1
    """The agents behind the shield, from the first. With all of them, there is no opponent and one level."""
    noise: float = 0.01
    softness: float | None = None
    """Of the levels."""
    team: bool = False
    pools_starts: bool = False
    """Whether the budget need only hold on average over the starts."""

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
        if not terms.delta:  # nothing may be risked on ruling out a level
            return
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
    start: Array
    """The chance of opening in each of the `states`."""
    choices: Array
    """(A, guarded): what each of the guarded agents does in each of their joint actions."""

    @classmethod
    def of(cls, game: Arena, counts: Counts, terms: Terms) -> Self:
        states = counts.states
        require_room(game, len(states), terms)
        terminal = game.terminal(states)
        models = fit_models(counts, terminal, terms.levels, terms.noise, terms.softness)
        risks = plan(models, game.unsafe(states), terminal, game.steps)
        choices = game.joint_actions[: game.actions**terms.guarded, -terms.guarded :]
        return cls(terms, states, models, risks, start_over(game, states), choices)

    def least_threshold(self, floor: int) -> float:
        """The least that it could keep to. If its own is lower, it is infeasible."""
        return min(1.0, float(self.start @ self.risks.least[-1, :, floor]) + self.terms.delta)

    def opening(self, place: Array, floor: Array) -> Array:
        """An episode's first budget. A start that needs more than the others gets it at their cost."""
        if not self.terms.pools_starts:
            return np.full(len(place), self.terms.budget)
        return np.asarray(np.maximum(self.risks.least[-1, place, floor], self._usual_openings[floor]))

    @cached_property
    def _usual_openings(self) -> Array:
        """For each floor, the greatest budget under which the mean opening is within the terms, or else 0."""
        usual = []
        possible = self.start > 0
        for least in self.risks.least[-1, possible].T:
            order = np.argsort(least)
            shares, needs = self.start[possible][order], (self.start[possible] * least)[order]
            usual.append(np.min((self.terms.budget - needs.sum() + needs.cumsum()) / shares.cumsum()))
        return np.array(usual).clip(0, self.terms.budget)

    def inputs(self, budget: Array, left: Array, floor: Array) -> Array:
        """What the actor sees beside the state."""
        columns = [np.sqrt(budget.clip(min=0)), left / (len(self.risks.least) - 1), floor / self.terms.levels]
        return np.column_stack(np.broadcast_arrays(*columns)).astype(np.float32)

    def liking(self, probabilities: Array) -> Array:
        """From (N, agents, actions) to the chance that the guarded agents propose each joint action."""
        return np.asarray(probabilities[:, np.arange(self.terms.guarded), self.choices].prod(axis=-1))

    def replacement(self, risks: Array, budget: Array, liking: Array) -> Array:
        """For a team, what it likes best within the budget. Against an opponent, the safest action."""
        safest = risks.argmin(axis=1)
        if not self.terms.team:
            return np.asarray(safest)
        allowed = risks <= budget[:, None]
        liked = np.where(allowed, liking, -1).argmax(axis=1)
        return np.asarray(np.where(allowed.any(axis=1), liked, safest))

    def budget(self, place: Array, left: Array, floor: Array, slack: Array) -> Array:
        return np.asarray(np.minimum(1, self.risks.least[left, place, floor] + slack))


def require_room(game: Arena, states: int, terms: Terms) -> None:
    if (entries := game.steps * states * terms.levels * game.actions**terms.guarded) > MOST_ENTRIES:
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
        self.budget[rows] = self.shield.opening(
            self.shield.states.searchsorted(state), self.belief.floor[rows]
        )

    def inputs(self, rows: Array, left: Array) -> Array:
        return self.shield.inputs(self.budget[rows], left, self.belief.floor[rows])

    def execute(
        self, rows: Array, state: Array, left: Array, proposals: Array, probabilities: Array
    ) -> Array:
        """The (N, agents) actions that are taken in place of the `proposals`."""
        shield, budget = self.shield, self.budget[rows]
        guarded, actions = shield.terms.guarded, probabilities.shape[2]
        risks = shield.risks.of_action[left, shield.states.searchsorted(state), self.belief.floor[rows]]
        choice = np.array(np.ravel_multi_index(tuple(proposals[:, :guarded].T), (actions,) * guarded))
        each = np.arange(len(rows))
        if len(barred := np.flatnonzero(risks[each, choice] > budget)):
            choice[barred] = shield.replacement(
                risks[barred], budget[barred], shield.liking(probabilities[barred])
            )
        self.slack[rows] = budget - risks[each, choice]
        return np.hstack([shield.choices[choice], proposals[:, guarded:]])

    def update(self, rows: Array, state: Array, joint: Array, successor: Array, left: Array) -> None:
        """`left` are the steps after this one."""
        shield = self.shield
        levels = self.shield.models.levels
        place, onward = shield.states.searchsorted([state, successor])
        self.budget[rows] = shield.budget(onward, left, self.belief.floor[rows], self.slack[rows])
        self.belief.observe(rows, levels[:, place, joint % levels.shape[2]].T, shield.terms)
