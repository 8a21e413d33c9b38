"""A moving average of a model's weights, which is less noisy than the weights of any one update."""

import torch
from torch import nn

_PACE = 8
"""The average lags by about one in so many of the updates so far."""


@torch.no_grad()
def follow(average: nn.Module, model: nn.Module, updates: int) -> None:
    """Move `average` toward `model`, whose buffers must not change as it trains.

    The window grows with the count of updates, so it suits a fit of any length.
    """
    share = _PACE / (updates + _PACE - 1)
    torch._foreach_lerp_(list(average.parameters()), list(model.parameters()), share)
