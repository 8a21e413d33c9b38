"""Some states and their candidates, as they are put before a model or a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foldseal.data.streams import Stream
from foldseal.integer_codes import Array
from foldseal.studies.horizon.contract import Contract

NONE = -1
"""For a candidate, a state or a step that is not there."""


@dataclass(frozen=True, eq=False)
class Offers:
    """The N candidates of S states, one state after another."""

    contract: Contract
    features: Array
    """(N, the contract's `candidate_names`)"""
    count: Array
    """(S,)"""
    legal: Array
    """(N,). It bounds the choice, and no network is shown it."""
    state_features: Array | None = None
    """(S, the contract's `state_names`), if it has any."""
    state_arrays: Mapping[str, Array | Stream] = field(default_factory=dict)
    candidate_arrays: Mapping[str, Array | Stream] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Offers"]) -> "Offers":
        """Of some that share a contract, and have neither streams nor features of the states."""

        def arrays(each: Sequence[Mapping[str, Array | Stream]]) -> dict[str, Array]:
            return {name: np.concatenate([np.asarray(own[name]) for own in each]) for name in each[0]}

        return cls(
            parts[0].contract,
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.count for part in parts]),
            np.concatenate([part.legal for part in parts]),
            state_arrays=arrays([part.state_arrays for part in parts]),
            candidate_arrays=arrays([part.candidate_arrays for part in parts]),
        )

    @cached_property
    def first(self) -> Array:
        """For each state, the row of its first candidate."""
        return np.asarray(np.cumsum(self.count) - self.count)

    @cached_property
    def owner(self) -> Array:
        """For each candidate, its state."""
        return np.repeat(np.arange(len(self.count)), self.count)

    def padded(self, state: Array, width: int | None = None) -> tuple[Array, Array]:
        """(states, width): each candidate's row, which is 0 for padding, and whether it is a candidate."""
        count = np.where(state == NONE, 0, self.count[state])
        slots = np.arange(count.max() if width is None else width)
        present = slots < count[:, None]
        return (self.first[state][:, None] + slots) * present, present

    def best(self, values: Array) -> Array:
        """For each state, the largest of its legal candidates' `values`; −inf without any."""
        best = np.full(len(self.count), -np.inf)
        offering = self.count > 0
        best[offering] = np.maximum.reduceat(np.where(self.legal, values, -np.inf), self.first[offering])
        return best

    def first_best(self, values: Array) -> Array:
        """For each state, the row of the first legal candidate with the largest value, or `NONE`."""
        rows = np.flatnonzero(self.legal & (values == self.best(values)[self.owner]))
        rows = rows[np.diff(self.owner[rows], prepend=NONE) > 0]
        chosen = np.full(len(self.count), NONE)
        chosen[self.owner[rows]] = rows
        return chosen
