"""A sky, rough positions and outliers, as real images have them; and the fitted PSF in use."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from photutils.psf import GriddedPSFModel, PSFPhotometry, SourceGrouper
from scipy.ndimage import gaussian_filter

import foldseal
from foldseal.data.masks import held_view, training_view
from foldseal.errors import InputError
from foldseal.studies.psf import background
from foldseal.studies.psf.fitted import load
from foldseal.studies.psf.learner import learner
from foldseal.studies.psf.scores import score
from foldseal.studies.psf.simulation import _pixels, simulate
from foldseal.training.checkpoints import Checkpoints
from foldseal.training.loop import fit
from foldseal.training.snapshots import Snapshot
from foldseal.verify.verifier import verify
from tests.project import Project
from tests.studies.psf.fields import EVALUATE, SMALL, admitted, folds_of, study_of, write_field
from tests.studies.psf.test_strictness import with_pixels

FIELD = {"size": 320, "stars": 260, "colour_shift": 0.05, "colour_width": 0.02}


def sky(size=320):
    y, x = np.indices((size, size)) / size
    return 300 + 20 * x + 6 * np.sin(4 * x + 3 * y)


def fitted(folder, spoil, **options):
    """With no option set but those, on the first fold."""
    write_field(folder, spoil=spoil, **FIELD)
    dataset, options = admitted(folder, study_of(tile=32) | {"options": {"model": "base"} | options})
    training = learner(training_view(dataset, folds_of(dataset), 0), None, options)
    fit(training.learner, *training.phases)
    weights = {name: tensor.numpy() for name, tensor in training.learner.model.state_dict().items()}
    return load(Snapshot(weights, training.config, {})), dataset


def held_scores(model, dataset, **evaluate):
    rows = score(model, held_view(dataset, folds_of(dataset), 0), EVALUATE | evaluate, dataset)["scores"]
    return rows["core_chi2"].compressed()


@pytest.fixture(scope="module")
def on_a_sky(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sky")

    def brighten(image, stars, wcs):
        image += sky()

    return *fitted(folder, brighten), folder


def test_a_sky_is_found_under_the_held_tiles_too_and_a_good_image_is_taken_as_it_is(on_a_sky):
    model, dataset, _ = on_a_sky
    assert np.std(background.drawn(model.background.numpy(), (320, 320)) - sky()) < 0.2
    assert np.median(held_scores(model, dataset)) < 1.2
    assert model.misfit.tolist() == pytest.approx([1, 0, 0], abs=0.03)
    assert (model.roughness, model.outliers) == (0, 0)
    assert np.array_equal(held_scores(model, dataset), held_scores(model, dataset, offsets="none"))


def test_a_rough_catalogue_is_measured_and_scoring_refits_it_only_if_asked(tmp_path):
    def roughen(image, stars, wcs):
        x, y = wcs.world_to_pixel_values(stars["ra"], stars["dec"]) + np.random.default_rng(0).normal(
            0, 0.2, (2, 260)
        )
        stars["ra"], stars["dec"] = wcs.pixel_to_world_values(x, y)

    model, dataset = fitted(tmp_path, roughen)
    assert model.roughness.item() == pytest.approx(0.2, rel=0.25)
    assert (
        np.median(held_scores(model, dataset))
        < 1.3
        < 10
        < np.median(held_scores(model, dataset, offsets="none"))
    )


def test_a_few_spoilt_bright_stars_are_counted_and_do_not_decide_the_shape(tmp_path, on_a_sky):
    def double(image, stars, wcs):
        brightest = stars[np.argsort(stars["mag"])[:15]]
        for x, y in (
            np.transpose(wcs.world_to_pixel_values(brightest["ra"], brightest["dec"])).round().astype(int)
        ):
            if min(x, y) > 8 and max(x, y) < 310:
                image[y - 5 : y + 6, x - 3 : x + 8] += 0.5 * image[y - 5 : y + 6, x - 5 : x + 6].copy()

    model, dataset = fitted(tmp_path, double)
    assert 6 <= model.outliers <= 20
    assert np.median(held_scores(model, dataset)) < 1.2
    np.testing.assert_allclose(model.at(160, 160), on_a_sky[0].at(160, 160), atol=0.005)


def test_the_psf_anywhere_is_the_simulators_with_its_colour(on_a_sky):
    model = on_a_sky[0]

    def width(at):
        """Along x, from four samples to a pixel."""
        y, x = (np.indices(at.shape) - len(at) // 2) / 4
        light = at * np.exp(-(x**2 + y**2) / 8)
        return np.sum(light * (x - np.average(x, weights=light)) ** 2) / light.sum()

    widths = []
    for x, colour in ((40, 1.0), (280, 1.0), (160, 0.4), (160, 1.6)):
        stretch = (1 + 0.02 * (colour - 1)) * np.array([1 + 0.04 * (x / 160 - 1), 1])
        truth = np.zeros((100, 100))
        for down, across in np.ndindex(4, 4):
            truth[down::4, across::4] = _pixels((2 - np.array([across, down])) / 4, stretch)
        widths.append([width(model.at(x, 160, colour)), width(truth)])
    ours, theirs = np.transpose(widths)
    np.testing.assert_allclose(ours, theirs, rtol=0.025)
    np.testing.assert_allclose(np.diff(ours)[::2], np.diff(theirs)[::2], rtol=0.35)
    inward = model.displacement([160] * 2, [160] * 2, [1.5, 0.5])
    np.testing.assert_allclose(inward[0] - inward[1], [-0.05 / 2**0.5] * 2, atol=0.003)


def test_the_corrected_wcs_puts_the_stars_where_the_model_does_and_survives_a_file(on_a_sky, tmp_path):
    model, dataset, folder = on_a_sky
    header, stars = WCS(fits.getheader(folder / "field.fits", "SCI")), Table.read(folder / "field.csv")
    stars = stars[np.all(np.abs(dataset.shared["positions"] - 159.5) < 159, axis=1)]
    before = np.transpose(header.all_world2pix(stars["ra"], stars["dec"], 0))
    model.corrected(header, colour=1.5).to_fits(relax=True).writeto(tmp_path / "wcs.fits")
    with fits.open(tmp_path / "wcs.fits") as file:
        after = np.transpose(WCS(file[0].header, file).all_world2pix(stars["ra"], stars["dec"], 0))
    assert np.abs(after - before).max() > 0.15
    np.testing.assert_allclose(after - before, model.displacement(*before.T, 1.5), atol=2e-3)


@pytest.mark.parametrize("roughness", [0, 0.15])
def test_flux_errors_cover_on_new_images_with_another_sky_and_pointing(on_a_sky, roughness):
    scores = []
    for seed in range(3):
        field, truth = simulate(SMALL | FIELD | {"seed": seed})
        x, y = (field.positions + np.random.default_rng(seed).normal([0.3, -0.2], roughness, (260, 2))).T
        found = on_a_sky[0].photometry(field.image + 50, field.noise, x, y, field.colour)
        scale = np.median(found.flux / truth)
        assert scale == pytest.approx(1, abs=0.01)
        scores += list((found.flux - scale * truth) / found.flux_error)
    assert 0.92 < np.mean(np.abs(scores) < 1.96) < 0.98


@pytest.mark.parametrize("stars", [1, 10, 260])
def test_a_few_misplaced_stars_find_their_own_way(on_a_sky, stars):
    field, truth = simulate(SMALL | FIELD | {"seed": 5, "stars": stars, "blends": 0})
    strays = np.argsort(truth)[-3:]
    x, y = field.positions.T
    x[strays] += 0.8
    found = on_a_sky[0].photometry(field.image, field.noise, x, y, field.colour)
    np.testing.assert_allclose(found.flux[strays], truth[strays], rtol=0.02)


def test_other_seeing_moves_bright_and_faint_fluxes_alike_and_shows_in_the_scores(on_a_sky):
    field, truth = simulate(SMALL | FIELD | {"seed": 5})
    found = on_a_sky[0].photometry(
        gaussian_filter(field.image, 0.4), field.noise, *field.positions.T, field.colour
    )
    faint, bright = np.split(np.argsort(truth), [60, -30])[::2]
    assert np.median((found.flux / truth)[bright]) == pytest.approx(
        np.median((found.flux / truth)[faint]), abs=0.03
    )
    assert found.core_chi2[bright].median() > 9


@pytest.mark.parametrize("unit", [1e-25, 1e20])
def test_the_unit_of_the_image_changes_no_score(tmp_path, unit):
    write_field(tmp_path, size=144, stars=100)
    dataset, options = admitted(tmp_path, study_of() | {"options": {"caps": {"epsf": 60, "colour": 5}}})
    pixels, found = dataset["pixels"], []
    for own in (
        dataset,
        with_pixels(
            dataset, data=pixels["data"] * np.float32(unit), noise=pixels["noise"] * np.float32(unit)
        ),
    ):
        training = learner(training_view(own, folds_of(own), 0), None, options)
        fit(training.learner, *training.phases)
        found.append(np.median(held_scores(training.learner.model, own)))
    assert found[1] == pytest.approx(found[0], rel=0.05)


def test_a_flat_top_is_refused_until_it_is_declared(tmp_path):
    write_field(tmp_path, spoil=lambda image, stars, wcs: np.copyto(image, image.clip(max=500)))
    with pytest.raises(InputError, match="greatest value, 500"):
        admitted(tmp_path, study_of())
    assert admitted(tmp_path, study_of(saturation=500))[0]["pixels"]["data"].max() < 500


def test_photometry_keeps_the_stars_in_order_and_names_what_it_cannot_use(on_a_sky):
    model, (field, _) = on_a_sky[0], simulate(SMALL | FIELD)
    x, y = np.vstack([[[900, 3], [np.nan, 3]], field.positions]).T
    found = model.photometry(field.image, field.noise, x, y)
    assert found.flux.isna().tolist() == [True] * 2 + [False] * 260
    assert np.abs(found.x - x).median() < 0.3
    with pytest.raises(InputError, match="one position"):
        model.at(x, y)
    with pytest.raises(InputError, match="the PSF is for"):
        model.photometry(field.image[1:], 1, x, y)
    with pytest.raises(InputError, match="No pixel is valid"):
        model.photometry(field.image, field.noise, x, y, mask=True)


def test_photutils_measures_the_same_fluxes_with_the_exported_file(on_a_sky, tmp_path):
    model, (field, _) = (
        on_a_sky[0],
        simulate(SMALL | FIELD | {"stars": 60, "colour_shift": 0, "colour_width": 0}),
    )
    ours = model.photometry(field.image, field.noise, *field.positions.T)
    model.write_fits(tmp_path / "psf.fits")
    peer = GriddedPSFModel.read(str(tmp_path / "psf.fits"), format="webbpsf")
    np.testing.assert_array_equal(peer.data, model.to_photutils().data)
    peer.x_0.fixed = peer.y_0.fixed = True
    theirs = PSFPhotometry(peer, 15, grouper=SourceGrouper(12), aperture_radius=2)(
        field.image, error=field.noise, init_params=Table.from_pandas(ours[["x", "y"]])
    )
    assert np.median(np.abs(theirs["flux_fit"] / ours.flux - 1)) < 2e-3


def test_a_fit_restored_between_refits_goes_on_bit_for_bit(tmp_path):
    write_field(tmp_path)
    dataset, options = admitted(
        tmp_path, study_of() | {"options": {"caps": {"wcs": 2, "epsf": 25, "colour": 4}}}
    )
    whole, first, second = (learner(dataset, None, options) for _ in range(3))
    expected = fit(whole.learner, *whole.phases)

    def interrupt(learner, history):
        if len(history.epochs) == 16:
            raise InterruptedError

    checkpoints = Checkpoints(tmp_path / "checkpoints", 0)
    with pytest.raises(InterruptedError):
        fit(first.learner, *first.phases, checkpoints=checkpoints, observer=interrupt)
    resumed = []
    assert (
        fit(second.learner, *second.phases, checkpoints=checkpoints, observer=lambda *_: resumed.append(1))
        == expected
    )
    assert len(resumed) < len(expected.epochs) - 10


def test_each_star_has_the_first_colour_that_it_has(tmp_path):
    def split(image, stars, wcs):
        stars["second"] = stars["colour"] + 10
        stars["colour"][::2] = np.nan
        stars["second"][::4] = np.nan

    truth = write_field(tmp_path, spoil=split).colour
    found = admitted(tmp_path, study_of(columns={"colour": ["colour", "second"]}))[0].shared["colour"]
    np.testing.assert_allclose(found, truth + np.resize([np.nan, 0, 10, 0], len(truth)))


def test_a_confirmation_has_the_pictures_and_the_bins_of_magnitude(tmp_path):
    parts = {
        name: {"path": {"image": f"{name}.fits", "catalogue": f"{name}.csv"}} for name in ("early", "late")
    }
    study = study_of() | {"parts": parts, "split": {"folds": 2, "reserve": ["late"]}}
    project = Project.create(tmp_path, study | {"arms": {"main": {}, "grey": {"model": "achromatic"}}})
    for seed, name in enumerate(parts):
        write_field(tmp_path, name, seed=seed, size=144, stars=140)
    project.foldseal("lock", "study.yaml")
    project.quickly()
    verify(project.bundle, project.digest)
    reserve = project.summary["confirmation"]
    bins = reserve["groups"]["arms"]["main"]["core_chi2_by_magnitude"]
    assert sum(own["n"] for own in bins) == reserve["arms"]["main"]["core_chi2"]["n"]
    ours, public = (
        path.read_text() for path in (project.results / "report.html", project.bundle / "data/report.html")
    )
    titles = [
        f'alt="{title}: late, on the reserve"'
        for title in ("Stacked residuals", "Single stars", "Size and ellipticity")
    ]
    assert all(title in ours and title not in public for title in titles)
    assert 'alt="By magnitude, on the reserve"' in public
    psf = foldseal.load(project.results, arm="main", part="early", fold=0)
    assert psf.at(10, 10).sum() == pytest.approx(psf.oversampling**2)
