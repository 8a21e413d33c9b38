"""A frozen policy: one agent's table of action probabilities, or the product of several."""

import math

import numpy as np
from numpy.typing import ArrayLike

from foldseal.errors import InputError
from foldseal.reachability.rounding import SPECK, Floats

FLOAT32_ROUNDOFF = 1e-6


class Policy:
    """One table for each agent. They act independently; the first varies slowest in the joint action.

    A table is (states, actions) if stationary. Otherwise it is (horizon, states, actions), and entry
    k − 1 acts with k steps left. A row within 1e-6 of summing to 1 is normalised, in float64.
    """

    def __init__(self, *tables: ArrayLike) -> None:
        self.tables = [np.asarray(table) for table in tables]
        shapes = [table.shape for table in self.tables]
        if not shapes or any(
            table.ndim not in (2, 3) or not table.size or table.dtype.kind not in "biuf"
            for table in self.tables
        ):
            raise InputError(
                f"A policy's tables must be numbers, ([horizon,] states, actions), not {shapes}."
            )
        horizons = {shape[0] for shape in shapes if len(shape) == 3}
        if len(horizons) > 1 or len({shape[-2] for shape in shapes}) > 1:
            raise InputError(f"The agents' tables disagree about the horizon or the states: {shapes}.")
        self.horizon: int | None = min(horizons, default=None)
        """The length of an episode, if the policy depends on the steps left."""
        self.states: int = shapes[0][-2]
        self.actions = math.prod(shape[-1] for shape in shapes)
        self.roundings = sum(shape[-1] + 1 for shape in shapes)
        """The most that an entry of `joint` has been through."""

    def with_steps_left(self, steps: int) -> "Policy":
        return Policy(*(table[steps - 1] if table.ndim == 3 else table for table in self.tables))

    def joint(self, first: int, last: int) -> Floats:
        """A stationary policy's probabilities in some states: (last − first, joint actions)."""
        joint = np.ones((last - first, 1))
        for agent, table in enumerate(self.tables):
            rows = table[first:last].astype(np.float64)
            sums = rows.sum(axis=1, keepdims=True)
            if len(faulty := np.argwhere(~(np.abs(sums - 1) <= FLOAT32_ROUNDOFF) | (rows < 0))):
                index = faulty[0, 0]
                whose = f"Agent {agent}'s policy" if len(self.tables) > 1 else "The policy"
                fault = (
                    "has a negative entry" if rows[index].min() < 0 else f"sums to {sums[index, 0]}, not 1"
                )
                raise InputError(f"{whose} in state {first + index} {fault}.")
            product = joint[:, :, None] * (rows / sums)[:, None, :]
            possible = (joint > 0)[:, :, None] & (rows > 0)[:, None, :]
            # What is possible must stay so, even where the product underflows.
            joint = np.maximum(product, SPECK, out=product, where=possible).reshape(len(rows), -1)
        return joint
