"""The steps of a view, and the losses that a scorer has on them."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from foldseal.integer_codes import Array
from foldseal.studies.horizon import side_tasks
from foldseal.studies.horizon.batches import Forks, at_every_horizon, backing_up, minibatch, whole_batch
from foldseal.studies.horizon.behaviour import BehaviourFit, allowed, propensities
from foldseal.studies.horizon.diagnostics import Diagnostics
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.objective import Backup, Batch, double_q, huber
from foldseal.studies.horizon.scorer import Scorer
from foldseal.studies.horizon.settings import Options


class Lessons:
    def __init__(self, log: Log, online: Scorer, target: Scorer, options: Options, constraint: float) -> None:
        self._scorer, self._options, self._constraint = online, options, constraint
        self.prepared = online.prepare(log.offers)
        self.whole = whole_batch(log, self.prepared.rows, online.horizon)
        self._forks = Forks(self.whole) if options["advantage"] else None
        self._online = partial(online, self.prepared.reader)
        self._target = partial(target, self.prepared.reader) if options["target_every"] > 1 else self._online

    def __len__(self) -> int:
        """Its steps or, under the advantage task, its states."""
        return len(self._forks or self.whole.step)

    def constrain(self) -> None:
        """From now on, back up only what the logging policy supports, as far as that has been learned."""
        if self._constraint:
            propensity = propensities(self._scorer, self.prepared)
            offers = self.prepared.reader.offers
            self.whole = backing_up(self.whole, allowed(offers, propensity, self._constraint))

    def training_loss(
        self, rows: Tensor, behaviour: BehaviourFit | None, diagnostics: Diagnostics | None
    ) -> Tensor | None:
        options = self._options
        steps, number = rows.cpu().numpy(), torch.randint(2**31, rows.shape).numpy()
        if self._forks:
            steps, number = self._forks.steps_of(steps, number)
        batch = self._batch(steps, number)
        if (backup := self._backup(batch)) is None:
            return None
        total = backup.loss
        feasibility = None
        if weight := options["feasibility"]:
            by_state = options["feasibility_mean"] == "state"
            feasibility = side_tasks.feasibility(self._online, batch, by_state=by_state)
            total = total + weight * feasibility.loss
        if weight := options["advantage"]:
            total = total + weight * side_tasks.advantage(backup, batch)
        if weight := options["ranking"]:
            total = total + weight * side_tasks.ranking(backup, batch, options["ranking_temperature"])
        if behaviour and (imitation := behaviour.loss(steps)) is not None:
            total = total + (imitation - imitation.detach())  # its own metric reports it
        if diagnostics:
            diagnostics.note(backup, feasibility)
        return total

    def validation_loss(self) -> Tensor:
        """At the same horizons every time. The rows' own numbers would be in phase with their rollouts."""
        self.constrain()
        rng = np.random.default_rng(0)
        count = len(self.whole.step)
        pieces = np.array_split(rng.permutation(count), -(-count // self._scorer.states_at_once))
        backups = (self._backup(self._batch(steps, rng.integers(2**31, size=len(steps)))) for steps in pieces)
        return torch.stack([backup.loss for backup in backups if backup]).mean()

    def _batch(self, steps: Array, number: Array) -> Batch:
        taught = at_every_horizon(self.whole, steps) if self._scorer.every_horizon else (steps, number)
        return minibatch(self.whole, *taught)

    def _backup(self, batch: Batch) -> Backup | None:
        error = huber if self._scorer.coral is None else self._scorer.coral.error
        return double_q(self._online, self._target, batch, self._options["discount"], error)
