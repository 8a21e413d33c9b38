"""Where a node's training values lie."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from foldseal.studies.causal.values import Floats
from foldseal.training.coarsening import rounded_outward

_BINS = 32


class Support(nn.Module):
    """The levels that occur. Of a continuous node, the range less its wide gaps."""

    span: Tensor
    occupied: Tensor

    def __init__(self, levels: int | None) -> None:
        super().__init__()
        self.ordinal = levels is not None
        self.register_buffer("span", torch.zeros(2, dtype=torch.float64))
        self.register_buffer("occupied", torch.zeros(levels or _BINS, dtype=torch.bool))

    def calibrate(self, values: Floats) -> None:
        self.span.copy_(torch.tensor(np.array(rounded_outward(values.min(), values.max()))))
        counts = np.bincount(self._bins(values), minlength=len(self.occupied))
        self.occupied.copy_(
            torch.from_numpy((counts if self.ordinal else np.convolve(counts, [1] * 5, "same")) > 0)
        )

    def holds(self, values: Floats) -> NDArray[np.bool_]:
        low, high = self.span.tolist()
        return np.asarray((values >= low) & (values <= high) & self.occupied.numpy()[self._bins(values)])

    def _bins(self, values: Floats) -> NDArray[np.int64]:
        low, high = self.span.tolist()
        place = values if self.ordinal else _BINS * (values - low) / (high - low)
        return np.asarray(place.clip(0, len(self.occupied) - 1), dtype=np.int64)
