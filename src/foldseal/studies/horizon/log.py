"""The data set of every source of this kind: logged steps, their states, and the states' candidates.

| Block | Arrays |
|---|---|
| `candidates` | `features`, `legal`, and the one-step `reward` or NaN. Those of one state are adjacent. |
| `states` | The `count` of its candidates |
| `steps` | `state`, `steps_left`, the `chosen` candidate, the `reward` received, `successor`, `terminal` |

States count from their own scene and nothing is padded, so no held scene shapes a training view.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldseal.data.dataset import Block, Dataset
from foldseal.integer_codes import Array
from foldseal.studies.horizon.contract import Contract

NONE = -1
"""For `chosen` and `successor`."""

UNLIMITED = 2**31 - 1
"""The `steps_left` of a step that no clock ends, which teaches every horizon."""

Blocks = Mapping[str, Mapping[str, Array]]


def assemble(scenes: Mapping[str, Blocks], contract: Contract) -> Dataset:
    """From each scene's rows of each block, by the scene's id."""

    def block(name: str) -> Block:
        parts = [blocks[name] for blocks in scenes.values()]
        lengths = [len(next(iter(rows.values()))) for rows in parts]
        arrays = {label: np.concatenate([rows[label] for rows in parts]) for label in parts[0]}
        return Block(np.repeat(np.arange(len(parts)), lengths), arrays)

    return Dataset(
        units=tuple(scenes),
        blocks={name: block(name) for name in next(iter(scenes.values()))},
        items="steps",
        shared={
            "feature_names": np.array(contract.names, dtype=object),
            "feature_version": np.array([contract.version], dtype=object),
            "feature_privileged": np.isin(contract.names, contract.privileged),
        },
        identity=(("candidates", "features"), ("candidates", "reward")),
        privileged=tuple(contract.privileged),
    )


@dataclass(frozen=True)
class Log:
    """A view's blocks, with its states numbered across scenes."""

    contract: Contract
    candidates: Block
    count: Array
    steps: Block

    @classmethod
    def of(cls, view: Dataset) -> "Log":
        steps = view["steps"]
        offset = np.searchsorted(view["states"].unit, steps.unit)
        successor = np.where(steps["successor"] == NONE, NONE, steps["successor"] + offset)
        steps = replace(
            steps, arrays={**steps.arrays, "state": steps["state"] + offset, "successor": successor}
        )
        names = view.shared["feature_names"]
        privileged = names[view.shared["feature_privileged"]]
        contract = Contract(names.tolist(), view.shared["feature_version"][0], privileged.tolist())
        return cls(contract, view["candidates"], view["states"]["count"], steps)

    @cached_property
    def first(self) -> Array:
        """For each state, the row of its first candidate."""
        return np.asarray(np.cumsum(self.count) - self.count)

    @cached_property
    def owner(self) -> Array:
        """For each candidate, its state."""
        return np.repeat(np.arange(len(self.count)), self.count)

    @cached_property
    def labelled(self) -> Array:
        """For each candidate, whether it is legal and has a reward."""
        return np.asarray(self.candidates["legal"] & np.isfinite(self.candidates["reward"]))

    @cached_property
    def rewarded(self) -> Array:
        """For each step, whether a candidate was chosen and its reward recorded."""
        return np.asarray((self.steps["chosen"] != NONE) & np.isfinite(self.steps["reward"]))

    @cached_property
    def admitted(self) -> Array:
        """For each step, whether it has a target beyond the first horizon."""
        return np.asarray(self.rewarded & (self.steps["terminal"] | (self.steps["successor"] != NONE)))

    @cached_property
    def reach(self) -> Array:
        """For each step, the longest horizon that it teaches. 0 is none."""
        dense = np.bincount(self.owner, self.labelled, len(self.count))[self.steps["state"]] > 0
        return np.where(self.admitted, self.steps["steps_left"], dense | self.rewarded)

    def best(self, values: Array) -> Array:
        """For each state, the largest of its legal candidates' `values`; −inf without any."""
        best = np.full(len(self.count), -np.inf)
        legal = self.candidates["legal"]
        with np.errstate(invalid="ignore"):  # NaN is to spread
            np.maximum.at(best, self.owner[legal], values[legal])
        return best

    def backed_up(self, later: Array, discount: float) -> Array:
        """For each step, r + γ·`later`[successor]. An end, or a state with no legal move, adds nothing."""
        future = later[self.steps["successor"]]
        future = np.where(self.steps["terminal"] | np.isneginf(future), 0, future)
        return np.where(self.admitted, self.steps["reward"] + discount * future, np.nan)
