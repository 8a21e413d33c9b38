"""How a flow in a notebook was fitted, so that it can be fitted again on some of the rows."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from foldseal.errors import InputError
from foldseal.statistics.scores import Mask
from foldseal.studies.causal.values import Values

Refit = Callable[[Any, pd.DataFrame], object]
"""The user's own: it fits a new flow, in place, to some rows of the frame."""

Step = Callable[[Any, pd.DataFrame, Mask], object]
"""One call of a fitting method, made again on those rows of the frame that are marked."""


def digest_of(values: Values) -> str:
    return hashlib.sha256(b"".join(values[name].tobytes() for name in sorted(values))).hexdigest()


@dataclass
class Recipe:
    frames: set[str] = field(default_factory=set)
    """The digests of all that the flow was fitted to."""
    steps: list[Step | None] = field(default_factory=list)
    """None for one that cannot be repeated."""

    def add(self, values: Values, step: Step | None) -> None:
        self.frames.add(digest_of(values))
        self.steps.append(step)

    def require_fitted_to(self, values: Values) -> None:
        """A flow that was loaded cannot tell."""
        if self.frames and digest_of(values) not in self.frames:
            raise InputError(
                "An interval needs the very frame that the flow was fitted to. To average an answer over "
                "other rows, give those as population."
            )

    def repeatable(self, own: Refit | None) -> list[Step]:
        """Its steps, or the user's `own` in their place."""
        if own:
            return [lambda flow, frame, rows: own(flow, frame[rows])]
        if not self.steps or None in self.steps or len(self.frames) > 1:
            raise InputError(
                "This flow has to be fitted again on some of the rows, and foldseal cannot repeat its fit: "
                "it was not fitted here, or had several frames, or an optimizer or a callback of your own. "
                "Say how, as in refit=lambda flow, rows: flow.fit(rows, epochs=200)."
            )
        return list(filter(None, self.steps))
