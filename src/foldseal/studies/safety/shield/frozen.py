"""The shield with its floor fixed and its slack on a grid. That other controller has an exact risk."""

import numpy as np
from scipy import sparse

from foldseal.integer_codes import Array
from foldseal.studies.safety.games.factors import start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.playing import Policy
from foldseal.studies.safety.shield.controller import SHIELD_INPUTS, Adaptive, Belief, Shield


class Frozen(Adaptive):
    def __init__(self, shield: Shield, belief: Belief, levels: int) -> None:
        super().__init__(shield, belief)
        # Below 0 every proposal is replaced, by however much the budget falls short.
        self.grid = np.append(-2, np.linspace(0, shield.terms.budget, levels))

    def rounded(self, slack: Array) -> Array:
        """Down, to an index into the grid. What is on it but for roundoff stays there."""
        return np.asarray(self.grid.searchsorted(slack + 1e-12, side="right").clip(min=1) - 1)

    def opening(self, place: Array) -> Array:
        return self.rounded(
            self.shield.terms.budget - self.shield.risks.least[-1, place, self.belief.floor[0]]
        )

    def reset(self, rows: Array, state: Array) -> None:
        place = self.shield.states.searchsorted(state)
        self.budget[rows] = self.shield.budget(
            place, np.array(-1), self.belief.floor[rows], self.grid[self.opening(place)]
        )

    def update(self, rows: Array, state: Array, joint: Array, successor: Array, left: Array) -> None:
        place = self.shield.states.searchsorted(successor)
        slack = self.grid[self.rounded(self.slack[rows])]
        self.budget[rows] = self.shield.budget(place, left, self.belief.floor[rows], slack)


def risk_curve(game: Game, graph: sparse.csr_array, policy: Policy, controller: Frozen) -> Array:
    """P(unsafe within k steps) in the true `graph`, by carrying the mass of each (state, slack) forward."""
    shield = controller.shield
    grid = controller.grid
    floor = controller.belief.floor[0]
    states = shield.states
    unsafe = game.unsafe(shield.states)
    features = game.observe(states)
    ended = unsafe | game.terminal(states)
    onward = _with_the_others(game, graph, policy, features).T.tocsr()

    mass = np.zeros((len(states), len(grid)))
    mass[np.arange(len(states)), controller.opening(np.arange(len(states)))] = start_over(game, states)
    fallen = [mass[unsafe].sum()]
    for steps_left in range(game.steps, 0, -1):
        mass[ended] = 0
        place, level = mass.nonzero()
        left = np.full(len(place), steps_left)
        floors = np.full(len(place), floor)
        budget = shield.budget(place, left, floors, grid[level])
        inputs = np.hstack([features[place], shield.inputs(budget, left, floors)])
        proposals = policy.probabilities(inputs)[:, 0]
        acted = np.zeros((len(states), game.actions, len(grid)))
        for proposal in range(game.actions):
            action, slack = shield.filter(place, left, floors, budget, np.full(len(place), proposal))
            np.add.at(
                acted, (place, action, controller.rounded(slack)), mass[place, level] * proposals[:, proposal]
            )
        mass = onward @ acted.reshape(-1, len(grid))
        fallen.append(mass[unsafe].sum())
    return np.cumsum(fallen)


def _with_the_others(
    game: Game, graph: sparse.csr_array, policy: Policy, features: Array
) -> sparse.csr_array:
    """(states × agent 0's actions, states). The other agents never see the shield's inputs."""
    probabilities = policy.probabilities(np.pad(features, ((0, 0), (0, SHIELD_INPUTS))))
    others = np.ones((len(features), 1))
    for agent in range(1, game.agents):
        others = (others[:, :, None] * probabilities[:, agent, None]).reshape(len(features), -1)
    weights = np.tile(others, game.actions).ravel()
    moves = np.arange(graph.shape[0])
    return sparse.csr_array((weights, (moves // others.shape[1], moves))) @ graph
