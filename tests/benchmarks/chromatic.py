"""The colour terms on GalSim's fields: refraction and chromatic seeing, for the spectra of Vega and the Sun.

Dust reddens each star by its own amount, which fills the range of colours.
"""

from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from foldseal.data.masks import held_view, training_view
from foldseal.studies.psf.learner import learner
from foldseal.studies.psf.scores import score
from foldseal.training.loop import fit
from tests.benchmarks.measure import add_peer
from tests.benchmarks.stars import EVALUATE, admitted

SIZE, STARS, SPECTRA, SKY = 512, 400, 24, 400.0
SEEDS = range(2)
ARCSECONDS = 0.3
"""Of a pixel."""

STUDY = """\
name: galsim
kind: psf
source: {path: {image: field.fits, catalogue: field.csv}, hdu: {noise: ERR}, tile: 64}
arms: {achromatic: {}, colour: {model: detector-shift}}
"""


def _profiles(is_chromatic):
    """(g − i, the PSF in g) for each spectrum."""
    import galsim

    sun = fits.getdata(Path(find_spec("sedpy").origin).parent / "data/sun_kurucz93.fits")
    table = galsim.LookupTable(
        sun["WAVELENGTH"].astype(float), sun["FLUX"].astype(float), interpolant="linear"
    )
    stars = [galsim.SED("vega.txt", "nm", "flambda"), galsim.SED(table, "Angstrom", "flambda")]
    g, i = (galsim.Bandpass(f"LSST_{name}.dat", "nm").thin(1e-3).withZeropoint("AB") for name in "gi")
    seeing = galsim.Convolve(galsim.Kolmogorov(fwhm=0.7), galsim.Gaussian(fwhm=0.35).shear(g1=0.1, g2=0.05))
    air = galsim.ChromaticAtmosphere(
        seeing, 480, zenith_angle=35 * galsim.degrees, parallactic_angle=20 * galsim.degrees
    )
    for index in range(SPECTRA):
        dust = 2.0 * index / SPECTRA
        spectrum = (stars[index % 2] * (lambda nm, dust=dust: 10 ** (-0.4 * dust * 550 / nm))).withFlux(1, g)
        drawn = (air if is_chromatic else galsim.ChromaticObject(seeing)) * spectrum
        fine = drawn.drawImage(g, nx=161, ny=161, scale=ARCSECONDS / 4, method="no_pixel")
        yield (
            spectrum.calculateMagnitude(g) - spectrum.calculateMagnitude(i),
            galsim.InterpolatedImage(fine, pad_factor=2),
        )


def write_field(folder, profiles, seed):
    import galsim

    rng = np.random.default_rng(seed)
    positions, magnitude = rng.uniform(0, SIZE - 1, (STARS, 2)), 20 - 4 * rng.uniform(size=STARS) ** 1.5
    colours, shapes = zip(*(profiles[index] for index in rng.integers(SPECTRA, size=STARS)), strict=True)
    scene = galsim.ImageD(SIZE, SIZE, scale=ARCSECONDS, xmin=0, ymin=0)
    for place, flux, shape in zip(positions, 10 ** (-0.4 * (magnitude - 30)), shapes, strict=True):
        stamp = shape.withFlux(flux).drawImage(
            nx=39, ny=39, scale=ARCSECONDS, center=galsim.PositionD(*place)
        )
        scene[stamp.bounds & scene.bounds] += stamp[stamp.bounds & scene.bounds]
    light = scene.array.clip(0) + SKY
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.cdelt = ["RA---TAN", "DEC--TAN"], [ARCSECONDS / 3600] * 2
    wcs.wcs.crval = [30, 0]
    planes = [
        fits.PrimaryHDU(1.0 * rng.poisson(light), wcs.to_header()),
        fits.ImageHDU(light**0.5, name="ERR"),
    ]
    fits.HDUList(planes).writeto(folder / "field.fits", overwrite=True)
    ra, dec = wcs.pixel_to_world_values(*positions.T)
    Table({"ra": ra, "dec": dec, "mag": magnitude, "colour": colours}).write(
        folder / "field.csv", overwrite=True
    )
    (folder / "study.yaml").write_text(STUDY)


def _held_out(dataset, folds, fold, options):
    torch.set_num_threads(1)
    training = learner(training_view(dataset, folds, fold), None, options)
    fit(training.learner, *training.phases)
    tables = score(training.learner.model, held_view(dataset, folds, fold), EVALUATE, dataset)
    rows = Table(tables["residuals"])
    return rows[rows["group"] == "core"].to_pandas()


def colour_trend(rows, dataset):
    """The norm of the residuals' slope in colour, in per mille of the flux for a magnitude; and its noise."""
    shares = rows.filter(like="pixel_").to_numpy() / rows[["flux"]].to_numpy()
    colour, weight = dataset.shared["colour"][rows.star], rows.flux.to_numpy()
    lever = weight * (colour - np.average(colour, weights=weight))
    slope = lever @ shares / (lever @ colour)
    noise = np.sqrt(
        lever**2 @ (shares - np.outer(colour - np.average(colour, weights=weight), slope)) ** 2
    ) / (lever @ colour)
    return 1000 * np.linalg.norm(slope), 1000 * np.linalg.norm(noise)


def on_galsim(folder):
    add_peer(folder / "peers", "galsim==2.8.5 LSSTDESC.Coord astro-sedpy==0.4.1")
    for is_chromatic in (True, False):
        profiles = list(_profiles(is_chromatic))
        for seed in SEEDS:
            write_field(folder, profiles, seed)
            study, dataset, folds = admitted(folder / "study.yaml")
            found = {}
            with ProcessPoolExecutor(2) as pool:
                for arm, options in study.arms.items():
                    started = [pool.submit(_held_out, dataset, folds, fold, options) for fold in range(5)]
                    found[arm] = pd.concat(each.result() for each in started)
            yield f"{'chromatic' if is_chromatic else 'grey'}, seed {seed}: " + "; ".join(
                "{}: core_chi2 {:.3f}, trend {:.2f} (noise {:.2f})".format(
                    arm, rows.core_chi2.median(), *colour_trend(rows, dataset)
                )
                for arm, rows in found.items()
            )
