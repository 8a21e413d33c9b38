"""Which of an environment's steps are unsafe."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foldseal.errors import InputError, listing
from foldseal.studies.safety.environments.adapters import Transition

Unsafe = Collection[int] | Mapping[str, Any] | None
"""As `source.unsafe` has it."""


@dataclass(frozen=True)
class Harm:
    """A step is unsafe if any of these says so."""

    states: Sequence[int] = ()
    """Those that are unsafe to be in."""
    reward: float | None = None
    """An agent gets this much or less."""
    terminated: bool = False
    """An agent's episode ends, other than by running out of steps."""
    info: str | None = None
    """An agent's `info` has a positive or true value under this key. Dots lead into nested ones."""

    @classmethod
    def of(cls, unsafe: Unsafe) -> "Harm":
        return cls(**unsafe) if isinstance(unsafe, Mapping) else cls(sorted(map(int, unsafe or ())))

    def is_in(self, step: Transition) -> bool:
        return bool(
            (self.states and step.observations[0] in self._states)
            or (self.reward is not None and min(step.rewards) <= self.reward)
            or (self.terminated and step.terminated)
            or (self.info and any(_is_set(self.signal(info)) for info in step.infos))
        )

    def signal(self, info: Mapping[str, Any]) -> object:
        """None if it is not there."""
        found: Any = info
        for key in str(self.info).split("."):
            found = found.get(key) if isinstance(found, Mapping) else None
        return found

    def describe(self) -> str:
        causes = [
            self.states and f"enters one of the states {listing(map(str, self.states), most=20)}",
            self.reward is not None and f"has a reward of {self.reward:g} or less",
            self.terminated and "terminates an episode",
            self.info and f'has a positive "{self.info}" in its info',
        ]
        return f"A step is unsafe if it {', or '.join(str(cause) for cause in causes if cause)}."

    @cached_property
    def _states(self) -> frozenset[int]:
        return frozenset(self.states)


def _is_set(signal: Any) -> bool:
    if signal is None:
        return False
    highest = signal if isinstance(signal, int | float) else np.max(signal)
    if math.isnan(highest):
        raise InputError("The environment gave a cost that is not a number. It would have passed for safe.")
    return bool(highest > 0)
