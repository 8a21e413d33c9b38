"""Catalogues in astronomy's own formats and frames."""

import gzip
import re

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits, votable
from astropy.table import Table
from astropy.wcs import WCS
from ruamel.yaml import YAML

from foldseal.errors import InputError
from foldseal.studies.psf.learner import learner
from foldseal.training.loop import fit
from tests.benchmarks.stars import documented_study
from tests.project import Project
from tests.studies.psf.fields import OPTIONS, admitted, study_of, write_field


@pytest.fixture
def truth(tmp_path):
    return write_field(tmp_path)


@pytest.fixture
def stars(tmp_path, truth):
    return Table.read(tmp_path / "field.csv")


def sky(stars):
    return SkyCoord(stars["ra"], stars["dec"], unit="deg")


def save(stars, path, **how):
    if path.suffix in (".xml", ".vot"):
        how["format"] = "votable"
    stars.write(path, overwrite=True, **how)


def shared(folder, name, **source):
    return admitted(folder, study_of(path={"image": "field.fits", "catalogue": name}, **source))[0].shared


def assert_placed(truth, found, atol=1e-6):
    np.testing.assert_allclose(found["positions"], truth.positions, atol=atol)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("stars.xml", {}),
        ("stars.vot", {"tabledata_format": "binary2"}),
        ("stars.ecsv", {}),
        ("stars.ecsv", {"delimiter": ","}),
        ("stars.fits", {}),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_each_format_keeps_its_units_and_its_missing_values(tmp_path, truth, stars, name, how, zipped):
    stars["ra"], stars["dec"] = (stars["ra"] * units.deg).to("rad"), (stars["dec"] * units.deg).to("arcsec")
    stars["mag"] = stars["mag"].astype(np.float32)
    stars["name"], stars["apertures"], stars["variable"] = "a star", np.ones((len(stars), 3)), False
    stars = Table(stars, masked=True)
    stars["mag"][3], stars["colour"].mask[5] = 99.99, True
    save(stars, tmp_path / name, **how)
    if zipped:
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    found = shared(tmp_path, name + ".gz" * zipped, missing=[99.99])
    assert_placed(truth, found)
    truth.magnitude[3] = truth.colour[5] = np.nan
    np.testing.assert_allclose(found["magnitude"], truth.magnitude, rtol=1e-6)
    np.testing.assert_allclose(found["colour"], truth.colour)


@pytest.mark.parametrize(
    ("name", "titles", "source"),
    [
        ("stars.csv", ("l", "b"), {}),
        ("stars.csv", ("l", "b"), {"columns": {"ra": "l", "dec": "b"}}),
        ("stars.xml", ("GLON", "GLAT"), {}),
        ("stars.fits", ("gal_l", "gal_b"), {"columns": {"ra": "gal_l", "dec": "gal_b"}}),
        ("stars.csv", ("x", "y"), {"columns": {"ra": "x", "dec": "y"}, "frame": "galactic"}),
        ("stars.xml", ("x", "y"), {"columns": {"ra": "x", "dec": "y"}}),
    ],
)
def test_galactic_positions_fall_on_an_equatorial_image(tmp_path, truth, stars, name, titles, source):
    galactic = sky(stars).galactic
    stars["ra"], stars["dec"] = galactic.l.degree, galactic.b.degree
    stars["ra"].meta["ucd"], stars["dec"].meta["ucd"] = "pos.galactic.lon", "pos.galactic.lat"
    stars.rename_columns(["ra", "dec"], titles)
    save(stars, tmp_path / name)
    assert_placed(truth, shared(tmp_path, name, **source))


@pytest.mark.parametrize("name", ["stars.ecsv", "stars.fits"])
@pytest.mark.parametrize("frame", ["icrs", "galactic", FK4(), FK5(equinox="J2010")])
def test_a_saved_skycoord_keeps_its_frame(tmp_path, truth, stars, name, frame):
    stars["centroid"] = sky(stars).transform_to(frame)
    save(stars["centroid", "mag", "colour"], tmp_path / name)
    assert_placed(truth, shared(tmp_path, name), atol=1e-4)


def with_coosys(stars, path, coosys, ref=True):
    save(stars, path)
    text = path.read_text().replace("<TABLE", f'<COOSYS ID="own" {coosys}/><TABLE', 1)
    path.write_text(re.sub('(name="(ra|dec)")', r'\1 ref="own"', text) if ref else text)


@pytest.mark.parametrize("how", ["ref", "coosys", "header", "equinox", "name"])
def test_an_older_equinox_is_precessed(tmp_path, truth, stars, how):
    old, source = sky(stars).transform_to(FK4()), {}
    stars["ra"], stars["dec"] = old.ra.degree, old.dec.degree
    if how in ("ref", "coosys"):
        with_coosys(stars, path := tmp_path / "stars.xml", 'system="eq_FK4" equinox="1950."', how == "ref")
    elif how == "name":
        stars.rename_columns(["ra", "dec"], ["RAB1950", "DEB1950"])
        save(stars, path := tmp_path / "stars.csv")
        source = {"columns": {"ra": "RAB1950", "dec": "DEB1950"}}
    else:
        stars.meta |= {"RADESYS": "FK4"} if how == "header" else {"EQUINOX": 1950.0}
        save(stars, path := tmp_path / "stars.fits")
    assert_placed(truth, shared(tmp_path, path.name, **source), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "separator"), [("stars.xml", " "), ("stars.csv", ":"), ("stars.ecsv", "hms")]
)
def test_sexagesimal_positions_are_hours_and_degrees(tmp_path, truth, stars, name, separator):
    places = sky(stars)
    stars["ra"] = places.ra.to_string("hourangle", sep=separator, precision=5, pad=True)
    stars["dec"] = places.dec.to_string("deg", sep=separator.replace("h", "d"), precision=4, alwayssign=True)
    save(stars, tmp_path / name)
    assert_placed(truth, shared(tmp_path, name), atol=1e-4)
    stars["ra"][7] = "0.25"
    save(stars, tmp_path / name)
    with pytest.raises(InputError, match=r'column "ra" holds "0\.25", which is no sexagesimal'):
        shared(tmp_path, name)


def test_a_right_ascension_in_hours_is_converted(tmp_path, truth, stars):
    stars["ra"] = stars["ra"] / 15 * units.hour
    save(stars, tmp_path / "stars.fits")
    assert_placed(truth, shared(tmp_path, "stars.fits"))


@pytest.mark.parametrize("name", ["stars.xml", "stars.ecsv"])
def test_a_number_that_cannot_be_read_is_not_taken_for_a_missing_one(tmp_path, truth, stars, name):
    stars["mag"][:20], stars["mag"][30] = 77.25, 66.25
    save(stars, path := tmp_path / name)
    path.write_text(path.read_text().replace("77.25", "null").replace("66.25", "12,5"))
    with pytest.raises(InputError, match=f"{name}.*12,5"):
        shared(tmp_path, name)
    assert np.isnan(shared(tmp_path, name, missing=["12,5"])["magnitude"]).sum() == 21


def test_a_votable_is_read_by_its_names_and_one_of_two_tables_must_be_chosen(tmp_path, truth, stars):
    stars.rename_column("colour", "BP-RP")
    document = votable.from_table(stars[:50], "first")
    document.resources[0].tables.append(votable.from_table(stars, "second").get_first_table())
    document.to_xml(str(tmp_path / "stars.xml"))
    with pytest.raises(InputError, match='2 tables that could be the catalogue: "0 first", "1 second"'):
        shared(tmp_path, "stars.xml")
    found = shared(tmp_path, "stars.xml", hdu={"catalogue": "second"}, columns={"colour": "BP-RP"})
    np.testing.assert_allclose(found["colour"], truth.colour)


def in_unit(column, unit):
    def write(stars, path):
        stars[column].unit = unit
        save(stars, path)

    return write


def cut_short(stars, path):
    save(stars, path)
    path.write_text(path.read_text()[:-400])


@pytest.mark.parametrize(
    ("write", "source", "message"),
    [
        (in_unit("ra", "pix"), {}, 'column "ra" is in "pix", which is no angle'),
        (in_unit("ra", "deg/yr"), {}, "which is no angle"),
        (in_unit("mag", "mJy"), {}, 'is in "mJy", so it is no magnitude'),
        (in_unit("mag", "mag"), {"columns": {"flux": "mag"}}, "so it is no flux"),
        (lambda stars, path: with_coosys(stars, path, 'system="ecl_FK5"'), {}, 'in the frame "ecl_FK5"'),
        (lambda stars, path: save(stars[:0], path), {}, "stars.xml has no rows"),
        (lambda stars, path: path.write_text("<html></html>"), {}, "cannot be read as a VOTable"),
        (cut_short, {}, "cannot be read as a VOTable"),
        (save, {"frame": "galactic"}, "read as galactic degrees, and the nearest star is at"),
        (save, {"columns": {"dec": "ra"}}, "for both ra and dec"),
    ],
)
def test_an_unusable_votable_is_refused_with_its_cause(tmp_path, stars, write, source, message):
    write(stars, tmp_path / "stars.xml")
    with pytest.raises(InputError, match=message):
        shared(tmp_path, "stars.xml", **source)


def test_the_spitzer_files_are_admitted_as_published(reference, tmp_path):
    dataset = admitted(tmp_path, YAML().load(documented_study(tmp_path, reference, "spitzer")))[0]
    stars = Table.read(tmp_path / "spitzer_example_catalog.xml")
    wcs = WCS(fits.getheader(tmp_path / "spitzer_example_image.fits"))
    positions = np.column_stack(wcs.world_to_pixel_values(stars["l"], stars["b"]))
    np.testing.assert_allclose(dataset.shared["positions"], positions, atol=1e-6)
    x, y = positions.round().astype(int).T
    assert np.median(dataset["pixels"]["data"][y, x]) > 100, "the stars must fall on their light"
    assert (len(positions), np.isnan(dataset.shared["colour"]).sum()) == (224, 24)


def test_a_votable_with_a_variance_plane_is_read_behind_the_fence(tmp_path, stars):
    with fits.open(tmp_path / "field.fits", mode="update") as file:
        file[2].data, file[2].name = file[2].data ** 2, "VAR"
    old = sky(stars).transform_to(FK4())
    stars["ra"], stars["dec"] = old.ra.to_string("hourangle", sep=":"), old.dec.degree * units.deg
    with_coosys(stars, tmp_path / "stars.xml", 'system="eq_FK4" equinox="B1950"')
    path = {"image": "field.fits", "catalogue": "stars.xml"}
    study = study_of(path=path, hdu={"noise": "VAR"}) | {
        "split": {"folds": 2},
        "options": OPTIONS | {"nodes": 1},
        "compare": {"draws": 200},
    }
    dataset, options = admitted(tmp_path, study)
    training = learner(dataset, None, options)
    fit(training.learner, *training.phases)  # a fork of this process could not save what numba compiles
    project = Project.create(tmp_path, study).quickly()
    assert "read as variance, by its EXTNAME" in (project.results / "dataset/admission.json").read_text()
