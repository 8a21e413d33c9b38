"""The finite-horizon double-Q objective. B is a batch's states, and A the room for their candidates.

The masks are NumPy arrays. They need no gradient, cost a fraction of a tensor's time at this size, and never
make a GPU wait for a count.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foldseal.integer_codes import Array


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
    row: Array
    """(B, A): each candidate's row of the batch's `features`."""
    candidate: Array
    """(B, A): it exists."""
    action: Array
    """(B, A): it is legal."""


class Batch(NamedTuple):
    features: Tensor
    """(rows, …): what the scorer takes for each candidate."""
    now: States
    successor: States
    reward: Array
    """(B, A), in float32."""
    label: Array
    """(B, A): a finite reward was recorded."""
    chosen: Array
    """(B, A): true for the candidate that was taken."""
    steps_left: Array
    """(B,): h."""
    terminal: Array
    """(B,): the chosen transition ended the episode."""
    admission: Array
    """(B,): it has a usable target at this horizon."""
    step: Array
    """(B,): the state occurred, and is no padding."""

    def tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.features.device)

    def ask(self, scorer: Q, rows: Array, steps_left: Array) -> Scores:
        return scorer(self.features.index_select(0, self.tensor(rows)), self.tensor(steps_left))


class Backup(NamedTuple):
    """The loss, and the N candidates that it is taken over."""

    loss: Tensor
    scores: Scores
    target: Array
    steps_left: Array
    support: Array
    """(B, A): where they lie in the batch."""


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
    if not len(place := np.flatnonzero(support)):
        return None
    state = place // support.shape[1]
    rows = np.bincount(state, minlength=len(support))
    future = _future(online, target, batch, (rows > 0) & later & ~batch.terminal)
    wanted = batch.reward.take(place) + discount * future[state]
    steps_left = batch.steps_left[state]

    states = np.bincount(batch.steps_left[rows > 0])
    weight = (1 / (rows[state] * states[steps_left] * np.count_nonzero(states))).astype(np.float32)
    scores = batch.ask(online, batch.now.row.take(place), steps_left)
    loss = (error(scores, batch.tensor(wanted)) * batch.tensor(weight)).sum()
    return Backup(loss, scores, wanted, steps_left, support)


@contextmanager
def _uncached_casts() -> Iterator[None]:
    usual = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(usual)


def _future(online: Q, target: Q, batch: Batch, goes_on: Array) -> Array:
    """(B,). It is 0 where nothing goes on, and where the successor has no legal candidate."""
    successor = batch.successor
    steps_left = batch.steps_left - 1
    legal = successor.candidate & successor.action & goes_on[:, None]
    future = np.zeros(len(legal), np.float32)
    values = np.full(legal.shape, -np.inf, np.float32)
    if len(place := np.flatnonzero(legal)):
        state = place // legal.shape[1]
        # Autocast would keep its casts of the weights, which lack a gradient here, for the loss that follows.
        with torch.no_grad(), _uncached_casts():
            rated = batch.ask(online, successor.row.take(place), steps_left[state])
            values.put(place, rated.value.cpu().numpy())
            state = np.flatnonzero(np.bincount(state))
            best = state, values.argmax(axis=1)[state]
            if target is online:
                future[state] = values[best]
            else:
                future[state] = batch.ask(target, successor.row[best], steps_left[state]).value.cpu().numpy()
    return future
