"""Codes that say how a state was reached, so that what is unsafe or final in a step is so in a state."""

from dataclasses import dataclass

import numpy as np

from foldseal.integer_codes import Array

UNSAFE, ENDED = 1, 2
TWINS = 4
"""Each observation has a code for each combination of those marks."""

_UNCOUNTED = 1 << 40


@dataclass(frozen=True)
class Marks:
    """An observation's own number is its code if it was reached with its `usual` marks."""

    usual: Array
    """For each state, or empty where states cannot be counted."""

    def code(self, number: Array, marks: Array) -> Array:
        return np.asarray(number + self._span * (marks ^ self._usual(number)))

    def number(self, code: Array) -> Array:
        return np.asarray(code % self._span)

    def has(self, code: Array, mark: int) -> Array:
        return np.asarray((code // self._span ^ self._usual(self.number(code))) & mark > 0)

    @property
    def _span(self) -> int:
        return len(self.usual) or _UNCOUNTED

    def _usual(self, number: Array) -> Array | int:
        return self.usual[number] if len(self.usual) else 0
