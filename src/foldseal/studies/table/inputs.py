"""Encoded features as tensors."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from foldseal.studies.table.encoding import Encoding

BATCH = 8192
"""Rows at a time, where all of them are gone through at once."""


class Inputs(NamedTuple):
    """Encoded rows, without the zeros of their one-hot categories."""

    numbers: Tensor
    """(rows, numeric features and gaps), in float64"""
    slots: Tensor
    """(rows, categorical features): which indicator is 1. An unknown category has the one after the last."""

    @classmethod
    def of(cls, encoding: Encoding, table: Tensor, standardised: Tensor) -> Self:
        """`standardised` holds the numbers of `encoding.table`. A missing one becomes the mean."""
        numbers = standardised.nan_to_num(0)
        if encoding.gaps:
            numbers = torch.cat([numbers, table[:, encoding.gap_columns].isnan()], dim=1)
        codes = table[:, len(encoding.numeric) :].long()
        slots = codes + codes.new_tensor(encoding.starts)
        return cls(numbers, slots.masked_fill(codes < 0, encoding.indicators))

    def expanded(self, encoding: Encoding) -> Tensor:
        """(rows, width) in float32. An unknown category is all zeros."""
        numbers = self.numbers.float()
        if not encoding.indicators:
            return numbers
        one_hot = numbers.new_zeros(len(numbers), encoding.indicators + 1).scatter_(1, self.slots, 1)
        return torch.cat([numbers, one_hot[:, :-1]], dim=1)
