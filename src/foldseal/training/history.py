"""What a fit has done so far."""

from dataclasses import dataclass, field
from enum import StrEnum

from foldseal.files import Json


class Stop(StrEnum):
    CAP = "cap"
    PLATEAU = "plateau"
    CALLBACK = "callback"
    CONVERGED = "converged"


@dataclass
class History:
    epochs: list[dict[str, float]] = field(default_factory=list)
    """The metrics of each epoch."""
    phases: list[Json] = field(default_factory=list)
    """The `name`, `epochs` and `stop` of each phase that has ended, and its last `full_gradient_norm`."""

    @property
    def current(self) -> list[dict[str, float]]:
        """The epochs of the phase under way."""
        return self.epochs[sum(phase["epochs"] for phase in self.phases) :]
