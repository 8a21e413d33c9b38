"""Fitted Q on a view's logged steps. The learner reads nothing else: no map's graph, and no room."""

import copy
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.studies.horizon import side_tasks
from foldseal.studies.horizon.batches import Forks, at_every_horizon, backing_up, minibatch, whole_batch
from foldseal.studies.horizon.behaviour import BehaviourFit, allowed, propensities
from foldseal.studies.horizon.diagnostics import Diagnostics
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.objective import Backup, Batch, double_q, huber
from foldseal.studies.horizon.scorer import Scorer
from foldseal.studies.horizon.settings import Options
from foldseal.studies.horizon.start import start
from foldseal.training.adam import AdamW
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Callback, Phase, Training


class _Lessons:
    """The steps of a view, with the two networks that the objective asks about them."""

    def __init__(self, log: Log, online: Scorer, target: Scorer, discount: float, constraint: float) -> None:
        self._scorer, self._discount, self._constraint = online, discount, constraint
        self.prepared = online.prepare(log.offers)
        self.whole = whole_batch(log, self.prepared.rows, online.horizon)
        self.online = partial(online, self.prepared.reader)
        self._target = self.online if target is online else partial(target, self.prepared.reader)

    def constrain(self) -> None:
        """From now on, back up only what the logging policy supports, as far as that has been learned."""
        if self._constraint:
            propensity = propensities(self._scorer, self.prepared)
            self.whole = backing_up(
                self.whole, allowed(self.prepared.reader.offers, propensity, self._constraint)
            )

    def backup(self, batch: Batch) -> Backup | None:
        error = huber if self._scorer.coral is None else self._scorer.coral.error
        return double_q(self.online, self._target, batch, self._discount, error)

    def mean_loss(self) -> Tensor:
        """At the same horizons every time. The rows' own numbers would be in phase with their rollouts."""
        self.constrain()
        rng = np.random.default_rng(0)
        count = len(self.whole.step)
        pieces = np.array_split(rng.permutation(count), -(-count // self._scorer.states_at_once))
        backups = (
            self.backup(minibatch(self.whole, rows, rng.integers(2**31, size=len(rows)))) for rows in pieces
        )
        return torch.stack([backup.loss for backup in backups if backup]).mean()


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Fit a `Scorer` by double Q-learning, for every horizon that it is to look ahead at once.

    Raises:
        InputError: if no logged step teaches the longest horizon, or the scorer does not suit the log.
    """
    log = Log.of(training)
    _require_support(log, options["lookahead"] or options["horizon"], "training")
    online, config = start(log, options)
    target = copy.deepcopy(online).requires_grad_(False).eval()
    lessons_of = partial(
        _Lessons,
        online=online,
        target=target if options["target_every"] > 1 else online,
        discount=options["discount"],
        constraint=config.get("constraint", 0),
    )
    lessons = lessons_of(log)
    aside = None
    if validation:
        _require_support(validating := Log.of(validation), 1, "validation")
        aside = lessons_of(validating)
    forks = Forks(lessons.whole) if options["advantage"] else None
    behaviour = None
    if online.behaviour is not None:  # no target is needed for that network, so its copy is the one to learn
        behaviour = BehaviourFit(
            online, target, lessons.whole, lessons.prepared.reader, log.steps.unit[log.reach > 0]
        )
    diagnostics = None if options["diagnostics"] == "off" else Diagnostics(online.horizon, options)

    def loss(rows: Tensor) -> Tensor | None:
        steps, number = rows.cpu().numpy(), torch.randint(2**31, rows.shape).numpy()
        if forks:
            steps, number = forks.steps_of(steps, number)
        taught = at_every_horizon(lessons.whole, steps) if online.every_horizon else (steps, number)
        batch = minibatch(lessons.whole, *taught)
        if (backup := lessons.backup(batch)) is None:
            return None
        total = backup.loss
        feasibility = None
        if weight := options["feasibility"]:
            by_state = options["feasibility_mean"] == "state"
            feasibility = side_tasks.feasibility(lessons.online, batch, by_state=by_state)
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

    def announce(batches: list[Tensor], seed: int) -> None:
        if online.behaviour is not None:
            online.behaviour.eval()
        lessons.constrain()

    copies = list(zip(_of_q(target), _of_q(online), strict=True))

    def copy_target(updates: int) -> None:
        if updates % options["target_every"] == 0:
            for ours, theirs in copies:
                ours.copy_(theirs.detach())

    def metrics() -> dict[str, float]:
        return {
            name: value for part in (diagnostics, behaviour) if part for name, value in part.metrics().items()
        }

    rate = options["learning_rate"]
    epochs = options["epochs"]
    learned = (part.parameters() for part in (online.net, online.coral, target.behaviour) if part is not None)
    fitted = GradientLearner(
        online,
        AdamW(chain(*learned), rate, options["weight_decay"]),
        loss,
        len(forks or lessons.whole.step),
        options["batch_size"],
        precision=options["precision"],
        validation_loss=aside.mean_loss if aside else None,
        after_update=copy_target,
        companion=target,
        metrics=metrics,
        describe=diagnostics.samples if diagnostics and options["diagnostics_samples"] else None,
        announce=announce,
    )
    callbacks: list[Callback] = [Cosine(rate, epochs), *([behaviour] if behaviour else [])]
    return Training(fitted, [Phase(epochs, callbacks)], dict(config))


def _of_q(scorer: Scorer) -> list[Tensor]:
    """All that Q follows from and that training changes, running statistics included."""
    decoder = [] if scorer.coral is None else scorer.coral.parameters()
    return [*scorer.net.parameters(), *scorer.net.buffers(), *decoder]


def _require_support(log: Log, horizon: int, role: str) -> None:
    """A horizon without a target would be left to the network's whim, and still count as trained."""
    if not (longest := int(log.reach.max())):
        raise InputError(f"No {role} scene has a legal candidate with a reward, so there is no target.")
    if longest < horizon:
        raise InputError(
            f"options.horizon is {horizon}, but no {role} scene has a usable step with more than {longest} "
            "left. Lower the horizon, or log longer rollouts with chosen and successor."
        )
