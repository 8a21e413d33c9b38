"""Images and catalogues as people have them."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table, vstack
from astropy.wcs import WCS
from ruamel.yaml import YAML

from foldseal.data.masks import held_view
from foldseal.errors import InputError
from foldseal.studies.psf.learner import learner
from foldseal.studies.psf.scores import score
from tests.benchmarks.stars import documented_study
from tests.studies.psf.fields import EVALUATE, admitted, folds_of, study_of, write_field


def test_folds_and_cohorts_follow_their_definitions(tmp_path):
    field = write_field(tmp_path)
    dataset = admitted(tmp_path, study_of(offset=2))[0]
    np.testing.assert_allclose(dataset.shared["positions"], field.positions, atol=1e-8)
    y, x = np.mgrid[:96, :96]
    fold = (x // 24 + 2 * (y // 24) + 2) % 5
    assert np.array_equal(
        np.array([folds_of(dataset)[unit] for unit in dataset.units])[dataset["pixels"].unit], fold
    )
    for star, group, own in zip(
        dataset["stars"]["star"], dataset["stars"]["group"], dataset.labels["lattice"], strict=True
    ):
        core = np.hypot(x - field.positions[star, 0], y - field.positions[star, 1]) <= 3
        assert group == (
            "boundary" if (fold[core] != own).any() else "core" if core.sum() >= 15 else "nuisance"
        )


@pytest.mark.parametrize("suffix", ["fits", "parquet"])
def test_each_format_of_catalogue_gives_the_same_stars(tmp_path, suffix):
    write_field(tmp_path)
    clean, stars = admitted(tmp_path, study_of())[0], Table.read(tmp_path / "field.csv")
    stars.rename_columns(["ra", "dec", "mag"], ["RA", "Dec", "Gmag"])
    if suffix == "fits":
        stars["Dec"], stars["name"] = np.radians(stars["Dec"]), "star"
        stars["Dec"].unit = "rad"
        stars.write(tmp_path / "stars.fits")
    else:
        stars.to_pandas().to_parquet(tmp_path / "stars.parquet")
    path = {"image": "field.fits", "catalogue": f"stars.{suffix}"}
    other = admitted(tmp_path, study_of(path=path, columns={"magnitude": "gmag"}))[0]
    for name in ("positions", "magnitude", "colour"):
        np.testing.assert_allclose(other.shared[name], clean.shared[name], atol=1e-9)


def test_swapped_axes_on_an_oblong_image_lose_no_star(tmp_path):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.cdelt = ["DEC--TAN", "RA---TAN"], [60, 10], [1e-3, 1e-3]
    positions = np.random.default_rng(0).uniform(0, [479, 95], (50, 2))
    dec, ra = wcs.pixel_to_world_values(*positions.T)
    fits.writeto(tmp_path / "field.fits", np.random.default_rng(0).normal(size=(96, 480)), wcs.to_header())
    Table({"ra": ra, "dec": dec, "colour": ra}).write(tmp_path / "field.csv")
    np.testing.assert_allclose(
        admitted(tmp_path, study_of(hdu={}))[0].shared["positions"], positions, atol=1e-6
    )


def test_awkward_pixels_and_stars_are_counted_and_every_star_keeps_its_row(tmp_path):
    def spoil(image, stars, wcs):
        image[24:48, 24:48], image[2, 3] = np.nan, np.inf
        image[72:, :24] *= -1
        stars["colour"][:4] = np.nan
        ra, dec = wcs.pixel_to_world_values([-3, 500, 36], [40, 40, 36])
        more = Table({"ra": [*ra, 180], "dec": [*dec, -60], "mag": [12.0] * 4, "colour": [1.0] * 4})
        return vstack([stars, stars[10:11], more])

    write_field(tmp_path, spoil=spoil)
    dataset, options = admitted(tmp_path, study_of())
    for found in (
        "577 pixels that are not finite",
        "2 stars off the image",
        "just beyond the edge",
        "1 stars that coincide",
        "without a colour",
    ):
        assert found in dataset.notes[1]
    model, folds = learner(dataset, None, options).learner.model, folds_of(dataset)
    tables = [score(model, held_view(dataset, folds, fold), EVALUATE, dataset)["scores"] for fold in range(5)]
    rows = pd.concat(map(pd.DataFrame, tables))
    assert sorted(rows.star) == dataset["stars"]["star"].tolist()
    assert rows.query("group == 'core'").core_chi2.notna().all()
    assert rows.query("group == 'nuisance'").core_chi2.isna().all()
    assert rows.flux.isna().any()
    assert rows.nonpositive.sum() == (rows.flux <= 0).sum() > 0


def without_wcs(folder):
    fits.writeto(folder / "field.fits", fits.getdata(folder / "field.fits"), overwrite=True)


def edited(change):
    return lambda folder: change(pd.read_csv(folder / "field.csv")).to_csv(folder / "field.csv", index=False)


@pytest.mark.parametrize(
    ("spoil", "source", "message"),
    [
        (without_wcs, {}, "has no celestial WCS"),
        (lambda folder: (folder / "field.fits").write_text("no image"), {}, "cannot be read as FITS"),
        (edited(lambda stars: stars.drop(columns="dec")), {}, 'no column "dec"'),
        (edited(lambda stars: stars.drop(columns="colour")), {}, '"base" needs colours'),
        (
            edited(lambda stars: stars.assign(dec=-stars.dec)),
            {},
            "No star of the catalogue falls on the image",
        ),
        (edited(lambda stars: stars.assign(mag=99.0)), {}, 'row 2: column "mag" is no magnitude'),
        (None, {"hdu": {"mask": "DQ"}}, 'no 2-D image in HDU DQ. It has "1 SCI", "2 ERR"'),
        (None, {"hdu": {"noise": "SCI"}}, "noise plane is the image itself"),
        (None, {"tile": 64}, "fold 4 has no star"),
    ],
)
def test_an_unusable_source_is_refused_with_its_cause(tmp_path, spoil, source, message):
    write_field(tmp_path)
    if spoil:
        spoil(tmp_path)
    with pytest.raises(InputError, match=message):
        admitted(tmp_path, study_of(**source))


def test_the_kepler_images_distorted_wcs_puts_the_stars_on_their_detections(reference, tmp_path):
    dataset = admitted(tmp_path, YAML().load(documented_study(tmp_path, reference, "kepler")))[0]
    np.testing.assert_allclose(
        dataset.shared["positions"], pd.read_csv(tmp_path / "kepler_detections.csv")[["x", "y"]], atol=2e-3
    )
    assert not dataset["pixels"]["valid"][:20].any()
    assert not dataset["pixels"]["valid"][:, :12].any()


def test_the_kepler_images_noise_is_borne_out_as_a_plane_too(reference, tmp_path):
    study = YAML().load(documented_study(tmp_path, reference, "kepler"))
    pixels = admitted(tmp_path, study)[0]["pixels"]
    fits.writeto(tmp_path / "noise.fits", pixels["noise"])
    study["source"]["path"]["noise"] = "noise.fits"
    assert np.array_equal(admitted(tmp_path, study)[0]["pixels"]["noise"], pixels["noise"])
