"""Where each numeric feature lay in training, by which it is standardised and found outlying."""

from typing import NamedTuple, Self

import numpy as np

from foldseal.data.dataset import Array
from foldseal.training.state import Tensors

_ROUNDING = 1e-14
"""Values that differ by less than this share of their size are one value."""

_PREFIX = "inputs."


class Ranges(NamedTuple):
    mean: Array
    scale: Array
    reach: Array
    """In standard deviations: twice the furthest training value, or 0 for a column that was constant.

    It is rounded up to a power of two, so that the model's file does not give that row's value away.
    """

    @classmethod
    def fit(cls, values: Array) -> Self:
        """values: (rows, columns), from the training view. NaN is missing, and left out."""
        mean, scale, reach = (np.full(values.shape[1], start) for start in (0.0, 1.0, 0.0))
        for index, column in enumerate(values.T):
            if len(known := column[~np.isnan(column)]):
                mean[index] = known.mean()
                departures = known - mean[index]
                if (furthest := np.abs(departures).max()) > _ROUNDING * abs(mean[index]):
                    scale[index] = furthest * (departures / furthest).std()
                    reach[index] = np.exp2(np.ceil(np.log2(2 * furthest / scale[index])))
        return cls(mean, scale, reach)

    @classmethod
    def among(cls, weights: Tensors) -> Self:
        """Those of a saved model."""
        return cls(*(weights[_PREFIX + name] for name in cls._fields))

    @property
    def tensors(self) -> Tensors:
        return {_PREFIX + name: values for name, values in self._asdict().items()}

    def standardised(self, values: Array) -> Array:
        """A column that was constant is 0, whatever it holds now."""
        return np.where(self.reach == 0, 0, (values - self.mean) / self.scale)

    def outlying(self, values: Array) -> Array:
        """(rows,): whether any value is beyond its column's reach. A missing one is not."""
        is_far = np.zeros(len(values), dtype=bool)
        limits = self.reach * self.scale + _ROUNDING * np.abs(self.mean)
        for column, mean, limit in zip(values.T, self.mean, limits, strict=True):
            is_far |= np.abs(column - mean) > limit
        return is_far
