"""Small simulated fields, in memory and as files."""

import json

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from foldseal.data.sources import sources
from foldseal.provenance.importing import resolve
from foldseal.studies.psf.simulation import simulate
from foldseal.study.file import load_study

SMALL = {
    "size": 96,
    "stars": 60,
    "blends": 0.1,
    "colour_shift": 0.05,
    "colour_width": 0,
    "seed": 100,
    "axis": [-9, -9],
}
EVALUATE = {"magnitude_bin": 1, "offsets": "refit"}
OPTIONS = {"model": "base", "start": "mean", "nodes": 2, "caps": {"wcs": 2, "epsf": 3, "colour": 3}}


def write_field(folder, name="field", spoil=None, **changes):
    """`spoil` may change the image and the catalogue first. Returns the simulation as it was."""
    field, _ = simulate(SMALL | changes)
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.crpix = ["RA---TAN", "DEC--TAN"], [0.01, 60], [40, 50]
    wcs.wcs.cd = [[-5e-3, 1e-3], [1e-3, 5e-3]]
    ra, dec = wcs.pixel_to_world_values(*field.positions.T)
    stars, image = (
        Table({"ra": ra, "dec": dec, "mag": field.magnitude, "colour": field.colour}),
        field.image.copy(),
    )
    stars = (spoil(image, stars, wcs) if spoil else None) or stars
    planes = [
        fits.PrimaryHDU(),
        fits.ImageHDU(image, wcs.to_header(), "SCI"),
        fits.ImageHDU(field.noise, name="ERR"),
    ]
    fits.HDUList(planes).writeto(folder / f"{name}.fits", overwrite=True)
    stars.write(folder / f"{name}.csv", overwrite=True)
    return field


def study_of(**source):
    files = {"path": {"image": "field.fits", "catalogue": "field.csv"}, "hdu": {"noise": "err"}}
    return {
        "name": "tiny",
        "kind": "psf",
        "source": files | {"tile": 24, "axis": SMALL["axis"]} | source,
        "options": OPTIONS,
    }


def admitted(folder, study):
    """The data set, and the options of the arm."""
    (folder / "study.yaml").write_text(json.dumps(study))
    loaded = load_study(folder / "study.yaml")
    source = sources(loaded.reading, list(loaded.sources.roots.values()))[None]
    return resolve(loaded.kind.read)(source), loaded.arms["main"]


def generated(folder, options=None, **source):
    study = {
        "source": {"generator": "stars", "tile": 24} | SMALL | source,
        "options": OPTIONS | (options or {}),
    }
    return admitted(folder, study_of() | study)


def folds_of(dataset):
    units = np.array(dataset.units)[dataset["stars"].unit]
    return dict(zip(units.tolist(), dataset.labels["lattice"].astype(int).tolist(), strict=True))
