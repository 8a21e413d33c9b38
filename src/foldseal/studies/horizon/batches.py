"""A log's steps as the padded batches that the objective takes."""

import numpy as np
import torch

from foldseal.integer_codes import Array
from foldseal.studies.horizon.log import NONE, Log
from foldseal.studies.horizon.objective import Batch, States
from foldseal.studies.horizon.scorer import Scorer


def whole_batch(log: Log, scorer: Scorer, device: str) -> Batch:
    """Every step that teaches anything, at the longest horizon that it teaches."""
    useful = log.reach > 0
    slots = np.arange(log.count.max())
    steps = {name: values[useful] for name, values in log.steps.arrays.items()}

    def states(state: Array) -> States:
        candidate = slots < np.where(state == NONE, 0, log.count[state])[:, None]
        row = (log.first[state][:, None] + slots) * candidate  # padding points at row 0
        return States(row, candidate, log.candidates["legal"][row])

    now = states(steps["state"])
    chosen = slots == steps["chosen"][:, None]
    reward = np.where(chosen, steps["reward"][:, None], log.candidates["reward"][now.row]).astype(np.float32)
    return Batch(
        scorer.prepare(torch.tensor(log.candidates["features"]), torch.tensor(log.count)).to(device),
        now,
        states(steps["successor"]),
        reward,
        label=np.isfinite(reward),
        chosen=chosen,
        steps_left=log.reach[useful].clip(max=scorer.horizon),
        terminal=steps["terminal"],
        admission=log.admitted[useful],
        step=log.count[steps["state"]] > 0,
    )


def minibatch(whole: Batch, rows: Array, number: Array) -> Batch:
    """Each of those steps at one of the horizons that it teaches, picked by any `number`."""
    features, now, successor, *by_step = whole

    def picked(states: States) -> States:
        return States(*[array.take(rows, 0) for array in states])

    batch = Batch(features, picked(now), picked(successor), *[array.take(rows, 0) for array in by_step])
    return batch._replace(steps_left=number % batch.steps_left + 1)
