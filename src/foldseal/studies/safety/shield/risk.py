"""The least risk that the guarded agents can keep to, inside its models."""

from dataclasses import dataclass

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.safety.shield.models import Models


@dataclass(frozen=True)
class Risks:
    """By steps left h, state and floor f."""

    least: Array
    """(H + 1, S, K): β. It is 1 in an unsafe state, and else the least c over the actions."""
    of_action: Array
    """(H + 1, S, K, A): c, the largest over the levels k ≥ f of the expected β of the successor."""


def plan(models: Models, unsafe: Array, terminal: Array, steps: int) -> Risks:
    """Missing mass counts as unsafe."""
    levels, states, others = models.levels.shape
    missing = (np.diff(models.world.indptr) == 0)[:, None]
    policies = np.ascontiguousarray(models.levels.transpose(1, 0, 2))[:, None]
    least = np.zeros((steps + 1, states, levels))
    of_action = np.zeros((*least.shape, len(missing) // (states * others)))
    least[:, unsafe] = 1
    goes_on = ~(unsafe | terminal)
    for left in range(1, steps + 1):
        expected = policies @ (models.world @ least[left - 1] + missing).reshape(states, -1, others, levels)
        for floor in range(levels):
            of_action[left, :, floor] = np.maximum.reduce(
                [expected[..., k, floor] for k in range(floor, levels)]
            )
        least[left, goes_on] = of_action[left].min(axis=-1)[goes_on]
    return Risks(least, of_action)
