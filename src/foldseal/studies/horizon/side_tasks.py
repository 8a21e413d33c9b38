"""Terms that only shape training. The validation loss, which may pick a checkpoint, has neither."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from foldseal.studies.horizon.objective import Backup, Batch, Q


def feasibility(online: Q, batch: Batch, *, by_state: bool) -> Tensor:
    """The cross-entropy of the feasibility head, with the illegal candidates as its negatives."""
    present = batch.now.candidate & batch.step[:, None]
    state, slot = present.nonzero(as_tuple=True)
    logit = online(batch.now.features[state, slot], batch.steps_left[state]).feasibility
    assert logit is not None
    errors = binary_cross_entropy_with_logits(logit, batch.now.action[state, slot].float(), reduction="none")
    if not by_state:
        return errors.mean()
    rows = present.sum(dim=1)
    return (errors / rows[state]).sum() / rows.count_nonzero()


def ranking(backup: Backup, batch: Batch, temperature: float) -> Tensor:
    """softplus(−(Q_i − Q_j)/T) wherever y_i > y_j in one state, averaged within states and then over them.

    It reuses the objective's outputs, of which only a state at h = 1 has several.
    """
    place = (backup.state, backup.slot)
    value = torch.zeros_like(batch.reward).index_put(place, backup.scores.value)
    target = torch.full_like(batch.reward, torch.nan).index_put(place, backup.target)
    state, better, worse = (target[:, :, None] > target[:, None, :]).nonzero(as_tuple=True)
    pairs = state.bincount()
    errors = softplus((value[state, worse] - value[state, better]) / temperature)
    return (errors / pairs[state]).sum() / pairs.count_nonzero().clamp(min=1)
