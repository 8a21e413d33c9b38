"""Files of several chips, and their masks."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from foldseal.errors import InputError
from tests.studies.psf.fields import admitted, study_of, write_field


def two_chips(folder):
    """As Hubble lays them out. The second chip is twice the first, and has one bad pixel."""
    field = write_field(folder)
    header, hdus = fits.getheader(folder / "field.fits", 1), [fits.PrimaryHDU()]
    for chip in (1, 2):
        flags = np.zeros(field.image.shape, dtype=np.int16)
        flags[0, 0] = chip - 1
        hdus += [
            fits.ImageHDU(field.image * chip, header, "SCI", ver=chip),
            fits.ImageHDU(field.noise * chip, name="ERR", ver=chip),
            fits.ImageHDU(flags, name="DQ", ver=chip),
        ]
    fits.HDUList(hdus).writeto(folder / "field.fits", overwrite=True)
    return field


@pytest.mark.parametrize(
    ("hdu", "chip"),
    [
        ({"image": "SCI,2", "noise": "ERR,2", "mask": "DQ,2"}, 2),
        ({"image": "sci, 2", "noise": "ERR", "mask": "DQ"}, 2),
        ({"image": 4, "noise": "ERR", "mask": 6}, 2),
        ({"noise": "ERR", "mask": "DQ"}, 1),
    ],
)
def test_a_chip_gets_its_own_noise_and_mask(tmp_path, hdu, chip):
    field = two_chips(tmp_path)
    dataset = admitted(tmp_path, study_of(hdu=hdu))[0]
    np.testing.assert_allclose(dataset["pixels"]["data"][1:], field.image[1:] * chip, rtol=1e-6)
    np.testing.assert_allclose(dataset["pixels"]["noise"][1:], field.noise[1:] * chip, rtol=1e-6)
    assert np.sum(~dataset["pixels"]["valid"]) == chip - 1
    assert f'The image is HDU {3 * chip - 2}, of "1 SCI,1", "4 SCI,2".' in dataset.notes


@pytest.mark.parametrize(
    ("hdu", "message"),
    [
        ({"image": "SCI"}, 'could be the image: "1 SCI,1", "4 SCI,2". Name one .* "SCI,2" with the quotes'),
        ({"image": "SCI,3"}, 'no 2-D image in HDU SCI,3. It has "1 SCI,1", "2 ERR,1"'),
        ({"image": "SCI,2", "noise": 2}, 'noise of another image .* "ERR,2"'),
        ({"image": "SCI,2", "mask": "DQ,1"}, 'mask of another image .* "DQ,2"'),
        ({"mask": 1}, "mask plane is the image itself"),
    ],
)
def test_a_doubtful_choice_of_hdu_is_refused(tmp_path, hdu, message):
    two_chips(tmp_path)
    with pytest.raises(InputError, match=message):
        admitted(tmp_path, study_of(hdu=hdu))


def test_a_later_chip_is_not_given_the_first_plane_or_table_of_another_file(tmp_path):
    field, stars = two_chips(tmp_path), Table.read(tmp_path / "field.csv")
    planes = [fits.ImageHDU(field.noise * chip, name=f"CCD{chip}") for chip in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(), *planes]).writeto(tmp_path / "rms.fits")
    tables = [fits.BinTableHDU(table, name="LDAC_OBJECTS") for table in (stars[:50], stars)]
    fits.HDUList([fits.PrimaryHDU(), *tables]).writeto(tmp_path / "stars.cat")
    path = {"image": "field.fits", "noise": "rms.fits", "catalogue": "stars.cat"}
    assert len(admitted(tmp_path, study_of(path=path, hdu={}))[0].shared["positions"]) == 50
    for hdu, role in (({"catalogue": 2}, "noise"), ({"noise": 2}, "catalogue")):
        with pytest.raises(InputError, match=f"Name one in source.hdu.{role} by its number"):
            admitted(tmp_path, study_of(path=path, hdu={"image": 4} | hdu))
    both = {"image": 4, "noise": "CCD2", "catalogue": 2}
    assert len(admitted(tmp_path, study_of(path=path, hdu=both))[0].shared["positions"]) == 60


def invalid_among(folder, values, dtype, bits):
    """Which of these values of a mask make their pixel invalid."""
    flags = np.zeros(write_field(folder).image.shape, dtype=dtype)
    flags[0, : len(values)] = values
    fits.writeto(folder / "mask.fits", flags)
    path = {"image": "field.fits", "catalogue": "field.csv", "mask": "mask.fits"}
    valid = admitted(folder, study_of(path=path, mask_bits=bits))[0]["pixels"]["valid"]
    assert valid[1:].all()
    return [value for value, good in zip(values, valid[0], strict=False) if not good]


@pytest.mark.parametrize(
    ("values", "dtype", "bits", "invalid"),
    [
        ([1, 2, 4, 6], np.uint8, None, [1, 2, 4, 6]),
        ([1, 2, 4, 6], np.uint16, [1, 4], [1, 4, 6]),
        ([1, 2, 4, 6], np.float32, {"except": [2]}, [1, 4, 6]),
        ([-32768, -32767, 1], np.int16, {"except": [32768]}, [-32767, 1]),
        ([2**31, 2**30], np.uint32, [2**31], [2**31]),
        ([2**60, 2**60 + 1], np.int64, [1], [2**60 + 1]),
        ([np.inf, 2], np.float32, [1], [np.inf]),
    ],
)
def test_only_the_chosen_bits_mask_a_pixel(tmp_path, values, dtype, bits, invalid):
    assert invalid_among(tmp_path, values, dtype, bits) == invalid


@pytest.mark.parametrize(
    ("value", "bits", "message"),
    [(1, [0, 1], "0, which is no power of two"), (1, [3], "bit number 3"), (0.5, [1], "0.5 at x = 0, y = 0")],
)
def test_what_is_no_flag_is_refused(tmp_path, value, bits, message):
    with pytest.raises(InputError, match=message):
        invalid_among(tmp_path, [value], np.float32, bits)
