"""The PSF model with no option set, beside photutils and Piff, on the same folds and stars of real images.

Each peer is tried in several set-ups, and is given the one that does best on the held-out stars themselves.
"""

import logging
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from astropy.io import fits
from astropy.nddata import NDData, StdDevUncertainty
from astropy.table import Table
from photutils.background import Background2D
from photutils.psf import EPSFBuilder, PSFPhotometry, SourceGrouper, extract_stars
from scipy.ndimage import map_coordinates

from foldseal.data.masks import held_view, training_view
from foldseal.studies.psf import coefficients
from foldseal.studies.psf.conditions import Conditions
from foldseal.studies.psf.epsf import Grid
from foldseal.studies.psf.geometry import cores, cut
from foldseal.studies.psf.learner import learner
from foldseal.studies.psf.scores import score
from foldseal.studies.psf.stamps import Stamps
from foldseal.training.loop import fit
from tests.benchmarks.measure import add_peer, cost
from tests.benchmarks.stars import EVALUATE, admitted, documented_study

PIFF = "piff==1.7.0 galsim==2.8.5 LSSTDESC.Coord treecorr fitsio treegp iminuit"


class Fold:
    def __init__(self, dataset, folds, number, options):
        self.dataset, self.options = dataset, options
        self.training, self.held = training_view(dataset, folds, number), held_view(dataset, folds, number)
        self.positions = dataset.shared["positions"]

    def sky(self):
        """photutils' own background, from the training pixels."""
        seen = self.training["pixels"]
        return Background2D(seen["data"], 32, mask=~seen["valid"], exclude_percentile=60).background

    def clean_stars(self):
        """Those whose stamps are in training, and whose neighbours are ten times fainter."""
        magnitude, positions = np.nan_to_num(self.dataset.shared["magnitude"], nan=99), self.positions
        rivals = (np.linalg.norm(positions[:, None] - positions, axis=2) < 7) & (
            magnitude < magnitude[:, None] + 2.5
        )
        is_whole = cut(self.training["pixels"]["valid"], positions, 15, False).all(axis=(1, 2))
        return positions[(rivals.sum(axis=1) == 1) & is_whole]

    def scores(self, model, offsets="refit"):
        rows = score(model, self.held, EVALUATE | {"offsets": offsets}, self.dataset)["scores"]
        return rows["core_chi2"][rows["group"] == "core"].data

    def scores_of_epsfs(self, epsf_at):
        """All is as for our own model but the ePSF: the background, the WCS, the offsets and the fluxes."""
        model = learner(self.training, None, self.options | {"nodes": 3, "start": "mean"}).learner.model
        model.requires_grad_(False).grid = Unconstrained(15, 4)
        down, across = (np.linspace(0, length - 1, 3) for length in self.dataset["pixels"].unit.shape)
        epsfs = np.array([epsf_at(x, y) for y in down for x in across], dtype=float)
        model.logits.copy_(torch.from_numpy(16 * epsfs / epsfs.sum(axis=(1, 2), keepdims=True)))
        conditions = Conditions(model, Stamps(self.training))
        for _ in range(8):
            conditions.refit_pixels()
            conditions.refit_positions(len(coefficients.WCS))
        return self.scores(model), self.scores(model, "none")


class Unconstrained(Grid):
    def constrained(self, logits):
        return logits, None


def _ours(fold):
    training = learner(fold.training, None, fold.options)
    fit(training.learner, *training.phases)
    return {"foldseal": tuple(fold.scores(training.learner.model, own) for own in ("refit", "none"))}


def _photutils(fold, oversampling, size, box):
    seen, pixels, sky = fold.training["pixels"], fold.dataset["pixels"], fold.sky()
    image = NDData(seen["data"].astype(float) - sky, StdDevUncertainty(seen["noise"]))
    stars = extract_stars(image, Table(fold.clean_stars(), names=("x", "y")), size=size)
    epsf = EPSFBuilder(oversampling=oversampling, progress_bar=False)(stars).epsf
    photometry = PSFPhotometry(epsf, box, grouper=SourceGrouper(4), aperture_radius=2, xy_bounds=1.5)
    data = pixels["data"].astype(float) - sky
    photometry(
        data,
        mask=~pixels["valid"],
        error=pixels["noise"],
        init_params=Table(fold.positions, names=("x", "y")),
    )
    squares = (photometry.make_residual_image(data, psf_shape=15) / pixels["noise"]) ** 2
    held = fold.held["stars"]
    own = fold.positions[held["star"][held["group"] == "core"]]
    core = cores(own, 15, 3) & cut(pixels["valid"], own, 15, False)
    by_itself = np.sum(cut(squares, own, 15, 0) * core, axis=(1, 2)) / core.sum(axis=(1, 2))
    samples = (np.indices((63, 63)) - 31) * oversampling / 4 + (len(epsf.data) - 1) / 2
    return {
        "photutils, with its own photometry": (by_itself,),
        "photutils' ePSF": fold.scores_of_epsfs(lambda x, y: map_coordinates(epsf.data, samples)),
    }


def _piff(fold, scale, order):
    """Its documentation's example has a PixelGrid of about one pixel, of order 2, with these outliers."""
    import piff

    seen = fold.training["pixels"]
    with TemporaryDirectory() as folder:
        planes = (seen["data"] - fold.sky(), seen["valid"] / seen["noise"] ** 2)
        fits.HDUList([fits.PrimaryHDU(planes[0]), fits.ImageHDU(planes[1])]).writeto(f"{folder}/image.fits")
        Table(fold.clean_stars() + 1, names=("x", "y")).write(f"{folder}/stars.fits")
        files = {
            "image_file_name": f"{folder}/image.fits",
            "weight_hdu": 1,
            "cat_file_name": f"{folder}/stars.fits",
        }
        config = {
            "input": files | {"stamp_size": 15, "wcs": {"type": "PixelScale", "scale": 1.0}},
            "select": {"max_snr": 100, "min_snr": 20},
            "psf": {
                "model": {"type": "PixelGrid", "scale": scale, "size": 1 + 2 * round(6 / scale)},
                "interp": {"type": "BasisPolynomial", "order": order},
                "outliers": {"type": "Chisq", "nsigma": 4, "max_remove": 0.05},
            },
        }
        psf = piff.process(config, piff.config.setup_logger(verbose=0))

    def epsf_at(x, y):
        return psf.get_profile(x + 1, y + 1)[0].drawImage(nx=63, ny=63, scale=0.25, method="sb").array

    return {"Piff's PSF": fold.scores_of_epsfs(epsf_at)}


SET_UPS = {
    "no option set": _ours,
    "oversampled twice, 11 px, fitting 5": partial(_photutils, oversampling=2, size=11, box=5),
    "oversampled twice, 15 px, fitting 7": partial(_photutils, oversampling=2, size=15, box=7),
    "oversampled four times, 15 px, fitting 7": partial(_photutils, oversampling=4, size=15, box=7),
    "as documented": partial(_piff, scale=1, order=2),
    "of order 0": partial(_piff, scale=1, order=0),
    "of order 0, half pixels": partial(_piff, scale=0.5, order=0),
}


def _quietly():
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)


def against_peers(name, folder):
    if "FOLDSEAL_REFERENCE_DATA" not in os.environ:
        yield "skipped: FOLDSEAL_REFERENCE_DATA is not set"
        return
    add_peer(folder / "peers", PIFF)
    path = documented_study(folder, Path(os.environ["FOLDSEAL_REFERENCE_DATA"]), name)
    seconds = cost([sys.executable, "-m", "foldseal", "run", path.name], folder).seconds
    yield f"the whole study: {seconds:.0f} s"
    study, dataset, folds = admitted(path)
    every = [Fold(dataset, folds, number, study.arms["main"]) for number in range(5)]
    yield "the held-out median with each star's offset fitted, and without"
    with ProcessPoolExecutor(2, initializer=_quietly) as pool:
        for set_up, method in SET_UPS.items():
            found = list(pool.map(method, every))
            for who in found[0]:
                scores = [np.concatenate(own) for own in zip(*(fold[who] for fold in found), strict=True)]
                medians = " and ".join(f"{np.median(own):.1f}" for own in scores)
                yield f"{who}, {set_up}: {medians} over {len(scores[0])} stars"
