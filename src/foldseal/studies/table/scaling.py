"""The `Ranges` of the numeric features, as buffers of a torch model."""

import torch
from torch import Tensor

from foldseal.studies.table.ranges import Ranges
from foldseal.training.networks import Scaler


class BoundedScaler(Scaler):
    reach: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__(columns)
        self.register_buffer("reach", torch.zeros(columns, dtype=torch.float64))

    def fit(self, values: Tensor) -> None:
        ranges = Ranges.fit(values.numpy(force=True))
        self.load_state_dict({name: torch.from_numpy(found) for name, found in ranges._asdict().items()})

    def unbounded(self, values: Tensor) -> Tensor:
        """In float64. A column that was constant is 0, whatever it holds now."""
        return ((values - self.mean) / self.scale).masked_fill(self.reach == 0, 0)

    def bounded(self, values: Tensor) -> Tensor:
        """The same, but a value beyond its column's reach counts as lying at it."""
        return ((values - self.mean) / self.scale).clamp(-self.reach, self.reach)
