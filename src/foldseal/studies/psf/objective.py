"""½χ² with the flux prior and the penalties, at the fluxes that minimise it.

At that minimum the loss does not change with the fluxes, so its gradient needs no derivative of the solve.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from foldseal.studies.psf import coefficients, curvature, kernels
from foldseal.studies.psf.conditions import Conditions
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.model import Model, Placement
from foldseal.studies.psf.penalties import Penalties
from foldseal.studies.psf.settings import Options
from foldseal.studies.psf.smoothing import likelier
from foldseal.studies.psf.stamps import Stamps
from foldseal.training.state import State

STAGES = ("wcs", "epsf", "colour")
"""Each fits what it names, with all that came before."""


_FIRST_SMOOTHING = (30.0, 30.0)


class Objective:
    def __init__(self, model: Model, stamps: Stamps, conditions: Conditions, options: Options) -> None:
        self.model = model
        self.stamps = stamps
        self.conditions = conditions
        self.stage = STAGES[-1]
        self.refitted_at = [0]
        """The steps of this stage after which it was."""
        self._given = (options["smooth_grid"], options["smooth_nodes"])
        self._smooth(*_FIRST_SMOOTHING)

    @cached_property
    def placement(self) -> Placement:
        """With the stars' own offsets. Not before the first step: a warm start brings scales of its own."""
        placement = self.model.place(self.stamps)
        placement.fixed[:, :2] += torch.from_numpy(self.conditions.offsets)
        return placement

    def refit(self, *, smoothing: bool = False) -> None:
        """Estimate anew all that the steps leave alone. The positions wait for the first stage."""
        self.model.shape_source.copy_(self.model.grid.constrained(self.model.logits.detach())[0])
        self.conditions.refit_pixels()
        if self.stage != "wcs":
            self.conditions.refit_positions(self._free)
            self.conditions.refit_pixels()
        vars(self).pop("placement", None)
        if smoothing and None in self._given:
            found = likelier(self.penalties, self.model.logits.detach(), self.curvature())
            self._smooth(found.within, found.across)

    def state(self) -> State:
        return {
            "conditions": self.conditions.state(),
            "smoothing": [self.penalties.within, self.penalties.across],
            "refitted_at": self.refitted_at,
        }

    def restore(self, state: State) -> None:
        self.conditions.restore(state["conditions"])
        self._smooth(*state["smoothing"])
        self.refitted_at = list(state["refitted_at"])
        vars(self).pop("placement", None)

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
        channels = self._channels(model.grid.constrained(model.logits.detach())[0])
        return curvature.measure(
            model, self.stamps, self.placement, channels, self._free, with_grid=self.stage != "wcs"
        )

    def inverse(self, measured: State) -> Callable[[Floats], Floats]:
        return curvature.inverse(measured, self.penalties)

    @property
    def _free(self) -> int:
        """How many of the coefficients this stage fits."""
        return (
            coefficients.FITTED[self.model.config["model"]]
            if self.stage == "colour"
            else len(coefficients.WCS)
        )

    def _smooth(self, within: float, across: float) -> None:
        """A weight that the options give stays as it is."""
        self.penalties = Penalties(
            self.model.config["nodes"],
            self.model.grid.size,
            self._given[0] or within,
            self._given[1] or across,
        )

    def _channels(self, epsf: Tensor) -> Tensor:
        own = self.model.coefficients[len(coefficients.WCS) :]
        return self.model.channels(
            epsf, shaped=self.stage == "colour" or bool(own.any() or self.placement.fixed[:, 2:].any())
        )
