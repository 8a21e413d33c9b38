"""The feature contract: what each column that a scorer is given means."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldseal.errors import listing


@dataclass(frozen=True)
class Contract:
    names: Sequence[str]
    version: str = ""
    """Its author's to change when a feature keeps its name and changes its meaning."""
    privileged: Sequence[str] = ()
    """The features that will not be known in deployment."""

    def difference(self, other: "Contract") -> str | None:
        """What `other` does that this does not."""
        if missing := [name for name in self.names if name not in other.names]:
            return f"lacks {listing(missing)}"
        if extra := [name for name in other.names if name not in self.names]:
            return f"also has {listing(extra)}"
        if self.version != other.version:
            return f'has the version "{other.version}", not "{self.version}"'
        if set(self.privileged) != set(other.privileged):
            return "marks other features as privileged"
        return None
