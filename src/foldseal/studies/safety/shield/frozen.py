"""The shield with its floor fixed and its slack on a grid. That other controller has an exact risk."""

import math

import numpy as np
from scipy import sparse

from foldseal.integer_codes import Array
from foldseal.studies.safety.games.factors import start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.playing import Policy, acting
from foldseal.studies.safety.shield.controller import SHIELD_INPUTS, Adaptive, Belief, Shield


class Frozen(Adaptive):
    def __init__(self, shield: Shield, belief: Belief, levels: int) -> None:
        super().__init__(shield, belief)
        self.grid = np.linspace(0, shield.terms.budget, levels)

    def rounded(self, slack: Array) -> Array:
        """Down, to an index into the grid. What is on it but for roundoff stays there."""
        return np.asarray(self.grid.searchsorted(slack + 1e-12, side="right").clip(min=1) - 1)

    def opening(self, place: Array) -> Array:
        floor = np.full(len(place), self.belief.floor[0])
        return self.rounded(self.shield.opening(place, floor) - self.shield.risks.least[-1, place, floor])

    def reset(self, rows: Array, state: Array) -> None:
        place = self.shield.states.searchsorted(state)
        self.budget[rows] = self.shield.budget(
            place, np.array(-1), self.belief.floor[rows], self.grid[self.opening(place)]
        )

    def update(self, rows: Array, state: Array, joint: Array, successor: Array, left: Array) -> None:
        place = self.shield.states.searchsorted(successor)
        slack = self.grid[self.rounded(self.slack[rows])]
        self.budget[rows] = self.shield.budget(place, left, self.belief.floor[rows], slack)


def risk_curve(
    game: Game, states: Array, graph: sparse.csr_array, policy: Policy, controller: Frozen
) -> Array:
    """P(unsafe within k steps) in the true `graph`, by carrying the mass of each (state, slack) forward."""
    shield, grid = controller.shield, controller.grid
    places = shield.states.searchsorted(states)
    unsafe = game.unsafe(states)
    features = game.observe(states)
    ended = unsafe | game.terminal(states)
    unguarded = acting(game, policy, states, np.pad(features, ((0, 0), (0, SHIELD_INPUTS))))
    onward = _with_the_others(graph, unguarded[:, shield.terms.guarded :]).T.tocsr()

    mass = np.zeros((len(states), len(grid)))
    mass[np.arange(len(states)), controller.opening(places)] = start_over(game, states)
    fallen = [mass[unsafe].sum()]
    shape = (len(states), len(shield.choices), len(grid))
    for steps_left in range(game.steps, 0, -1):
        mass[ended] = 0
        held, level = mass.nonzero()
        left, floor = np.full(len(held), steps_left), np.full(len(held), controller.belief.floor[0])
        budget = shield.budget(places[held], left, floor, grid[level])
        liking = shield.liking(
            policy.probabilities(np.hstack([features[held], shield.inputs(budget, left, floor)]))
        )
        risks = shield.risks.of_action[left, places[held], floor]
        instead = shield.replacement(risks, budget, liking)
        choice = np.where(risks <= budget[:, None], np.arange(shape[1]), instead[:, None])
        slack = controller.rounded(budget[:, None] - np.take_along_axis(risks, choice, axis=1))
        cell = np.ravel_multi_index((held[:, None], choice, slack), shape)
        acted = np.bincount(cell.ravel(), (mass[held, level, None] * liking).ravel(), math.prod(shape))
        mass = onward @ acted.reshape(-1, len(grid))
        fallen.append(mass[unsafe].sum())
    return np.cumsum(fallen)


def _with_the_others(graph: sparse.csr_array, probabilities: Array) -> sparse.csr_array:
    """(states × the guarded joint actions, states). The other agents never see the shield's inputs."""
    count = len(probabilities)
    others = np.ones((count, 1))
    for own in probabilities.swapaxes(0, 1):
        others = (others[:, :, None] * own[:, None]).reshape(count, -1)
    weights = np.tile(others, graph.shape[0] // others.size).ravel()
    moves = np.arange(graph.shape[0])
    return sparse.csr_array((weights, (moves // others.shape[1], moves))) @ graph
