"""What a fit has done so far."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NotRequired, TypedDict


class Stop(StrEnum):
    """Why a phase ended."""

    CAP = "cap"
    PLATEAU = "plateau"
    CALLBACK = "callback"
    CONVERGED = "converged"
    FINISHED = "finished"


class PhaseEnding(TypedDict):
    name: str
    epochs: int
    stop: str
    full_gradient_norm: NotRequired[float]
    """That of its last epoch, if the learner reports one."""


@dataclass
class History:
    """The metrics of a fit, which its callbacks are given after each epoch."""

    epochs: list[dict[str, float]] = field(default_factory=list)
    """The metrics of each epoch."""
    phases: list[PhaseEnding] = field(default_factory=list)
    """Those that have ended."""

    @property
    def current(self) -> list[dict[str, float]]:
        """The epochs of the phase under way."""
        return self.epochs[sum(phase["epochs"] for phase in self.phases) :]
