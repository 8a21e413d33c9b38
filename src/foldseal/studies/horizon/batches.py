"""A log's steps as the padded batches that the objective takes."""

import numpy as np
import torch

from foldseal.data.dataset import Array
from foldseal.studies.horizon.log import NONE, Log
from foldseal.studies.horizon.objective import Batch, States
from foldseal.studies.horizon.scorer import Scorer


def whole_batch(log: Log, scorer: Scorer, device: str) -> Batch:
    """Every step that teaches anything, at the longest horizon that it teaches."""
    useful, slots = log.reach > 0, np.arange(log.count.max())
    steps = {name: values[useful] for name, values in log.steps.arrays.items()}

    def states(state: Array) -> States:
        candidate = slots < np.where(state == NONE, 0, log.count[state])[:, None]
        row = (log.first[state][:, None] + slots) * candidate  # padding points at row 0
        return States(row, candidate, log.candidates["legal"][row])

    now, chosen = states(steps["state"]), slots == steps["chosen"][:, None]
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
    features, now, successor, *others = whole
    now, successor = (States(*[each.take(rows, 0) for each in states]) for states in (now, successor))
    batch = Batch(features, now, successor, *[each.take(rows, 0) for each in others])
    return batch._replace(steps_left=number % batch.steps_left + 1)
