"""A simulated field with blends. Its PSF is analytic, and shares no code with the model."""

import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.studies.psf.field import Field, as_dataset
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.settings import SimulationSettings, simulation_settings

_REACH = 12
_SECONDS = 200.0
"""The exposure."""
_SKY_NOISE = 1.0
"""The background's scatter, in e⁻/s."""


def generate(source: Source) -> Dataset:
    """The data set of a simulated field, as if it had been read from files."""
    field, _ = simulate(simulation_settings(source))
    return as_dataset(field, source)


def simulate(settings: SimulationSettings) -> tuple[Field, Floats]:
    """With the true fluxes. The header's WCS is off by a smooth field of up to about 0.2 pixels."""
    rng = np.random.default_rng(settings["seed"])
    size = settings["size"]
    count = settings["stars"]
    positions = rng.uniform(-0.5, size - 0.5, (count, 2))
    blends = round(settings["blends"] * count)
    angle = rng.uniform(0, 2 * np.pi, blends)
    positions[:blends] = (
        positions[count - blends :] + (rng.uniform(1.5, 4, blends) * [np.cos(angle), np.sin(angle)]).T
    )
    magnitude = 14 - 4 * rng.uniform(size=count) ** 1.5
    colour = np.asarray(rng.normal(1, 0.4, count))
    flux = 10 ** (-0.4 * (magnitude + rng.normal(0, 0.02, count) - 19.5))

    u, v = (2 * positions / size - 1).T
    inward = (settings["axis"] or (size - 1) / 2) - positions
    inward /= np.linalg.norm(inward, axis=1, keepdims=True)
    true = positions + np.column_stack([0.08 + 0.05 * u - 0.06 * u * v, -0.05 + 0.04 * v + 0.06 * u**2])
    true += settings["colour_shift"] * (colour[:, None] - 1) * inward
    stretch = (1 + settings["colour_width"] * (colour[:, None] - 1)) * np.column_stack(
        [1 + 0.04 * u, 1 + 0.04 * v]
    )

    margin = _REACH + 6
    scene = np.zeros((size + 2 * margin,) * 2)
    for place, width, own in zip(true, stretch, flux, strict=True):
        x, y = np.round(place).astype(int) + margin
        light = own * _pixels(place - place.round(), width)
        scene[y - _REACH : y + _REACH + 1, x - _REACH : x + _REACH + 1] += light
    scene = scene[margin:-margin, margin:-margin]
    noise = np.sqrt(_SKY_NOISE**2 + scene / _SECONDS)
    image = scene + noise * rng.normal(size=scene.shape)
    return Field(image, noise, np.zeros(scene.shape, dtype=bool), positions, magnitude, colour), flux


_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def _pixels(offset: Floats, width: Floats) -> Floats:
    """A sheared Gaussian core, a lobe beside it and a Moffat wing, integrated over each pixel."""
    along = (np.arange(-_REACH, _REACH + 1)[:, None] + _POINTS / 2).ravel()
    x, y = (along[None, :] - offset[0]) / width[0], (along[:, None] - offset[1]) / width[1]
    core = np.exp(-((x + 0.2 * y) ** 2 / 0.65**2 + y**2 / 0.75**2) / 2) / (2 * np.pi * 0.65 * 0.75)
    lobe = np.exp(-((x - 0.9) ** 2 + (y + 0.5) ** 2) / 2) / (2 * np.pi)
    wing = 3 / (np.pi * 2.2**2) * (1 + (x**2 + y**2) / 2.2**2) ** -4
    light = (0.7 * core + 0.1 * lobe + 0.2 * wing) / width.prod()
    return np.asarray(
        np.einsum("yaxb,a,b->yx", light.reshape(2 * _REACH + 1, 4, -1, 4), _WEIGHTS / 2, _WEIGHTS / 2)
    )
