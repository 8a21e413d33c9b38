"""½χ² with the flux prior and the penalties, at the fluxes that minimise it.

At that minimum the loss does not change with the fluxes, so its gradient needs no derivative of the solve.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from foldseal.studies.psf import coefficients, curvature, kernels
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.model import Model, Placement
from foldseal.studies.psf.penalties import Penalties
from foldseal.studies.psf.settings import Options
from foldseal.studies.psf.stamps import Stamps
from foldseal.training.state import State

STAGES = ("wcs", "epsf", "colour")
"""Each fits what it names, with all that came before."""


class Objective:
    def __init__(self, model: Model, stamps: Stamps, options: Options) -> None:
        self.model = model
        self.stamps = stamps
        self.stage = STAGES[-1]
        self.penalties = Penalties(
            model.config["nodes"], model.grid.size, options["smooth_grid"], options["smooth_nodes"]
        )

    @cached_property
    def placement(self) -> Placement:
        """Not before the first step: a warm start brings scales of its own."""
        return self.model.place(self.stamps)

    def __call__(self) -> float:
        model = self.model
        stamps = self.stamps
        placement = self.placement
        with torch.set_grad_enabled(self.stage != "wcs"):
            epsf, slack = model.grid.constrained(model.logits)
            channels = self._channels(epsf)
        templates = model.templates(placement, channels, model.effects(placement))
        values = templates.detach().numpy()
        flux = stamps.solve(values, placement.mean, placement.precision)
        residual = stamps.residual(values, flux)
        pull = residual * stamps.inverse_variance
        slope = np.empty_like(values)
        kernels.slopes(pull, flux, stamps.pixel, slope)
        penalty = self.penalties(model.logits, slack, model.coefficients)
        torch.autograd.backward([templates, penalty], [torch.from_numpy(slope), torch.ones_like(penalty)])
        return (
            float(pull @ residual + placement.precision @ (flux - placement.mean) ** 2) / 2 + penalty.item()
        )

    def curvature(self) -> State:
        model = self.model
        free = coefficients.FITTED[model.config["model"]] if self.stage == "colour" else len(coefficients.WCS)
        channels = self._channels(model.grid.constrained(model.logits.detach())[0])
        return curvature.measure(
            model, self.stamps, self.placement, channels, free, with_grid=self.stage != "wcs"
        )

    def inverse(self, measured: State) -> Callable[[Floats], Floats]:
        return curvature.inverse(measured, self.penalties)

    def _channels(self, epsf: Tensor) -> Tensor:
        own = self.model.coefficients[len(coefficients.WCS) :]
        return self.model.channels(
            epsf, shaped=self.stage == "colour" or bool(own.any() or self.placement.fixed[:, 2:].any())
        )


def mean_chi2(model: Model, stamps: Stamps) -> float:
    residual = model.photometry(stamps)[2]
    return float(np.sum(residual**2 * stamps.inverse_variance) / (len(residual) - 1))
