"""No held pixel reaches a fit. These go around the store, which would only restore the first result."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

from foldseal.data.masks import training_view
from foldseal.studies.psf.learner import learner
from foldseal.testing import assert_read_does_not_leak
from foldseal.training.loop import fit
from tests.studies.psf.fields import admitted, folds_of, generated, study_of, write_field


def spoilt(values, held):
    noise = np.random.default_rng(0).normal(0, 1e6, values.shape)
    return np.where(held, np.where(noise > 0, np.nan, noise), values).astype(values.dtype)


def weights(view, options):
    training = learner(view, None, options)
    fit(training.learner, *training.phases)
    return np.concatenate([tensor.numpy().ravel() for tensor in training.learner.model.state_dict().values()])


def with_pixels(dataset, **arrays):
    pixels = replace(dataset["pixels"], arrays=dataset["pixels"].arrays | arrays)
    return replace(dataset, blocks=dataset.blocks | {"pixels": pixels})


def held_pixels(dataset):
    return np.array([folds_of(dataset)[unit] == 0 for unit in dataset.units])[dataset["pixels"].unit]


@pytest.mark.parametrize("start", ["photutils", "mean"])
def test_poisoned_held_pixels_give_the_same_weights(tmp_path, start):
    dataset, options = generated(
        tmp_path, {"start": start, "model": "fixed-width", "nodes": 1}, size=144, tile=48
    )
    held, pixels = held_pixels(dataset), dataset["pixels"]
    poisoned = with_pixels(dataset, data=spoilt(pixels["data"], held), noise=spoilt(pixels["noise"], held))
    clean, again = (
        weights(training_view(version, folds_of(dataset), 0), options) for version in (dataset, poisoned)
    )
    assert np.array_equal(clean, again)
    assert not clean[-1], "the start must be the one that was asked for"


def test_merely_demoting_the_held_stars_does_leak(tmp_path):
    dataset, options = generated(tmp_path)
    held = held_pixels(dataset)
    x, y = dataset.shared["positions"].round().astype(int).clip(0, 95).T
    demoted = replace(dataset, shared=dataset.shared | {"demoted": held[y, x]})
    changed = with_pixels(demoted, data=demoted["pixels"]["data"] + 5 * held.astype("f4"))
    assert np.abs(weights(demoted, options) - weights(changed, options)).max() > 1e-3


@pytest.mark.parametrize("noise", [{}, {"hdu": {}}, {"hdu": {}, "exposure": 200, "read_noise": 200}])
def test_reading_does_not_leak(tmp_path, noise):
    write_field(tmp_path, stars=30)
    dataset = admitted(tmp_path, study_of(**noise))[0]
    assert len(dataset.units) < 16, "some tile should have no star"

    def poison(source, units, scratch):
        held = np.isin(dataset.units, list(units))[dataset["pixels"].unit]
        with fits.open(source.files["image"]) as file:
            for plane in file[1:]:
                plane.data = spoilt(plane.data, held)
            file.writeto(scratch / "poisoned.fits", overwrite=True)
        return replace(source, files=source.files | {"image": scratch / "poisoned.fits"})

    assert_read_does_not_leak(tmp_path / "study.yaml", poison)
