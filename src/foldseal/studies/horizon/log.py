"""The data set of every source of this kind: logged steps, their states, and the states' candidates.

| Block | Arrays |
|---|---|
| `candidates` | `features`, `legal`, and the one-step `reward` or NaN. Those of one state are adjacent. |
| `states` | The `count` of its candidates, and any `features` of its own |
| `steps` | `state`, `steps_left`, the `chosen` candidate, the `reward` received, `successor`, `terminal` |

The steps may have the `propensity` of their choice, or NaN. The states and the candidates may have further
arrays or streams, whose names begin with `ARRAY`.

States count from their own scene and nothing is padded, so no held scene shapes a training view.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldseal.data.dataset import Block, Dataset
from foldseal.data.streams import Stream
from foldseal.integer_codes import Array
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.offers import NONE, Offers

ARRAY = "array:"

UNLIMITED = 2**31 - 1
"""The `steps_left` of a step that no clock ends, which teaches every horizon."""

ROUNDING = 1e-6
"""By how much a logged propensity may exceed 1."""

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
            "feature_privileged": np.array(contract.privileged, dtype=object),
        },
        identity=(("candidates", "features"), ("candidates", "reward")),
        privileged=tuple(contract.privileged),
    )


@dataclass(frozen=True)
class Log:
    """A view's blocks, with its states numbered across scenes."""

    offers: Offers
    rewards: Array
    """For each candidate."""
    steps: Block

    @classmethod
    def of(cls, view: Dataset) -> "Log":
        states, candidates, steps = view["states"], view["candidates"], view["steps"]
        offset = np.searchsorted(states.unit, steps.unit)
        successor = np.where(steps["successor"] == NONE, NONE, steps["successor"] + offset)
        steps = replace(
            steps, arrays={**steps.arrays, "state": steps["state"] + offset, "successor": successor}
        )
        names = view.shared["feature_names"].tolist()
        arrays = _arrays(states), _arrays(candidates)
        contract = Contract(
            names,
            view.shared["feature_version"][0],
            view.shared["feature_privileged"].tolist(),
            names[: len(names) - candidates["features"].shape[1]],
            *({name: _row_shape(array) for name, array in own.items()} for own in arrays),
        )
        features = candidates["features"]
        offers = Offers(
            contract, features, states["count"], candidates["legal"], states.arrays.get("features"), *arrays
        )
        return cls(offers, candidates["reward"], steps)

    @cached_property
    def labelled(self) -> Array:
        """For each candidate, whether it is legal and has a reward."""
        return np.asarray(self.offers.legal & np.isfinite(self.rewards))

    @cached_property
    def taken(self) -> Array:
        """For each step, the row of the chosen candidate, or `NONE`."""
        chosen = self.steps["chosen"]
        return np.where(chosen == NONE, NONE, self.offers.first[self.steps["state"]] + chosen)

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
        dense = self.offers.best(self.labelled)[self.steps["state"]] > 0
        return np.where(self.admitted, self.steps["steps_left"], dense | self.rewarded)

    @cached_property
    def has_untried(self) -> bool:
        """Whether hardly any step has the reward of a candidate that was not chosen, though it had some."""
        others = self.offers.legal & np.isin(self.offers.owner, self.steps["state"])
        others[self.taken[self.rewarded]] = False
        return bool(10 * self.labelled[others].sum() < min(others.sum(), len(self.steps)))

    def backed_up(self, later: Array, discount: float) -> Array:
        """For each step, r + γ·`later`[successor]. An end, or a state with no legal move, adds nothing."""
        future = later[self.steps["successor"]]
        future = np.where(self.steps["terminal"] | np.isneginf(future), 0, future)
        return np.where(self.admitted, self.steps["reward"] + discount * future, np.nan)


def _arrays(block: Block) -> dict[str, Array | Stream]:
    every: dict[str, Array | Stream] = {**block.arrays, **block.streams}
    return {name.removeprefix(ARRAY): every[name] for name in sorted(every) if name.startswith(ARRAY)}


def _row_shape(array: Array | Stream) -> list[int]:
    return list(array.row_shape if isinstance(array, Stream) else array.shape[1:])
