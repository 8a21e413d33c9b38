"""What the shield has counted, and the world and opponent models that follow from that.

S is the states, A the guarded agents' joint actions, O the others', and K the opponent's levels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.game import Game

SOFTNESS = 0.05
"""The temperature of a level's softmax, as a share of the largest reward."""

# Of the planning behind a best response.
_DISCOUNT = 0.9
_SWEEPS = 20


@dataclass
class Counts:
    states: Array
    """Their codes, ascending."""
    edges: Array
    """Those seen, as (state·A·O + joint action)·S + successor, ascending."""
    visits: Array
    rewards: Array
    """(S·A·O, 2): the sums of agent 0's, and of the others' mean."""
    opponents: Array
    """(S, O): how often they did each."""

    @classmethod
    def none(cls, game: Arena, states: Array, guarded: int) -> Self:
        moves = len(states) * len(game.joint_actions)
        others = game.actions ** (game.agents - guarded)
        return cls(
            states, np.zeros(0, np.int64), np.zeros(0), np.zeros((moves, 2)), np.zeros((len(states), others))
        )

    @classmethod
    def exact(cls, game: Game, guarded: int, states: Array | None = None) -> Self:
        """Each transition counts by its probability. `states` may list more than the game can reach."""
        factors = factorise(game)
        edges = factors.explicit().tocoo()
        place, joint = np.divmod(edges.row, len(game.joint_actions))
        live = ~factors.terminal[place]
        state, successor = factors.states[place[live]], factors.states[edges.col[live]]
        counts = cls.none(game, factors.states if states is None else states, guarded)
        rewards = game.reward(state, game.joint_actions[joint[live]], successor)
        counts.add(state, joint[live], successor, rewards, edges.data[live])
        return counts

    def add(
        self, state: Array, joint: Array, successor: Array, rewards: Array, weight: Array | None = None
    ) -> None:
        """To the world model: N transitions between codes, each with its (N, agents) rewards."""
        count = len(self.states)
        weight = np.ones(len(state)) if weight is None else weight
        move = self.states.searchsorted(state) * (len(self.rewards) // count) + joint
        keys, times = _tally(move * count + self.states.searchsorted(successor), weight)
        self.edges, self.visits = _tally(
            np.concatenate([self.edges, keys]), np.concatenate([self.visits, times])
        )
        others = rewards[:, 1:].sum(axis=1) / max(1, rewards.shape[1] - 1)
        for side, values in enumerate((rewards[:, 0], others)):
            self.rewards[:, side] += np.bincount(move, weight * values, len(self.rewards))

    def watch(self, state: Array, joint: Array, memory: float) -> None:
        """To the opponent model, of which a share `memory` is kept."""
        self.opponents *= memory
        np.add.at(self.opponents, (self.states.searchsorted(state), joint % self.opponents.shape[1]), 1)


@dataclass(frozen=True)
class Models:
    world: sparse.csr_array
    """(S·A·O, S). The row of a move that was never seen is empty: its mass is missing."""
    levels: Array
    """(K, S, O): π_k(o | s)."""


def noise_for(threshold: float, steps: int) -> float:
    """A level's share of uniform play. Over a whole episode, it can cost a tenth of the threshold at most."""
    return threshold / steps / 10


def fit_models(counts: Counts, terminal: Array, levels: int, noise: float, softness: float | None) -> Models:
    """Level 0 is smoothed counts. Level k is a softmax best response to agent 0's reply to level k − 1."""
    states, others = counts.opponents.shape
    moves = len(counts.rewards)
    move, successor = np.divmod(counts.edges, states)
    totals = np.bincount(move, counts.visits, moves)
    world = sparse.csr_array((counts.visits / totals[move], (move, successor)), shape=(moves, states))
    rewards = (counts.rewards / np.where(totals > 0, totals, 1)[:, None]).T

    def values(side: int, mix: str, other: Array) -> Array:
        """Q for one side's own actions, while the other keeps to its policy."""
        worth = np.zeros(states)
        for _ in range(_SWEEPS):
            q = np.einsum(
                mix, (rewards[side] + _DISCOUNT * (world @ worth)).reshape(states, -1, others), other
            )
            worth = np.where(terminal, 0, q.max(axis=1))
        return np.asarray(q)

    temperature = softness * (np.abs(rewards[1]).max() or 1) if softness else 1
    smoothed = counts.opponents + 1 / others
    policies = [smoothed / smoothed.sum(axis=1, keepdims=True)]
    for _ in range(1, levels):
        mine = values(0, "sao,so->sa", policies[-1])
        theirs = values(1, "sao,sa->so", np.eye(mine.shape[1])[mine.argmax(axis=1)])
        policies.append((1 - noise) * softmax(theirs / temperature, axis=1) + noise / others)
    return Models(world, np.array(policies))


def _tally(keys: Array, weights: Array) -> tuple[Array, Array]:
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(index, weights)
