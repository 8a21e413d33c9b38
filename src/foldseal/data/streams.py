"""Arrays that are too large to hold, and are read a row at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foldseal.integer_codes import Array


@dataclass(frozen=True)
class Stream:
    """An array of shape (len(rows), *row_shape), of which `fetch` gives one row at a time."""

    fetch: Callable[[int], Array]
    rows: NDArray[np.int64]
    """For each row, what `fetch` is to be given."""
    row_shape: tuple[int, ...]
    dtype: DTypeLike

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> Array:
        return np.asarray(self.fetch(int(self.rows[row])), dtype=self.dtype).reshape(self.row_shape)

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def select(self, rows: Array) -> "Stream":
        return replace(self, rows=self.rows[rows])
