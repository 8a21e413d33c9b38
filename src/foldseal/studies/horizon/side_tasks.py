"""Terms that only shape training. The validation loss, which may pick a checkpoint, has neither."""

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from foldseal.integer_codes import Array
from foldseal.studies.horizon.objective import Backup, Batch, Q


def feasibility(online: Q, batch: Batch, *, by_state: bool) -> Tensor:
    """The cross-entropy of the feasibility head, with the illegal candidates as its negatives."""
    present = batch.now.candidate & batch.step[:, None]
    state = present.nonzero()[0]
    logit = batch.ask(online, batch.now.row[present], batch.steps_left[state]).feasibility
    assert logit is not None
    errors = binary_cross_entropy_with_logits(
        logit, batch.tensor(batch.now.action[present]).float(), reduction="none"
    )
    return _mean_by_state(errors, state, batch) if by_state else errors.mean()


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
