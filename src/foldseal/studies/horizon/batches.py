"""A log's steps as the padded batches that the objective takes."""

import numpy as np
from torch import Tensor

from foldseal.integer_codes import Array
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.objective import Batch, States


def whole_batch(log: Log, rows: Tensor, horizon: int) -> Batch:
    """Every step that teaches anything, at the longest horizon that it teaches."""
    offers = log.offers
    useful = log.reach > 0
    width = int(offers.count.max())
    steps = {name: values[useful] for name, values in log.steps.arrays.items()}

    def states(state: Array) -> States:
        row, candidate = offers.padded(state, width)
        return States(row, candidate, offers.legal[row])

    now = states(steps["state"])
    chosen = np.arange(width) == steps["chosen"][:, None]
    reward = np.where(chosen, steps["reward"][:, None], log.rewards[now.row]).astype(np.float32)
    return Batch(
        rows,
        now,
        states(steps["successor"]),
        reward,
        label=np.isfinite(reward),
        chosen=chosen,
        steps_left=log.reach[useful].clip(max=horizon),
        terminal=steps["terminal"],
        admission=log.admitted[useful],
        step=offers.count[steps["state"]] > 0,
    )


def backing_up(whole: Batch, allowed: Array) -> Batch:
    """With only these candidates for a*."""
    return whole._replace(successor=whole.successor._replace(action=allowed[whole.successor.row]))


def minibatch(whole: Batch, rows: Array, number: Array) -> Batch:
    """Each of those steps at one of the horizons that it teaches, picked by any `number`."""
    features, now, successor, *by_step = whole

    def picked(states: States) -> States:
        return States(*[array.take(rows, 0) for array in states])

    batch = Batch(features, picked(now), picked(successor), *[array.take(rows, 0) for array in by_step])
    return batch._replace(steps_left=number % batch.steps_left + 1)


def at_every_horizon(whole: Batch, rows: Array) -> tuple[Array, Array]:
    """The `rows` and the `number` for a minibatch with those steps at all the horizons that they teach."""
    count = whole.steps_left[rows]
    return rows.repeat(count), _within(count)


class Forks:
    """The steps of a whole batch, in groups that leave one state. A minibatch takes each group whole."""

    def __init__(self, whole: Batch) -> None:
        state = whole.now.row[:, 0]
        self._steps = np.argsort(state, kind="stable")
        _, self._first, self._count = np.unique(state[self._steps], return_index=True, return_counts=True)

    def __len__(self) -> int:
        return len(self._count)

    def steps_of(self, forks: Array, number: Array) -> tuple[Array, Array]:
        """Their steps, each with its group's `number`."""
        count = self._count[forks]
        return self._steps[self._first[forks].repeat(count) + _within(count)], number.repeat(count)


def _within(count: Array) -> Array:
    """0, 1, … for each run of these lengths."""
    return np.asarray(np.arange(count.sum()) - (count.cumsum() - count).repeat(count))
