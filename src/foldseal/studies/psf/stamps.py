"""The valid pixels under the stars' stamps, and the fluxes that fit them best."""

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import SuperLU, splu

from foldseal.data.dataset import Array, Dataset
from foldseal.studies.psf import kernels
from foldseal.studies.psf.geometry import Floats, centres, cores, cut, overlapping

JITTER = 1e-12
"""It keeps the system solvable where rounding makes two templates one."""


def factorised(matrix: csc_array) -> SuperLU:
    """Of a symmetric, positive definite one."""
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


class Stamps:
    """Of the stars that touch a valid pixel. A blanked pixel is invalid, so it is in no sum here.

    A pixel that stamps share is stored once. All invalid ones are pixel 0, which has no weight.
    """

    def __init__(self, dataset: Dataset) -> None:
        pixels = dataset["pixels"]
        shared = dataset.shared
        self.side = int(shared["stamp"])
        self.shape = pixels.unit.shape
        numbered = np.where(
            pixels["valid"], np.arange(1, pixels.unit.size + 1, dtype=np.int32).reshape(self.shape), 0
        )
        places = cut(numbered, shared["positions"], self.side, 0)
        upward = np.argsort(shared["positions"][:, 1], kind="stable")
        self.star = upward[np.asarray(places.any(axis=(1, 2)))[upward]]
        """Their rows in the catalogue. They go up the image, which keeps their pixels in the cache."""
        self.positions, self.magnitude, self.colour = (
            shared[name][self.star] for name in ("positions", "magnitude", "colour")
        )
        self.axis = shared["axis"]

        used = np.zeros(pixels.unit.size + 1, dtype=bool)
        used[places] = used[0] = True
        self.pixel = (used.cumsum(dtype=np.uint32) - 1)[places[self.star]]
        self.used = used[1:].reshape(self.shape)
        self.image = pixels
        self.reweigh(pixels["data"], pixels["noise"].astype(np.float64) ** -2)
        self.core = cores(self.positions, self.side, float(shared["core_radius"])) & (self.pixel > 0)
        self.nuisance = shared["demoted"][self.star] | (self.core.sum(axis=(1, 2)) < shared["core_pixels"])
        self.pairs = overlapping(self.positions, self.side)

    def __len__(self) -> int:
        return len(self.star)

    def reweigh(self, data: Array, inverse_variance: Array) -> None:
        """Take these images in place of those admitted, such as one without its background."""
        self.data, self.inverse_variance = (
            np.append(0, image[self.used].astype(np.float64)) for image in (data, inverse_variance)
        )
        self.weight = self.inverse_variance[self.pixel]
        self.cutouts = self.data.astype(np.float32)[self.pixel]

    def as_image(self, values: Array) -> Floats:
        """From a value for each of its pixels. Elsewhere it is 0."""
        image = np.zeros(self.shape)
        image[self.used] = values[1:]
        return image

    def solve(self, templates: Floats, mean: Floats, precision: Floats) -> Floats:
        """The fluxes that minimise χ² and a Gaussian prior. One sparse system holds all the islands."""
        squares, products = kernels.moments(templates, self.weight, self.cutouts)
        scale = (squares + precision) ** -0.5
        target = products + precision * mean
        shared = kernels.overlaps(templates, templates, self.weight, centres(self.positions), self.pairs)
        above = csc_array(
            (shared * scale[self.pairs].prod(axis=1), tuple(self.pairs.T)), shape=(len(self),) * 2
        )
        normal = above + above.T + eye_array(len(self), format="csc") * (1 + JITTER)
        return np.asarray(scale * factorised(normal).solve(scale * target))

    def core_chi2(self, residual: Floats) -> Floats:
        """For each star, the mean over its core of the weighted squares of each pixel's `residual`."""
        squares = np.sum(residual[self.pixel] ** 2 * self.weight * self.core, axis=(1, 2))
        return np.asarray(squares / np.maximum(self.core.sum(axis=(1, 2)), 1))

    def residual(self, templates: Floats, flux: Floats) -> Floats:
        """Of each pixel."""
        residual = self.data.copy()
        kernels.subtract(templates, flux, self.pixel, residual)
        residual[0] = 0
        return residual
