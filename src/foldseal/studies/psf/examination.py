"""A frozen model on an image: the one way in which it is scored, for a study or for validation."""

from typing import NamedTuple

import numpy as np

from foldseal.studies.psf import background
from foldseal.studies.psf.crowd import Crowd, Solved
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.stamps import Stamps

_STEPS = 12


class Examined(NamedTuple):
    crowd: Crowd
    solved: Solved
    around: Floats
    """(stars, stamp, stamp): the residuals."""
    chi2: Floats
    sky: Floats
    """The background of the whole image."""


def examined(model: Model, stamps: Stamps, *, refit: bool) -> Examined:
    """Under the admitted noise and the frozen background. With `refit`, each star finds its own offset."""
    image = stamps.image
    sky = background.drawn(model.background.numpy(), stamps.shape)
    stamps.reweigh(image["data"] - sky, image["noise"].astype(np.float64) ** -2)
    crowd = Crowd(model, stamps)
    if refit and (roughness := model.roughness.item()):
        crowd.recentre(roughness / model.misfit[0].item(), _STEPS)  # as the noise is too small by that factor
    solved = crowd.solve()
    return Examined(crowd, solved, solved.residual[stamps.pixel], stamps.core_chi2(solved.residual), sky)
