"""A fitted model as an astronomer uses it: the PSF anywhere, the corrected WCS, photometry, and exports."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn.functional import interpolate

from foldseal.errors import InputError
from foldseal.files import atomic
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.model import Config, Model
from foldseal.training.networks import frozen
from foldseal.training.snapshots import Snapshot

if TYPE_CHECKING:  # scoring loads this module, and needs none of them
    import pandas as pd
    from astropy.wcs import WCS
    from photutils.psf import GriddedPSFModel

_FINER = 2
"""photutils reads a grid by cubic splines. On one so much finer, they follow the model's straight lines."""

_LOOKUP = 65
"""Points along each side of the table that corrects a WCS."""


class PSF(Model):
    """Positions are in pixels, counted from 0. Without a `colour`, colour has no effect."""

    def at(self, x: float, y: float, colour: float | None = None) -> Floats:
        """The centred ePSF there, as (y, x), with `oversampling` samples to a pixel.

        A sample is the share of the star's light in a whole pixel at that offset.
        """
        if np.ndim(x) or np.ndim(y) or not np.isfinite([x, y]).all():
            raise InputError("at takes one position, as two finite numbers.")
        return np.asarray(self._epsfs(_positions(x, y), colour)[0])

    @property
    def oversampling(self) -> int:
        return self.config["oversampling"]

    def displacement(self, x: ArrayLike, y: ArrayLike, colour: ArrayLike | None = None) -> Floats:
        """(stars, 2): from where the header's WCS puts those stars, to where they are."""
        return self._effects(_positions(x, y), colour)[:, :2]

    def corrected(self, wcs: "WCS", colour: float | None = None) -> "WCS":
        """A copy of the fitted image's `wcs`, with the correction as its detector-to-image lookup table."""
        from astropy.wcs import DistortionLookupTable

        height, width = self._shape
        step = ((width - 1) / (_LOOKUP - 1), (height - 1) / (_LOOKUP - 1))
        found = np.indices((_LOOKUP, _LOOKUP))[::-1].reshape(2, -1).T * step
        by_header = found.astype(np.float64)
        for _ in range(4):
            by_header[:] = found - self._effects(by_header, colour)[:, :2]
        moves = (wcs.det2im(by_header, 0) - found).T.reshape(2, _LOOKUP, _LOOKUP).astype(np.float32)
        corrected = wcs.deepcopy()
        corrected.det2im1, corrected.det2im2 = (
            DistortionLookupTable(own, (1, 1), (1, 1), step) for own in moves
        )
        return corrected

    def photometry(
        self,
        image: ArrayLike,
        noise: ArrayLike,
        x: ArrayLike,
        y: ArrayLike,
        colour: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
    ) -> "pd.DataFrame":
        """For each star, its `flux` and `flux_error`, its fitted `x` and `y`, and its `core_chi2`.

        Only the PSF and the terms of colour are kept. All the rest is fitted to this image.

        Args:
            image: Of the detector's shape, in any unit, with or without its sky.
            noise: Standard deviations, in that unit.
            x, y: Where this image's own WCS puts the stars, to within about a pixel.
            mask: True where a pixel is bad. A star without a good pixel gets NaN.
        """
        from foldseal.studies.psf.photometry import measured

        positions = _positions(x, y)
        if np.shape(image) != self._shape:
            raise InputError(f"The image has the shape {np.shape(image)}, and the PSF is for {self._shape}.")
        return measured(self, image, noise, positions, _colours(colour, positions), mask)

    def to_photutils(self, colour: float | None = None) -> "GriddedPSFModel":
        """The ePSFs at the nodes, for stars of one colour. Give photutils positions by `corrected`."""
        from astropy.nddata import NDData
        from photutils.psf import GriddedPSFModel

        places, epsfs = self._gridded(colour)
        return GriddedPSFModel(
            NDData(epsfs, meta={"grid_xypos": places, "oversampling": _FINER * self.oversampling})
        )

    def write_fits(self, path: str | Path, colour: float | None = None) -> None:
        """Those ePSFs as a cube that `GriddedPSFModel.read` takes, with the nodes and the coefficients."""
        from astropy.io import fits
        from astropy.table import Table

        places, epsfs = self._gridded(colour)
        cube = fits.PrimaryHDU(epsfs)
        cube.header["OVERSAMP"] = (_FINER * self.oversampling, "Samples in a pixel")
        height, width, axis_x, axis_y = self.detector.tolist()
        mean, variance = self.colour.tolist()
        cube.header.update(
            WIDTH=int(width),
            HEIGHT=int(height),
            AXIS_X=axis_x,
            AXIS_Y=axis_y,
            COL_MEAN=mean,
            COL_VAR=variance,
        )
        cube.header["COLOUR"] = (mean if colour is None else colour, "Of these ePSFs")
        for index, (x, y) in enumerate(places.tolist()):
            cube.header[f"{'' if index < 100 else 'HIERARCH '}DET_YX{index}"] = (
                f"({x}, {y})",
                "x and y, as photutils reads them",
            )
        tables = {
            "NODES": Table(places, names=("x", "y")),
            "COEFFICIENTS": Table({"name": coefficients.NAMES, "value": self.coefficients.numpy(force=True)}),
        }
        with atomic(Path(path)) as private:
            fits.HDUList(
                [cube, *(fits.BinTableHDU(table, name=name) for name, table in tables.items())]
            ).writeto(private, overwrite=True)

    @property
    def _shape(self) -> tuple[int, int]:
        if not self.detector.any():
            raise InputError(
                "This model is from before foldseal 0.4, and does not know its detector. Run its study again."
            )
        return int(self.detector[0]), int(self.detector[1])

    def _effects(self, positions: Floats, colour: ArrayLike | None) -> Floats:
        mean, variance = self.colour.tolist()
        delta = _colours(colour, positions) - mean
        design = coefficients.design(positions, self._shape, self.detector[2:].numpy(), delta, variance)
        return np.asarray(design @ self.coefficients.numpy(force=True))

    @torch.no_grad()
    def _epsfs(self, positions: Floats, colour: float | None) -> Floats:
        epsf = self.grid.constrained(self.logits)[0]
        channels = torch.cat([epsf[None], self.shapes(epsf)])
        mix = torch.from_numpy(
            np.column_stack([np.ones(len(positions)), self._effects(positions, colour)[:, 2:]])
        )
        nodes, shares = self.around(positions, self._shape)
        mixed = torch.einsum("sc,sn,csnyx->syx", mix, shares, channels[:, nodes])
        return np.asarray(mixed * self.oversampling**2 / mixed.sum(dim=(1, 2), keepdim=True))

    def _gridded(self, colour: float | None) -> tuple[Floats, Floats]:
        """The places, with x running fastest, and their finer ePSFs."""
        down, across = (np.linspace(0, length - 1, max(self.config["nodes"], 2)) for length in self._shape)
        places = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        coarse = torch.from_numpy(self._epsfs(places, colour))[None]
        size = _FINER * (self.grid.size - 1) + 1
        return places, interpolate(coarse, (size, size), mode="bilinear", align_corners=True)[0].numpy()


def _positions(x: ArrayLike, y: ArrayLike) -> Floats:
    if np.shape(x) != np.shape(y) or np.ndim(x) > 1:
        raise InputError("x and y must be two numbers, or two lists of the same length.")
    return np.column_stack([np.ma.filled(np.ma.asarray(own, dtype=np.float64), np.nan) for own in (x, y)])


def _colours(colour: ArrayLike | None, positions: Floats) -> Floats:
    known = np.ma.filled(np.ma.asarray(math.nan if colour is None else colour, dtype=np.float64), np.nan)
    if known.shape not in ((), (len(positions),)):
        raise InputError("colour must be one number, or one for each star.")
    return np.broadcast_to(known, len(positions))


def load(snapshot: Snapshot) -> PSF:
    """Rebuild a frozen model. One of format 3 has no background, no offsets and no first stage."""
    model = PSF(cast(Config, snapshot.config))
    blank = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    return frozen(model, replace(snapshot, weights=blank | dict(snapshot.weights), device="cpu"))
