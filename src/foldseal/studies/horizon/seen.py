"""Whole states as padded tensors, for a network that sees all of a state's candidates together."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foldseal.data.streams import Stream
from foldseal.integer_codes import Array
from foldseal.studies.horizon.offers import Offers
from foldseal.training.networks import Scaler


class Seen(NamedTuple):
    """B states, with room for A candidates each. Padding is 0. Nothing here says what is legal."""

    features: Tensor
    """(B, A, candidate features), standardised."""
    present: Tensor
    """(B, A): true for a candidate, and false for padding."""
    steps_left: Tensor
    """(B,)"""
    state_features: Tensor
    """(B, state features), standardised."""
    state_arrays: dict[str, Tensor]
    """Each is (B, …), with the values and the type that it was stored with."""
    candidate_arrays: dict[str, Tensor]
    """Each is (B, A, …)."""


class Reader:
    """Makes `Seen` of some offers. It has no weights, so a scorer and its copies share one."""

    def __init__(self, offers: Offers, scaler: Scaler) -> None:
        self.offers = offers
        self._device = scaler.mean.device
        self._mean, self._scale = scaler.mean.numpy(force=True), scaler.scale.numpy(force=True)
        self._of_states = len(offers.contract.state_names)

    def seen(self, state: Array, steps_left: Array) -> Seen:
        row, present = self.offers.padded(state)
        if self._menu is None:
            features = self._tensor(self.features.take(row, 0) * present[..., None])
        else:
            features = self._menu.expand(len(state), -1, -1)
        return Seen(
            features,
            self._tensor(present),
            self._tensor(steps_left),
            self._tensor(self.state_features.take(state, 0)),
            self._rows_of(self.offers.state_arrays, state, np.ones(len(state), dtype=bool)),
            self._rows_of(self.offers.candidate_arrays, row, present),
        )

    @cached_property
    def features(self) -> Array:
        return self.standardised(self.offers.features)

    @cached_property
    def state_features(self) -> Array:
        if (features := self.offers.state_features) is None:
            return np.zeros((len(self.offers.count), 0), np.float32)
        return self._scaled(features, slice(self._of_states))

    def standardised(self, features: Array) -> Array:
        """Those of some candidates."""
        return self._scaled(features, slice(self._of_states, None))

    @cached_property
    def _menu(self) -> Tensor | None:
        """(1, A, features), if all the states have the same candidates, as with a fixed set of actions."""
        count, features = self.offers.count, self.offers.features
        first = features[: count[0]]
        if (count != count[0]).any() or (features.reshape(len(count), *first.shape) != first).any():
            return None
        return self._tensor(self.standardised(first))[None]

    def _scaled(self, features: Array, columns: slice) -> Array:
        return np.asarray((features - self._mean[columns]) / self._scale[columns], np.float32)

    def _rows_of(self, arrays: Mapping[str, Array | Stream], row: Array, present: Array) -> dict[str, Tensor]:
        taken = {}
        for name, array in arrays.items():
            if isinstance(array, Stream):
                values = np.zeros((*row.shape, *array.row_shape), array.dtype)
                values[present] = [array[number] for number in row[present]]
            else:
                values = array.take(row, 0)
                values[~present] = 0
            taken[name] = self._tensor(values)
        return taken

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._device)
