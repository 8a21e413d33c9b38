"""What belongs to one image and not to its PSF: its background, its true noise, and its stars' offsets."""

import numpy as np
import torch

from foldseal.studies.psf import astrometry, background, coefficients
from foldseal.studies.psf.crowd import Crowd
from foldseal.studies.psf.misfit import OUTLYING, Misfit, robust_weight
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.penalties import SPREADS
from foldseal.studies.psf.stamps import Stamps
from foldseal.training.state import State

_STEPS = 3


class Conditions:
    """It sets the data and the weights of the `stamps`, and the model's buffers that describe the image.

    Each is estimated in turn with the PSF frozen, from the stamps' own image alone.
    """

    def __init__(self, model: Model, stamps: Stamps, floor: float | None = None) -> None:
        self._model = model
        self._stamps = stamps
        self._floor = floor
        self._data, self._valid = stamps.image["data"], stamps.image["valid"]
        self._noise = stamps.image["noise"].astype(np.float64)
        self.offsets = np.zeros((len(stamps), 2))
        is_clear = self._valid & (
            stamps.as_image(np.bincount(stamps.pixel[stamps.core], minlength=len(stamps.data))) == 0
        )
        self._levels = background.first_levels(
            self._data, is_clear if is_clear.sum() > self._valid.sum() / 20 else self._valid
        )
        self._weight = self._noise**-2
        self._apply()

    def state(self) -> State:
        return {"offsets": self.offsets, "levels": self._levels, "weight": self._weight}

    def restore(self, state: State) -> None:
        self.offsets, self._levels, self._weight = (np.array(state[name]) for name in self.state())
        self._apply()

    def crowd(self) -> Crowd:
        return Crowd(self._model, self._stamps, self.offsets)

    def refit_pixels(self) -> None:
        """The background, the noise and each pixel's weight. It counts the outliers too."""
        stamps, valid = self._stamps, self._valid
        light = stamps.as_image(stamps.data - self.crowd().solve().residual)
        sky = self._data - light
        residual = sky - background.drawn(self._levels, stamps.shape)
        misfit = Misfit.of(residual[stamps.used], self._noise[stamps.used], light[stamps.used], self._floor)
        variance = misfit.variance(self._noise, light)
        self._levels = background.fitted_levels(sky, valid * robust_weight(residual, variance))
        residual = sky - background.drawn(self._levels, stamps.shape)
        self._weight = robust_weight(residual, variance)
        self._apply()

        squares = np.append(0, (residual**2 / variance)[stamps.used])[stamps.pixel]
        is_outlier = np.sum(squares * stamps.core, axis=(1, 2)) > OUTLYING**2 * stamps.core.sum(axis=(1, 2))
        self._model.misfit.copy_(torch.tensor(misfit))
        self._model.outliers.fill_(is_outlier.sum())

    def weigh_plainly(self) -> None:
        """By the admitted noise and its factor alone, until the next `refit_pixels`."""
        self._weight = (self._model.misfit[0].item() * self._noise) ** -2
        self._apply()

    @torch.no_grad()
    def refit_positions(self, free: int) -> None:
        """The roughness, those of the first `free` coefficients that move the stars, and the offsets."""
        model, stamps, crowd = self._model, self._stamps, self.crowd()
        seen, information = crowd.sightings(crowd.solve())
        seen += crowd.displacement
        mean, variance = model.colour.tolist()
        # With every term of colour, so that arms which differ in those agree on the roughness.
        every = coefficients.design(
            stamps.positions, stamps.shape, stamps.axis, stamps.colour - mean, variance
        )[:, :2]
        moves = np.asarray(every.any(axis=(0, 1)))
        roughness = astrometry.roughness_of(every[..., moves], SPREADS[moves], seen, information)
        model.roughness.fill_(roughness)

        own = moves & (np.arange(len(moves)) < free)
        fitted = model.coefficients.numpy(force=True)
        seen -= every[..., ~own] @ fitted[~own]
        found = astrometry.correction(every[..., own], SPREADS[own], seen, information, roughness)[0]
        self.offsets = (
            self.offsets + every[..., own] @ (fitted[own] - found) if roughness else 0 * self.offsets
        )
        model.coefficients[torch.from_numpy(own)] = torch.from_numpy(found)
        if roughness:
            (crowd := self.crowd()).recentre(roughness, _STEPS)
            self.offsets = crowd.offsets

    def _apply(self) -> None:
        stamps = self._stamps
        stamps.reweigh(self._data - background.drawn(self._levels, stamps.shape), self._weight)
        self._model.background.copy_(torch.from_numpy(self._levels))
        self._model.detector.copy_(torch.tensor([*stamps.shape, *stamps.axis]))
