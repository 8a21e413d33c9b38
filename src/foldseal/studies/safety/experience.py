"""An epoch's play, with the advantages of its proposals."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.networks import Actors, Stack
from foldseal.studies.safety.playing import Play, Step

_TICKS = 16
"""Of the critics' clock. It is coarse so that inputs repeat, and a network need see each only once."""


class Rollout(NamedTuple):
    """T steps of N games, which begin anew when they end. T is an episode's length."""

    steps: Step
    """Each of its arrays has the leading axes (T, N)."""
    ours: int
    """The agents that learn from it."""
    violations: Array
    """(T, N)"""
    inputs: Array
    """The critics': the actors' inputs, and then the share of the episode that is left. Each stands once."""
    row: Array
    """(T + 1, N): into `inputs`."""

    def episodes(self) -> dict[str, float]:
        """Means over each game's first episode, which is always whole."""
        first = np.cumsum(self.steps.ended, axis=0) == self.steps.ended
        violations = (self.violations * first).sum(axis=0)
        return {
            "reward": float((self.steps.rewards[..., : self.ours].mean(axis=-1) * first).sum(axis=0).mean()),
            "risk": float((violations > 0).mean()),
            "violations": float(violations.mean()),
            "episode_steps": float(first.sum(axis=0).mean()),
        }


def roll_out(game: Arena, play: Play) -> Rollout:
    rows = np.arange(len(play.state))
    taken = []
    for _ in range(game.steps):
        taken.append(play.step(rows))
        if taken[-1].ended.any():
            play.reset(rows[taken[-1].ended])
    steps = Step(*map(np.array, zip(*taken, strict=True)))
    shape = steps.state.shape
    state = np.concatenate([*steps.state, play.state])
    left = np.concatenate([*steps.left, play.left])
    extra = np.concatenate([*steps.extra, play.extra(rows)])
    clock = -(-left * _TICKS // game.steps)  # rounded up
    keys = np.arange(len(state)) if extra.size else state * (_TICKS + 1) + clock
    _, first, row = np.unique(keys, return_index=True, return_inverse=True)
    inputs = np.hstack(
        [play.observe(state[first]), extra[first], clock[first, None] / _TICKS], dtype=np.float32
    )
    violations = game.unsafe(steps.successor.ravel()).reshape(shape)
    return Rollout(steps, game.ours, violations, inputs, row.reshape(game.steps + 1, -1))


class Critics(nn.Module):
    """Each agent's discounted reward to come, and the violations to come, in units that follow their size."""

    scale: Tensor

    def __init__(self, agents: int, inputs: int, hidden: list[int]) -> None:
        super().__init__()
        self.stack = Stack(agents, inputs, hidden, 2, gain=0.1)
        self.register_buffer("scale", torch.ones(2))

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        """It changes no prediction."""
        scale = returns.square().mean(dim=(0, 1)).sqrt().clamp(min=0.1)
        for parameter in self.stack.layers[-1]:
            parameter *= self.scale / scale
        self.scale.copy_(scale)


class Experience(NamedTuple):
    """M = T·N steps."""

    inputs: Tensor
    row: Tensor
    """(M,): into `inputs`."""
    proposals: Tensor
    """(agents, M, 1)"""
    logs: Tensor
    """(agents, M, actions): of the policy that played."""
    advantages: Tensor
    """(agents, M, 2): in reward, and in violations."""
    targets: Tensor
    """(agents, M, 2): for the critics, in their units."""


@torch.no_grad()
def digest(rollout: Rollout, actors: Actors, critics: Critics, discount: float, trace: float) -> Experience:
    """Generalised advantage estimation. Violations are not discounted: their limit is for an episode."""
    device = critics.scale.device
    steps, games, agents = rollout.steps.rewards.shape
    inputs = torch.from_numpy(rollout.inputs).to(device)
    values = (
        (critics.stack(actors.scaled(inputs)) * critics.scale).transpose(0, 1).numpy(force=True)[rollout.row]
    )
    gains = np.stack(np.broadcast_arrays(rollout.steps.rewards, rollout.violations[..., None]), axis=-1)
    kept = ~rollout.steps.ended[..., None, None] * np.array([discount, 1])
    advantages = gains + kept * values[1:] - values[:-1]
    for step in range(steps - 2, -1, -1):
        advantages[step] += trace * kept[step] * advantages[step + 1]

    def by_agent(array: Array) -> Tensor:
        by_step = torch.from_numpy(array).reshape(steps * games, agents, -1)
        return by_step.transpose(0, 1).contiguous().to(device)

    returns = by_agent((advantages + values[:-1]).astype(np.float32))
    advantages[:, :, rollout.ours :] = 0
    row = torch.from_numpy(rollout.row[:-1].ravel()).to(device)
    critics.rescale(returns)
    proposals = by_agent(rollout.steps.proposals)
    logs = actors(inputs[:, :-1])[:, row]
    return Experience(
        inputs, row, proposals, logs, by_agent(advantages.astype(np.float32)), returns / critics.scale
    )
