"""A log's episodes, each followed from its start for as many steps as a policy is judged by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.offers import NONE


@dataclass(frozen=True)
class Visits:
    """One entry for each state at which an episode had a choice. The episodes' first visits come first."""

    starts: Array
    """For each episode, the step that it begins with."""
    episode: Array
    time: Array
    """The steps that came before it. They ascend."""
    steps_left: Array
    state: Array
    step: Array
    """The one that was taken from it, or `NONE` where the log breaks off."""
    before: Array
    """The visit that led to it, or `NONE`."""

    @classmethod
    def of(cls, log: Log, horizon: int) -> "Visits":
        """An episode starts with a step whose state is no step's successor."""
        steps = log.steps
        has_choice = log.offers.best(log.offers.legal) > 0
        step_from = np.full(len(has_choice), NONE)
        step_from[steps["state"]] = np.arange(len(steps))
        starts = np.flatnonzero(~np.isin(steps["state"], steps["successor"]) & log.rewarded)

        episode, state, before = np.arange(len(starts)), steps["state"][starts], np.full(len(starts), NONE)
        steps_left = steps["steps_left"][starts].clip(max=horizon)
        rounds = []
        so_far = 0
        for time in range(horizon):
            step = step_from[state]
            step = np.where((step != NONE) & log.rewarded[step] & (log.reach[step] >= steps_left), step, NONE)
            rounds.append((episode, np.full(len(step), time), steps_left, state, step, before))
            state = steps["successor"][step]
            goes_on = (step != NONE) & (steps_left > 1) & ~steps["terminal"][step] & has_choice[state]
            before = so_far + np.flatnonzero(goes_on)
            so_far += len(step)
            episode, state, steps_left = episode[goes_on], state[goes_on], steps_left[goes_on] - 1
        return cls(starts, *map(np.concatenate, zip(*rounds, strict=True)))

    def __len__(self) -> int:
        return len(self.episode)

    @cached_property
    def is_cut_off(self) -> Array:
        """Whether the log of every episode under way breaks off at its time, as it does at a time limit."""
        return np.asarray(np.bincount(self.time, self.step != NONE)[self.time] == 0)

    def by_time(self) -> list[Array]:
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.time)) + 1)

    def of_episodes(self, values: Array) -> Array:
        """The sum over each one's visits."""
        return np.bincount(self.episode, values, len(self.starts))
