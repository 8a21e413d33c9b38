"""Standardised numbers, and how far from its mean each feature may lie before it is outlying."""

import torch
from torch import Tensor

from foldseal.training.networks import Scaler

_ROUNDING = 1e-14
"""Values that differ by less than this share of their size are one value."""


class BoundedScaler(Scaler):
    reach: Tensor
    """In standard deviations: twice the furthest training value, or 0 for a column that was constant.

    It is rounded up to a power of two, so that the model's file does not give that row's value away.
    """

    def __init__(self, columns: int) -> None:
        super().__init__(columns)
        self.register_buffer("reach", torch.zeros(columns, dtype=torch.float64))

    def fit(self, values: Tensor) -> None:
        super().fit(values)
        for index, column in enumerate(values.T):
            furthest = (column - self.mean[index]).nan_to_num(0).abs().max()
            if furthest > _ROUNDING * self.mean[index].abs():
                self.reach[index] = (2 * furthest / self.scale[index]).log2().ceil().exp2()

    def unbounded(self, values: Tensor) -> Tensor:
        """In float64. A column that was constant is 0, whatever it holds now."""
        return ((values - self.mean) / self.scale).masked_fill(self.reach == 0, 0)

    def bounded(self, values: Tensor) -> Tensor:
        """The same, but a value beyond its column's reach counts as lying at it."""
        return ((values - self.mean) / self.scale).clamp(-self.reach, self.reach)

    def outlying(self, values: Tensor) -> Tensor:
        """(rows,): whether any value is beyond its column's reach. A missing one is not."""
        limit = self.reach * self.scale + _ROUNDING * self.mean.abs()
        return ((values - self.mean).abs() > limit).any(dim=1)
