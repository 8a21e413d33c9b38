"""What a noise plane means, and what the image's values count."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, StdDevUncertainty, VarianceUncertainty
from astropy.wcs import WCS
from scipy.ndimage import gaussian_filter

from foldseal.errors import InputError
from foldseal.studies.psf.scatter import measure
from tests.studies.psf.fields import admitted, study_of, write_field

POWERS = {"sigma": 1, "variance": 2, "weight": -2}


def with_plane(folder, holds, name, sky_noise=5.0, factor=1.0):
    """The field in a unit in which its sky has that noise. Returns the true standard deviations."""
    noise = write_field(folder).noise * sky_noise
    with fits.open(folder / "field.fits", mode="update") as file:
        file[1].data *= sky_noise
        file[2].data, file[2].name = (noise * factor) ** POWERS[holds], name
    return noise


def noise_of(folder, **source):
    return admitted(folder, study_of(**{"hdu": {"noise": 2}} | source))[0]["pixels"]["noise"]


@pytest.mark.parametrize("sky_noise", [0.02, 1, 5])
@pytest.mark.parametrize(
    ("holds", "name", "source"),
    [
        ("sigma", "ERR", {}),
        ("sigma", "PLANE", {}),
        ("variance", "VARIANCE", {}),
        ("weight", "WHT", {}),
        ("weight", "IVAR", {}),
        ("variance", "PLANE", {"noise_is": "variance"}),
        ("weight", "ERR", {"noise_is": "weight"}),
    ],
)
def test_each_meaning_gives_the_true_noise(tmp_path, holds, name, source, sky_noise):
    truth = with_plane(tmp_path, holds, name, sky_noise)
    np.testing.assert_allclose(noise_of(tmp_path, **source), truth, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "power"), [(StdDevUncertainty, 1), (VarianceUncertainty, 2), (InverseVariance, -2)]
)
def test_a_file_that_ccddata_wrote_says_its_own_meaning(tmp_path, kind, power):
    field = write_field(tmp_path)
    wcs = WCS(fits.getheader(tmp_path / "field.fits", 1))
    image = CCDData(field.image, unit="electron/s", wcs=wcs, uncertainty=kind(field.noise**power))
    image.write(tmp_path / "field.fits", overwrite=True)
    np.testing.assert_allclose(noise_of(tmp_path, hdu={"noise": "UNCERT"}), field.noise, rtol=1e-6)


@pytest.mark.parametrize("sky_noise", [0.02, 0.7, 1, 1.5, 5])
@pytest.mark.parametrize("holds", ["variance", "weight"])
def test_a_plane_without_a_meaning_is_never_mistaken_for_sigma(tmp_path, holds, sky_noise):
    with_plane(tmp_path, holds, "PLANE", sky_noise)
    with pytest.raises(InputError, match=rf"field.fits, HDU 2 \(PLANE\).* set source.noise_is to {holds}\."):
        noise_of(tmp_path)


@pytest.mark.parametrize(
    ("holds", "name", "source", "sky_noise"),
    [
        ("variance", "ERR", {}, 2),
        ("weight", "ERR", {}, 1),
        ("sigma", "VAR", {}, 5),
        ("sigma", "VAR", {}, 1),
        ("variance", "VAR", {"noise_is": "weight"}, 1),
        ("weight", "WHT", {"noise_is": "sigma"}, 0.02),
    ],
)
def test_a_stated_meaning_that_the_image_contradicts_is_refused(tmp_path, holds, name, source, sky_noise):
    with_plane(tmp_path, holds, name, sky_noise)
    with pytest.raises(InputError, match=rf"set source.noise_is to {holds}\."):
        noise_of(tmp_path, **source)


@pytest.mark.parametrize(("holds", "name", "factor"), [("weight", "WHT", 2), ("sigma", "ERR", 0.01)])
def test_a_relative_plane_needs_its_scale(tmp_path, holds, name, factor):
    truth = with_plane(tmp_path, holds, name, factor=factor)
    with pytest.raises(InputError, match=r"set source\.noise_scale to the factor") as refusal:
        noise_of(tmp_path)
    assert float(str(refusal.value).split("about ")[1].split(". ")[0]) == pytest.approx(1 / factor, rel=0.2)
    np.testing.assert_allclose(noise_of(tmp_path, noise_scale=1 / factor), truth, rtol=1e-6)


def test_a_weight_of_zero_makes_a_pixel_invalid(tmp_path):
    with_plane(tmp_path, "weight", "WHT")
    with fits.open(tmp_path / "field.fits", mode="update") as file:
        file[2].data[:30, :30] = 0
    valid = admitted(tmp_path, study_of(hdu={"noise": "WHT"}))[0]["pixels"]["valid"]
    assert not valid[:30, :30].any()
    assert np.sum(~valid) == 900


def test_an_honest_noise_is_borne_out_by_awkward_images():
    white = np.random.default_rng(0).normal(size=(128, 128))
    resampled, (y, x) = gaussian_filter(white, 1), np.indices(white.shape)
    for image, noise, most in (
        (white, 1, 1.1),
        (white + 5 * x + 0.05 * y**2, 1, 1.1),
        (np.where(x < 80, 0, white), 1, 1.1),
        (resampled / resampled.std(), 1, 1.5),
    ):
        scatter = measure(image, np.ones(image.shape, dtype=bool), np.zeros((0, 2)))
        assert 1 / most < scatter.over(np.broadcast_to(noise, image.shape)) < most


@pytest.mark.parametrize("stars", [200, 600])
def test_crowding_is_not_taken_for_scatter(tmp_path, stars):
    field = write_field(tmp_path, stars=stars)
    np.testing.assert_allclose(noise_of(tmp_path), field.noise, rtol=1e-6)
    with fits.open(tmp_path / "field.fits", mode="update") as file:
        file[2].data, file[2].name = (file[2].data * 5) ** -2, "PLANE"
        file[1].data *= 5
    with pytest.raises(InputError, match=r"set source\.noise_is to weight"):
        noise_of(tmp_path)


def in_unit(folder, unit, factor):
    field = write_field(folder)
    with fits.open(folder / "field.fits", mode="update") as file:
        file[1].data, file[2].data = file[1].data / factor, file[2].data / factor
        file[1].header["BUNIT"] = unit
    return field


DETECTOR = {"hdu": {}, "exposure": 200, "read_noise": 200}


@pytest.mark.parametrize(
    ("unit", "factor", "source"),
    [
        ("ELECTRONS/S", 1, {}),
        ("e-/s", 1, {}),
        ("electron s-1 pix-1", 1, {}),
        ("", 1, {}),
        ("ELECTRONS", 1 / 200, {}),
        ("counts/sec", 4, {"gain": 4}),
        ("DN/s", 4, {"gain": 4}),
        ("adu", 4 / 200, {"gain": 4}),
        ("", 4 / 200, {"gain": 4, "unit": "ADU"}),
    ],
)
def test_each_unit_gives_the_same_electrons(tmp_path, unit, factor, source):
    field = in_unit(tmp_path, unit, factor)
    limits = {"sky": 0.25 / factor, "saturation": 900 / factor}
    pixels = admitted(tmp_path, study_of(**DETECTOR, **limits, **source))[0]["pixels"]
    valid = field.image < 900
    assert np.array_equal(pixels["valid"], valid)
    assert not valid.all()
    np.testing.assert_allclose(pixels["data"][valid], field.image[valid] - 0.25, rtol=1e-6)
    np.testing.assert_allclose(pixels["noise"][valid], field.noise[valid], rtol=0.03)


def test_a_gain_applies_to_the_noise_plane_too_and_a_plane_needs_none(tmp_path):
    field = in_unit(tmp_path, "counts/s", 4)
    np.testing.assert_allclose(noise_of(tmp_path, gain=4), field.noise, rtol=1e-6)
    np.testing.assert_allclose(noise_of(tmp_path, exposure=200), field.noise / 4, rtol=1e-6)


@pytest.mark.parametrize(
    ("unit", "source", "message"),
    [
        ("counts/s", DETECTOR, "counts are not electrons. Set source.gain"),
        ("ct/s", {"hdu": {}, "exposure": 200}, "counts are not electrons"),
        ("MJy/sr", DETECTOR, 'is in "MJy/sr"'),
        ("electrons/s/arcsec2", DETECTOR, "needs electrons or counts"),
        ("electrons/s", {"gain": 2}, "applied already"),
        ("ADU", {"gain": 2}, "needs its seconds"),
        ("", {"gain": 2}, "Set source.unit"),
        ("e-/s", DETECTOR | {"exposure": 0.002}, "where the image scatters by"),
        ("e-/s", {"hdu": {}, "noise_is": "variance"}, "need a noise plane"),
    ],
)
def test_what_is_not_electrons_is_refused_where_it_matters(tmp_path, unit, source, message):
    in_unit(tmp_path, unit, 1)
    with pytest.raises(InputError, match=message):
        admitted(tmp_path, study_of(**source))


def test_the_charge_of_fixed_width_needs_electrons(tmp_path):
    in_unit(tmp_path, "ADU/s", 4)
    with pytest.raises(InputError, match="fixed-width needs electrons"):
        admitted(tmp_path, study_of() | {"options": {"model": "fixed-width"}})
