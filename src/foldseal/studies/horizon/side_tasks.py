"""Terms that only shape training. The validation loss, which may pick a checkpoint, has none of them."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from foldseal.integer_codes import Array
from foldseal.studies.horizon.objective import Backup, Batch, Q


class Feasibility(NamedTuple):
    """The loss, and the candidates that it is taken over."""

    loss: Tensor
    logit: Tensor
    legal: Array
    steps_left: Array


def feasibility(online: Q, batch: Batch, *, by_state: bool) -> Feasibility:
    """The cross-entropy of the feasibility head, with the illegal candidates as its negatives."""
    present = batch.now.candidate & batch.step[:, None]
    state = present.nonzero()[0]
    legal, steps_left = batch.now.action[present], batch.steps_left[state]
    logit = batch.ask(online, batch.now.row[present], steps_left).feasibility
    assert logit is not None
    errors = binary_cross_entropy_with_logits(logit, batch.tensor(legal).float(), reduction="none")
    return Feasibility(
        _mean_by_state(errors, state, batch) if by_state else errors.mean(), logit, legal, steps_left
    )


def advantage(backup: Backup, batch: Batch) -> Tensor:
    """Half the square of each error, less the mean error of the candidates that its state has in the batch.

    What they have in common changes no choice, and is often most of the error.
    """
    state = backup.support.nonzero()[0]
    place = batch.now.row[state, 0] * (backup.steps_left.max() + 1) + backup.steps_left
    group = np.unique(place, return_inverse=True)[1]
    count = np.bincount(group)
    errors = backup.scores.value - batch.tensor(backup.target)
    means = errors.new_zeros(len(count)).index_add(0, batch.tensor(group), errors) / batch.tensor(count)
    return _mean_by_state((errors - means.index_select(0, batch.tensor(group))).square() / 2, group, batch)


def ranking(backup: Backup, batch: Batch, temperature: float) -> Tensor:
    """softplus(−(Q_i − Q_j)/T) wherever y_i > y_j in one state.

    It reuses the objective's outputs, of which only a state at h = 1 has several.
    """
    target = np.full(backup.support.shape, np.nan)
    target[backup.support] = backup.target
    output = backup.support.cumsum().reshape(target.shape) - 1
    state, *pair = np.nonzero(target[:, :, None] > target[:, None, :])
    better, worse = (backup.scores.value.index_select(0, batch.tensor(output[state, slot])) for slot in pair)
    return _mean_by_state(softplus((worse - better) / temperature), state, batch)


def _mean_by_state(errors: Tensor, state: Array, batch: Batch) -> Tensor:
    """Within each state, and then over the states. It is 0 for none."""
    count = np.bincount(state)
    return (errors / batch.tensor(count[state] * np.count_nonzero(count))).sum()
