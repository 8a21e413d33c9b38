"""Arrays that are too large to hold, and are read a row at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class Stream:
    fetch: Callable[[int], NDArray[Any]]
    rows: NDArray[np.int64]
    """For each row, what `fetch` is to be given."""
    row_shape: tuple[int, ...]
    dtype: DTypeLike

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> NDArray[Any]:
        return np.asarray(self.fetch(int(self.rows[row])), dtype=self.dtype).reshape(self.row_shape)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))

    def select(self, rows: NDArray[Any]) -> "Stream":
        return replace(self, rows=self.rows[rows])
