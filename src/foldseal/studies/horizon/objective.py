"""The finite-horizon double-Q objective. B is a batch's states, and A the room for their candidates."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Scores(NamedTuple):
    """What a scorer says of N candidates."""

    value: Tensor
    """(N,): Q."""
    logits: Tensor | None = None
    """(N, K − 1), from a CORAL decoder."""
    feasibility: Tensor | None = None
    """(N,): the logit of being legal."""


Q = Callable[[Tensor, Tensor], Scores]
"""features: (N, F); steps left: (N,), at least 1. A scorer is never shown a mask."""


class States(NamedTuple):
    features: Tensor
    """(B, A, F)"""
    candidate: Tensor
    """(B, A): the row exists."""
    action: Tensor
    """(B, A): it is legal."""


class Batch(NamedTuple):
    now: States
    successor: States
    reward: Tensor
    """(B, A)"""
    label: Tensor
    """(B, A): a finite reward was recorded."""
    chosen: Tensor
    """(B, A): true for the candidate that was taken."""
    steps_left: Tensor
    """(B,): h."""
    terminal: Tensor
    """(B,): the chosen transition ended the episode."""
    admission: Tensor
    """(B,): it has a usable target at this horizon."""
    step: Tensor
    """(B,): the state occurred, and is no padding."""


class Backup(NamedTuple):
    """The loss, and the N candidates that it is taken over."""

    loss: Tensor
    scores: Scores
    target: Tensor
    steps_left: Tensor
    state: Tensor
    slot: Tensor


def huber(scores: Scores, target: Tensor) -> Tensor:
    return torch.nn.functional.huber_loss(scores.value, target, reduction="none")


def double_q(
    online: Q, target: Q, batch: Batch, discount: float, error: Callable[[Scores, Tensor], Tensor] = huber
) -> Backup | None:
    """The `error` of Q_online(s, a, h) against y, averaged within states, within horizons, and over those.

    At h = 1, y = r for every legal, labelled candidate. Beyond, for the chosen one alone,
    y = r + γ·Q_target(s′, a*, h − 1), where a* is the legal maximiser of Q_online(s′, ·, h − 1).
    A batch without support gives None, and no scorer is called.
    """
    later = batch.steps_left > 1
    taught = ~later[:, None] | (batch.chosen & batch.admission[:, None])
    support = taught & batch.step[:, None] & batch.now.candidate & batch.now.action & batch.label
    state, slot = support.nonzero(as_tuple=True)
    if not len(state):
        return None
    with torch.no_grad():
        rows = support.sum(dim=1)
        counted = rows > 0
        future = _future(online, target, batch, counted & later & ~batch.terminal)
        wanted = batch.reward[state, slot].add(future[state], alpha=discount)
        steps_left, states = batch.steps_left[state], batch.steps_left[counted].bincount()
        shares = rows[state] * states[steps_left] * states.count_nonzero()
    scores = online(batch.now.features[state, slot], steps_left)
    return Backup((error(scores, wanted) / shares).sum(), scores, wanted, steps_left, state, slot)


def _future(online: Q, target: Q, batch: Batch, goes_on: Tensor) -> Tensor:
    """(B,). It is 0 where nothing goes on, and where the successor has no legal candidate."""
    features, steps_left = batch.successor.features, batch.steps_left - 1
    legal = batch.successor.candidate & batch.successor.action & goes_on[:, None]
    future = batch.reward.new_zeros(len(legal))
    state, slot = legal.nonzero(as_tuple=True)
    if len(state):
        values = torch.full_like(batch.reward, -torch.inf)
        values[state, slot] = online(features[state, slot], steps_left[state]).value
        (state,) = legal.any(dim=1).nonzero(as_tuple=True)
        future[state] = target(features[state, values.argmax(dim=1)[state]], steps_left[state]).value
    return future
