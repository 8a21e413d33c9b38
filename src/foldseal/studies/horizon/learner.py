"""Fitted Q on a view's logged steps. The learner reads nothing else: no map's graph, and no room."""

import copy
from functools import partial
from itertools import chain

from torch import Tensor

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.studies.horizon.behaviour import BehaviourFit
from foldseal.studies.horizon.diagnostics import Diagnostics
from foldseal.studies.horizon.lessons import Lessons
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.scorer import Scorer
from foldseal.studies.horizon.settings import Options
from foldseal.studies.horizon.start import start
from foldseal.training.adam import AdamW
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Callback, Phase, Training


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Fit a `Scorer` by double Q-learning, for every horizon that it is to look ahead at once.

    Raises:
        InputError: if no logged step teaches the longest horizon, or the scorer does not suit the log.
    """
    log = Log.of(training)
    _require_support(log, options["lookahead"] or options["horizon"], "training")
    online, config = start(log, options)
    target = copy.deepcopy(online).eval()
    constraint = config.get("constraint", 0)
    lessons = Lessons(log, online, target, options, constraint)
    aside = None
    if validation:
        _require_support(validating := Log.of(validation), 1, "validation")
        aside = Lessons(validating, online, target, options, constraint)
    behaviour = None
    if online.behaviour is not None:  # no target is needed for that network, so its copy is the one to learn
        behaviour = BehaviourFit(
            online, target, lessons.whole, lessons.prepared.reader, log.steps.unit[log.reach > 0]
        )
    diagnostics = None if options["diagnostics"] == "off" else Diagnostics(online.horizon, options)

    def announce(batches: list[Tensor], seed: int) -> None:
        if online.behaviour is not None:
            online.behaviour.eval()
        lessons.constrain()

    copies = list(zip(_of_q(target), _of_q(online), strict=True))

    def copy_target(updates: int) -> None:
        if updates % options["target_every"] == 0:
            for ours, theirs in copies:
                ours.detach().copy_(theirs.detach())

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
        partial(lessons.training_loss, behaviour=behaviour, diagnostics=diagnostics),
        len(lessons),
        options["batch_size"],
        precision=options["precision"],
        validation_loss=aside.validation_loss if aside else None,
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
            f"The scorer is to look {horizon} steps ahead, but no {role} scene has a usable step with more "
            f"than {longest} left. Lower the horizon, or log longer rollouts with chosen and successor."
        )
