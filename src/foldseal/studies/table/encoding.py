"""Features as tensors. Everything here that depends on data is fitted on a training view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from foldseal.data.dataset import Block
from foldseal.data.words import vocabulary
from foldseal.files import Json
from foldseal.studies.table.columns import column, look_up
from foldseal.training.networks import Scaler


@dataclass(frozen=True)
class Encoding:
    features: Sequence[str]
    categories: Mapping[str, list[str]] = field(default_factory=dict)
    """For each categorical feature, those that get an input of their own. Missing is one like any other."""
    gaps: Sequence[str] = ()
    """The numeric features that get a second input, which says whether they are missing."""

    @classmethod
    def fit(cls, rows: Block, features: Sequence[str], most_categories: int) -> "Encoding":
        columns = {name: column(rows, name) for name in features}
        wordy = {
            name: vocabulary(each)[:most_categories] for name, each in columns.items() if each.dtype == object
        }
        return cls(
            features,
            wordy,
            [name for name in features if name not in wordy and np.isnan(columns[name]).any()],
        )

    @classmethod
    def described(cls, config: Json) -> "Encoding":
        return cls(config["features"], config.get("categories", {}), config.get("gaps", ()))

    def description(self) -> Json:
        return {name: value for name, value in vars(self).items() if value}

    @property
    def numeric(self) -> list[str]:
        return [name for name in self.features if name not in self.categories]

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.gaps) + sum(map(len, self.categories.values()))

    def table(self, rows: Block, device: str = "cpu") -> Tensor:
        """(rows, features) in float64: the numbers, then each category's place in its vocabulary or −1."""
        codes = [
            look_up(column(rows, name), self.categories[name])
            for name in self.features
            if name in self.categories
        ]
        columns = [*(column(rows, name) for name in self.numeric), *codes]
        return torch.from_numpy(np.column_stack(columns).astype(np.float64, copy=False)).to(device)

    def expand(self, table: Tensor, scaler: Scaler) -> Tensor:
        """(rows, width) in float32. A missing number is the mean, and an unknown category all zeros."""
        numeric = self.numeric
        parts = [scaler(table[:, : len(numeric)]).nan_to_num(0)]
        if self.gaps:
            parts.append(table[:, [numeric.index(name) for name in self.gaps]].isnan())
        for place, name in enumerate(
            (name for name in self.features if name in self.categories), len(numeric)
        ):
            parts.append(
                table[:, place, None] == torch.arange(len(self.categories[name]), device=table.device)
            )
        return torch.cat([part.float() for part in parts], dim=1) if len(parts) > 1 else parts[0]
