"""The feature contract: what each column and each array that a scorer is given means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldseal.errors import listing

Shapes = Mapping[str, Sequence[int]]
"""Of one row of each array, by its name."""


@dataclass(frozen=True)
class Contract:
    names: Sequence[str]
    """Of all the features. Those of the state come first."""
    version: str = ""
    """Its author's to change when a feature keeps its name and changes its meaning."""
    privileged: Sequence[str] = ()
    """The features and arrays that will not be known in deployment."""
    state_names: Sequence[str] = ()
    """Those features that are the same for all of a state's candidates, and are stored once."""
    state_arrays: Shapes = field(default_factory=dict)
    candidate_arrays: Shapes = field(default_factory=dict)

    @property
    def candidate_names(self) -> Sequence[str]:
        return self.names[len(self.state_names) :]

    def without_arrays(self) -> "Contract":
        privileged = [name for name in self.privileged if name in self.names]
        return replace(self, privileged=privileged, state_arrays={}, candidate_arrays={})

    def difference(self, other: "Contract") -> str | None:
        """What `other` does that this does not."""
        ours, theirs = self._parts(), other._parts()
        if missing := [name for name in ours if name not in theirs]:
            return f"lacks {listing(missing)}"
        if extra := [name for name in theirs if name not in ours]:
            return f"also has {listing(extra)}"
        if name := next((name for name in ours if ours[name] != theirs[name]), None):
            return f'has "{name}" as {theirs[name]}, not as {ours[name]}'
        if self.version != other.version:
            return f'has the version "{other.version}", not "{self.version}"'
        if set(self.privileged) != set(other.privileged):
            return "marks other features as privileged"
        return None

    def _parts(self) -> dict[str, str]:
        """What each name stands for."""
        parts = dict.fromkeys(self.state_names, "a feature of the state")
        parts |= dict.fromkeys(self.candidate_names, "a feature of each candidate")
        for owner, arrays in (("the state", self.state_arrays), ("each candidate", self.candidate_arrays)):
            parts |= {name: f"an array {tuple(shape)} of {owner}" for name, shape in arrays.items()}
        return parts
