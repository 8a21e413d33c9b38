"""The stars of an image under a frozen PSF: their fluxes, their own offsets, and the errors of both."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import bsr_array, csc_array, eye_array
from scipy.sparse.csgraph import connected_components

from foldseal.studies.psf import kernels
from foldseal.studies.psf.geometry import Floats, Index, centres
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.stamps import JITTER, Stamps, factorised

FARTHEST_OFFSET = 1.5
"""Pixels along each axis, from where the corrected WCS puts a star."""

_NUDGE = 0.125
_LONGEST_STEP = 0.4
_AT_ONCE = 256


class Solved(NamedTuple):
    templates: Floats
    flux: Floats
    residual: Floats
    """Of each pixel of the stamps."""


class Crowd:
    def __init__(self, model: Model, stamps: Stamps, offsets: Floats | None = None) -> None:
        self._model = model
        self._stamps = stamps
        self.offsets = np.zeros((len(stamps), 2)) if offsets is None else offsets
        self.placement = model.place(stamps)
        with torch.no_grad():
            self._effects = model.effects(self.placement)
            epsf = model.grid.constrained(model.logits)[0]
            self._channels = model.channels(epsf, shaped=bool(self._effects[:, 2:].any()))

    @property
    def displacement(self) -> Floats:
        """(stars, 2): by the correction of the WCS and by colour, without the stars' own offsets."""
        return (self._effects - self.placement.fixed)[:, :2].numpy()

    def solve(self) -> Solved:
        templates = self._templates(np.zeros(2))
        flux = self._stamps.solve(templates, self.placement.mean, self.placement.precision)
        return Solved(templates, flux, self._stamps.residual(templates, flux))

    def recentre(self, spreads: Floats | float, steps: int) -> None:
        """Fit the offsets with the fluxes by Gauss and Newton's method, under priors of those `spreads`."""
        reach, last = np.full(self.offsets.shape, _LONGEST_STEP), np.zeros(self.offsets.shape)
        for _ in range(steps):
            solved = self.solve()
            images = self._images(solved)
            pull = self._pull(images, solved)
            pull[:, 0] -= self.placement.precision * (solved.flux - self.placement.mean)
            pull[:, 1:] -= self.offsets / np.reshape(spreads, (-1, 1)) ** 2
            normal, scale = self._normal(images, spreads)
            step = (scale * factorised(normal).solve(scale * pull.ravel())).reshape(-1, 3)[:, 1:]
            reach = np.where(step * last < 0, np.minimum(reach, np.abs(last)) / 2, reach)  # it has overshot
            last = step.clip(-reach, reach)
            self.offsets = (self.offsets + last).clip(-FARTHEST_OFFSET, FARTHEST_OFFSET)

    def sightings(self, solved: Solved) -> tuple[Floats, Floats]:
        """Where each star's own pixels would put its offset, (stars, 2), and the information on that."""
        images = self._images(solved)
        blocks, pull = self._blocks(images), self._pull(images, solved)
        blocks[:, 0, 0] += self.placement.precision
        shares = blocks[:, 1:, :1] / blocks[:, :1, :1]  # a change of flux undoes this much
        information = blocks[:, 1:, 1:] - shares * blocks[:, :1, 1:] + 1e-2 * np.eye(2)
        step = np.linalg.solve(information, pull[:, 1:, None] - shares * pull[:, :1, None])[..., 0]
        return self.offsets + step, information

    def flux_errors(self, solved: Solved, spreads: Floats) -> Floats:
        """They allow for blends, and for offsets under priors of those `spreads`."""
        images = self._images(solved)
        normal, scale = self._normal(images, spreads)
        factors, own = factorised(normal), np.arange(len(self._stamps)) * len(images)
        # Islands do not affect one another, so each right-hand side serves one star of every island.
        island = connected_components(normal, directed=False)[1][own]
        order = np.argsort(island, kind="stable")
        turn = np.empty_like(order)
        turn[order] = np.arange(len(order)) - np.searchsorted(island[order], island[order])
        variance = np.zeros(len(own))
        for first in range(0, turn.max() + 1, _AT_ONCE):
            stars = np.flatnonzero((turn >= first) & (turn < first + _AT_ONCE))
            sides = np.zeros((len(scale), turn[stars].max() - first + 1))
            sides[own[stars], turn[stars] - first] = 1
            variance[stars] = factors.solve(sides)[own[stars], turn[stars] - first]
        return np.asarray(scale[own] * np.sqrt(variance))

    @torch.no_grad()
    def _templates(self, nudge: Floats) -> Floats:
        effects = self._effects.clone()
        effects[:, :2] += torch.from_numpy(self.offsets + nudge)
        return self._model.templates(self.placement, self._channels, effects).numpy()

    def _images(self, solved: Solved) -> list[Floats]:
        """What a unit of each star's flux, and of its offset in x and in y, adds to its stamp."""
        scale = (solved.flux / (2 * _NUDGE)).astype(solved.templates.dtype)[:, None, None]
        slopes = (scale * (self._templates(nudge) - self._templates(-nudge)) for nudge in _NUDGE * np.eye(2))
        return [solved.templates, *slopes]

    def _pull(self, images: list[Floats], solved: Solved) -> Floats:
        weighted = (solved.residual * self._stamps.inverse_variance)[self._stamps.pixel]
        return np.column_stack([np.einsum("syx,syx->s", image, weighted) for image in images])

    def _blocks(self, images: list[Floats], pairs: Index | None = None) -> Floats:
        """(pairs, images, images): the weighted products of two stars' images, or of each one's own."""
        stamps = self._stamps
        pairs = np.arange(len(stamps)).repeat(2).reshape(-1, 2) if pairs is None else pairs
        middles = centres(stamps.positions)
        products = [
            kernels.overlaps(*both, stamps.weight, middles, pairs) for both in product(images, images)
        ]
        return np.column_stack(products).reshape(len(pairs), len(images), len(images))

    def _normal(self, images: list[Floats], spreads: Floats | float) -> tuple[csc_array, Floats]:
        """The normal equations, scaled to a diagonal of 1, and the scale of each unknown."""
        stars, pairs, size = len(self._stamps), self._stamps.pairs, len(images)
        own = self._blocks(images)
        own[:, 0, 0] += self.placement.precision
        own[:, 1:, 1:] += np.eye(2) / np.reshape(spreads, (-1, 1, 1)) ** 2
        scale = np.einsum("saa->sa", own) ** -0.5

        def matrix(blocks: Floats, rows: Index, columns: Index) -> csc_array:
            scaled = blocks * scale[rows, :, None] * scale[columns, None]
            starts = np.searchsorted(rows, np.arange(stars + 1))
            return bsr_array((scaled, columns, starts), shape=(stars * size,) * 2).tocsc()

        above = matrix(self._blocks(images, pairs), *pairs.T)
        diagonal = matrix(own, np.arange(stars), np.arange(stars)) + JITTER * eye_array(stars * size)
        return (above + above.T + diagonal).tocsc(), scale.ravel()
