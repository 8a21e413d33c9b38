"""Three stages on the shared loop: the WCS, then the ePSF too, then colour too."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from foldseal.data.dataset import Dataset
from foldseal.studies.psf.model import Config, Model
from foldseal.studies.psf.objective import STAGES, Objective, mean_chi2
from foldseal.studies.psf.settings import Options
from foldseal.studies.psf.stamps import Stamps
from foldseal.studies.psf.start import start
from foldseal.training.history import History
from foldseal.training.hooks import Plateau
from foldseal.training.loop import Phase, Training
from foldseal.training.quasi_newton import QuasiNewton


@dataclass(frozen=True)
class Stage:
    """A callback that puts the objective into this stage as its phase begins."""

    name: str

    def begin(self, learner: QuasiNewton) -> None:
        assert isinstance(learner.objective, Objective)
        learner.objective.stage = self.name
        learner.forget()

    def __call__(self, learner: QuasiNewton, history: History) -> None:
        return None


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Start a model from the training pixels, with one phase for each of `STAGES`.

    Raises:
        InputError: Fewer than three stars have a valid, positive core.
    """
    # The idle threads of BLAS would spin, and take the cores from torch and the renderer.
    threadpool_limits(1, "blas")
    stamps = Stamps(_with_floor(training, options["noise_floor"]))
    config = Config(
        model=options["model"],
        nodes=options["nodes"],
        oversampling=options["oversampling"],
        nuisance_prior=options["nuisance_prior"],
        width_per_charge=options["width_per_charge"],
        read_seconds=options["read_seconds"],
        stamp=stamps.side,
    )
    model = Model(config)
    start(model, stamps, options["start"])
    fitted = QuasiNewton(model, Objective(model, stamps, options), longest=1)
    if validation:
        aside = Stamps(_with_floor(validation, options["noise_floor"]))
        fitted.validation_loss = lambda: mean_chi2(model, aside)
    plateau = Plateau(patience=options["patience"], relative=options["plateau"])
    phases = [
        Phase(options["caps"][name], [Stage(name), plateau], name, options["tolerance"]) for name in STAGES
    ]
    return Training(fitted, phases, dict(config))


def _with_floor(view: Dataset, share: float) -> Dataset:
    pixels = view["pixels"]
    noise = np.hypot(pixels["noise"], share * pixels["data"])
    return replace(
        view, blocks={**view.blocks, "pixels": replace(pixels, arrays={**pixels.arrays, "noise": noise})}
    )
