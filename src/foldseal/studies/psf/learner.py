"""Three stages on the shared loop: the WCS, then the ePSF too, then colour too."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from foldseal.data.dataset import Dataset
from foldseal.studies.psf.conditions import Conditions
from foldseal.studies.psf.examination import examined
from foldseal.studies.psf.model import Config, Model
from foldseal.studies.psf.objective import STAGES, Objective
from foldseal.studies.psf.settings import Options
from foldseal.studies.psf.stamps import Stamps
from foldseal.studies.psf.start import nodes_for, start
from foldseal.training.history import History, Stop
from foldseal.training.hooks import Plateau
from foldseal.training.loop import FULL_GRADIENT_NORM, Phase, Training
from foldseal.training.quasi_newton import QuasiNewton

_MOST_REFITS = {"wcs": 1, "epsf": 12, "colour": 4}
_STEPS_A_REFIT = 10

_NEAR = 3.0
"""A gradient norm at which a refit need wait no longer. One that leaves the norm below it was the last."""


@dataclass(frozen=True)
class Stage:
    """A callback that puts the objective into this stage, refits it until it settles, and then watches."""

    name: str
    plateau: Plateau

    def begin(self, learner: QuasiNewton) -> None:
        objective = _objective_of(learner)
        if objective.stage == STAGES[0] != self.name:
            objective.model.first_logits.copy_(objective.model.logits.detach())
            objective.model.first_coefficients.copy_(objective.model.coefficients.detach())
        objective.stage = self.name
        objective.refitted_at = [0]
        objective.refit()
        learner.forget()

    def __call__(self, learner: QuasiNewton, history: History) -> Stop | None:
        """Only the losses since the last refit can be compared."""
        objective = _objective_of(learner)
        since = history.current[objective.refitted_at[-1] :]
        first, last = (since[end][FULL_GRADIENT_NORM] for end in (0, -1))
        if first < _NEAR or len(objective.refitted_at) == _MOST_REFITS[self.name]:
            return self.plateau(learner, History(since))
        if last < _NEAR or len(since) == _STEPS_A_REFIT:
            objective.refitted_at.append(len(history.current))
            objective.refit(smoothing=True)
            learner.forget()
        return None


def _objective_of(learner: QuasiNewton) -> Objective:
    assert isinstance(learner.objective, Objective)
    return learner.objective


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Start a model from the training pixels, with one phase for each of `STAGES`.

    Raises:
        InputError: Fewer than three stars have a valid, positive core.
    """
    # The idle threads of BLAS would spin, and take the cores from torch and the renderer.
    threadpool_limits(1, "blas")
    stamps = Stamps(training)
    config = Config(
        model=options["model"],
        nodes=options["nodes"] or nodes_for(stamps),
        oversampling=options["oversampling"],
        nuisance_prior=options["nuisance_prior"],
        width_per_charge=options["width_per_charge"],
        read_seconds=options["read_seconds"],
        stamp=stamps.side,
    )
    model = Model(config)
    conditions = Conditions(model, stamps, options["noise_floor"])
    start(model, stamps, options["start"])
    fitted = QuasiNewton(model, Objective(model, stamps, conditions, options), longest=1)
    if validation:
        aside = Stamps(validation)
        fitted.validation_loss = lambda: _typical_chi2(model, aside)
    plateau = Plateau(patience=options["patience"], relative=options["plateau"])
    phases = [
        Phase(options["caps"][name], [Stage(name, plateau)], name, options["tolerance"]) for name in STAGES
    ]
    return Training(fitted, phases, dict(config))


def _typical_chi2(model: Model, stamps: Stamps) -> float:
    """The median score of the stars, as the study would give it."""
    return float(np.median(examined(model, stamps, refit=True).chi2[stamps.core.any(axis=(1, 2))]))
