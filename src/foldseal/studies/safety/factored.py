"""A stationary policy's risks in a game too large for its explicit graph, one factor at a time."""

from typing import NamedTuple

import numpy as np

from foldseal import reachability
from foldseal.compiling import kernel
from foldseal.integer_codes import Array
from foldseal.reachability import Bounds, Chain, Roundoff, reach
from foldseal.reachability.chain import Rows
from foldseal.studies.safety.games.factors import factorise, start_over
from foldseal.studies.safety.games.game import Game
from foldseal.studies.safety.playing import Policy, acting, require_stationary

_ROWS = 1 << 13


class Factored:
    """A stationary policy in a game's factors."""

    def __init__(self, game: Game, policy: Policy) -> None:
        require_stationary(policy)
        self._factors = factorise(game)
        states = self._factors.states
        self._start = start_over(game, states)
        self._unsafe = game.unsafe(states)
        self._table = np.empty((len(states), game.agents, game.actions))
        for first in range(0, len(states), _ROWS):
            some = states[first : first + _ROWS]
            self._table[first : first + _ROWS] = acting(game, policy, some, game.observe(some))
        self._terms = self._factors.terms + len(game.joint_actions) + game.agents * game.actions

    def curve(self, steps: int) -> tuple[Array, Array]:
        """Lower and upper bounds on P(unsafe within k steps), for k from 0."""
        factors = self._factors
        risk = self._unsafe.astype(np.float64)
        goes_on = ~(self._unsafe | factors.terminal)
        curve = [(self._start * risk).sum()]
        for _ in range(steps):
            _expect(factors.moves, self._table, factors.expected(risk), goes_on, risk)
            curve.append((self._start * risk).sum())
        return enclosed(np.array(curve), self._terms, len(risk))

    def in_layers(self) -> "Layers":
        """The states come first, and then the codes before each chance in turn."""
        moves, terminal, chances = self._factors.moves, self._factors.terminal, self._factors.chances
        firsts = np.cumsum([len(moves), *(chance.shape[0] for chance in chances)])
        onward = [*firsts[:-1].tolist(), 0]
        ends = np.cumsum([moves.size, *(chance.nnz for chance in chances)])
        offsets = [np.arange(0, moves.size + 1, moves.shape[1])]
        successors, weights = np.empty(ends[-1], np.uint32), np.empty(ends[-1])
        of_moves = successors[: moves.size].reshape(moves.shape)
        np.add(moves, onward[0], out=of_moves, casting="unsafe")
        of_moves[terminal] = np.flatnonzero(terminal)[:, None]
        for first in range(0, len(moves), _ROWS):
            some = self._table[first : first + _ROWS]
            joint = reachability.Policy(*some.swapaxes(0, 1)).joint(0, len(some))
            weights[first * moves.shape[1] :][: joint.size] = joint.ravel()
        for chance, begin, end, layer in zip(chances, ends, ends[1:], onward[1:], strict=False):
            offsets.append(chance.indptr[1:] + begin)
            np.add(chance.indices, layer, out=successors[begin:end], casting="unsafe")
            weights[begin:end] = chance.data
        rows = Rows(np.concatenate(offsets), successors, weights, np.zeros(firsts[-1]))
        padding = (0, firsts[-1] - len(moves))
        chain = Chain(rows, 3 * self._terms, Roundoff())
        return Layers(chain, np.pad(self._unsafe, padding), np.pad(self._start, padding))


class Layers(NamedTuple):
    """A chain in which each factor is a step of its own, which leaves the eventual risk as it is."""

    chain: Chain
    unsafe: Array
    start: Array

    def eventual(self) -> Bounds:
        bounds = reach(*self).eventual
        assert bounds is not None
        return bounds


def enclosed(curve: Array, terms: int, states: int) -> tuple[Array, Array]:
    """Bounds for sums and products of positive numbers, with so many roundings a step and at the end."""
    error = 2 * (terms * np.arange(len(curve)) + states) * np.finfo(np.float64).eps
    return (curve * (1 - error)).clip(max=1), (curve * (1 + error)).clip(max=1)


@kernel
def _expect(moves: Array, table: Array, later: Array, goes_on: Array, risk: Array) -> None:
    """Over each agent's action in turn, from the last."""
    agents, actions = table.shape[1:]
    partial = np.empty(moves.shape[1])
    for state in range(len(moves)):
        if goes_on[state]:
            width = moves.shape[1]
            for joint in range(width):
                partial[joint] = later[moves[state, joint]]
            for agent in range(agents - 1, -1, -1):
                width //= actions
                for rest in range(width):
                    total = 0.0
                    for action in range(actions):
                        total += table[state, agent, action] * partial[rest * actions + action]
                    partial[rest] = total
            risk[state] = partial[0]
