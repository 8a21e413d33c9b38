"""Fitted Q on a view's logged steps. The learner reads nothing else: no map's graph, and no room."""

import copy

import numpy as np
import torch
from torch import Tensor

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.studies.horizon import side_tasks
from foldseal.studies.horizon.batches import minibatch, whole_batch
from foldseal.studies.horizon.diagnostics import Diagnostics
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.objective import Backup, Batch, double_q, huber
from foldseal.studies.horizon.scorer import Scorer
from foldseal.studies.horizon.settings import Config, Options, ScorerShape
from foldseal.training.adam import AdamW
from foldseal.training.coarsening import rounded_outward
from foldseal.training.devices import home_of, placed
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Fit a `Scorer` by double Q-learning, for every horizon up to `options.horizon` at once.

    Raises:
        InputError: if no logged step teaches the longest horizon, or the decoder cannot span the returns.
    """
    log = Log.of(training)
    device = home_of(options["device"])
    _require_support(log, options["horizon"], "training")
    online, config = _scorer(log, options)
    whole = whole_batch(log, online, device)
    aside = None
    if validation:
        validating = Log.of(validation)
        _require_support(validating, 1, "validation")
        aside = whole_batch(validating, online, device)
    target = copy.deepcopy(placed(online, options["device"], online.net)).requires_grad_(False)
    copies = list(zip(target.parameters(), online.parameters(), strict=True))
    diagnostics = None
    if options["diagnostics"] != "off":
        detailed = options["diagnostics"] == "detailed"
        diagnostics = Diagnostics(online.horizon, detailed=detailed, bounded=online.coral is not None)

    def objective(batch: Batch) -> Backup | None:
        error = huber if online.coral is None else online.coral.error
        return double_q(online, target, batch, options["discount"], error)

    def loss(rows: Tensor) -> Tensor | None:
        batch = minibatch(whole, rows.cpu().numpy(), torch.randint(2**31, rows.shape).numpy())
        if (backup := objective(batch)) is None:
            return None
        if diagnostics:
            diagnostics.note(backup)
        total = backup.loss
        if weight := options["feasibility"]:
            by_state = options["feasibility_mean"] == "state"
            total = total + weight * side_tasks.feasibility(online, batch, by_state=by_state)
        if weight := options["ranking"]:
            total = total + weight * side_tasks.ranking(backup, batch, options["ranking_temperature"])
        return total

    def copy_target(updates: int) -> None:
        if updates % options["target_every"] == 0:
            for ours, theirs in copies:
                ours.copy_(theirs.detach())

    def validation_loss() -> Tensor:
        assert aside is not None
        rows = np.arange(len(aside.step))
        # The same horizons in every epoch. The rows' own numbers would be in phase with their rollouts.
        backup = objective(minibatch(aside, rows, np.random.default_rng(0).integers(2**31, size=len(rows))))
        assert backup is not None
        return backup.loss

    rate = options["learning_rate"]
    epochs = options["epochs"]
    fitted = GradientLearner(
        online,
        AdamW(online.parameters(), rate, options["weight_decay"]),
        loss,
        len(whole.step),
        options["batch_size"],
        precision=options["precision"],
        validation_loss=validation_loss if validation else None,
        after_update=copy_target,
        companion=target,
        metrics=diagnostics,
    )
    return Training(fitted, [Phase(epochs, [Cosine(rate, epochs)])], dict(config))


def _require_support(log: Log, horizon: int, role: str) -> None:
    """A horizon without a target would be left to the network's whim, and still count as trained."""
    if not (longest := int(log.reach.max())):
        raise InputError(f"No {role} scene has a legal candidate with a reward, so there is no target.")
    if longest < horizon:
        raise InputError(
            f"options.horizon is {horizon}, but no {role} scene has a usable step with more than {longest} "
            "left. Lower the horizon, or log longer rollouts with chosen and successor."
        )


def _scorer(log: Log, options: Options) -> tuple[Scorer, Config]:
    """With all that is fitted before training, and the config that rebuilds it."""
    contract = log.contract
    shape: ScorerShape = {
        "hidden": options["hidden"],
        "horizon": options["horizon"],
        "context": options["context"],
        "features": len(contract.names),
        "feasibility": options["feasibility"] > 0,
        "bins": options["bins"] if options["decoder"] == "coral" else None,
    }
    scorer = Scorer(**shape)
    scorer.scaler.fit(torch.tensor(log.candidates["features"]))
    if scorer.coral is not None:
        low, high = options["support"] or _span_of_returns(log, scorer.horizon, options["discount"])
        scorer.coral.span(low, high)
        if not scorer.coral.is_ordered():
            raise InputError(
                f"The decoder cannot span {low:g} to {high:g}. Set options.support to [low, high]."
            )
    config: Config = {
        "scorer": shape,
        "discount": options["discount"],
        "contract": {"names": contract.names, "version": contract.version, "privileged": contract.privileged},
        "support": options["support"],
    }
    return scorer, config


def _span_of_returns(log: Log, horizon: int, discount: float) -> tuple[float, float]:
    """The least and the greatest return that the logged steps can be chained into."""
    ends = []
    for sign in (-1, 1):
        first = log.best(np.where(log.labelled, sign * log.candidates["reward"], -np.inf))
        np.maximum.at(first, log.steps["state"][log.rewarded], sign * log.steps["reward"][log.rewarded])
        best = first
        for _ in range(horizon - 1):
            returns = sign * log.backed_up(np.where(np.isfinite(best), sign * best, 0), discount)
            best = first.copy()
            np.maximum.at(best, log.steps["state"][log.admitted], returns[log.admitted])
        ends.append(sign * float(best.max()))
    low, high = rounded_outward(ends[0], ends[1], 256)
    return float(low), float(high)
