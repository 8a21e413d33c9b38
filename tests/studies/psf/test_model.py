"""The renderer, the solve and the gradients, against slow and obvious twins."""

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from foldseal.data.masks import held_view, training_view
from foldseal.studies.psf import coefficients, start
from foldseal.studies.psf.crowd import Crowd
from foldseal.studies.psf.epsf import SHAPES, Grid
from foldseal.studies.psf.learner import learner
from foldseal.studies.psf.model import Model
from foldseal.studies.psf.rendering import render
from foldseal.studies.psf.scores import answer, score
from foldseal.studies.psf.simulation import simulate
from foldseal.studies.psf.stamps import Stamps
from foldseal.training.loop import Phase, begin, fit
from foldseal.training.state import read_state, write_state
from tests.studies.psf.fields import EVALUATE, SMALL, folds_of, generated


def shaken(folder, model="detector-shift", **source):
    dataset, options = generated(folder, {"model": model}, bright=10.5, **source)
    fitted = learner(training_view(dataset, folds_of(dataset), 0), None, options).learner
    fitted.model.rendered_as = torch.float64
    torch.manual_seed(0)
    for parameter in fitted.model.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return dataset, fitted


@pytest.mark.parametrize("oversampling", [1, 2, 3, 4])
def test_a_template_is_the_bilinear_reading_of_its_nodes_and_shapes(oversampling):
    grid, generator = Grid(7, oversampling), torch.Generator().manual_seed(0)
    channels, shares, offset, mix = (
        torch.rand(shape, generator=generator, dtype=torch.float64)
        for shape in ((3, 6, grid.size, grid.size), (40, 4), (40, 2), (40, 3))
    )
    nodes, offset = torch.tensor([[0, 1, 3, 4], [1, 2, 4, 5]]).repeat(20, 1), 4.8 * offset - 2.4
    found = render(grid, channels, nodes, shares, offset, mix)
    for star in range(40):
        blended = torch.einsum("c,n,cnyx->yx", mix[star], shares[star], channels[:, nodes[star]])
        places = grid.size // 2 + oversampling * (
            np.mgrid[-3:4, -3:4] - offset[star].numpy()[::-1, None, None]
        )
        np.testing.assert_allclose(
            found[star], map_coordinates(blended, places, order=1, mode="grid-constant"), atol=1e-12
        )


def test_an_epsf_is_positive_and_centred_with_equal_light_in_each_phase():
    grid = Grid(15, 4)
    logits = -((grid.x - 0.1) ** 2 + (grid.y + 0.15) ** 2).sqrt() + 0.1 * torch.randn(
        3, 63, 63, dtype=torch.float64
    )
    epsf = grid.constrained(logits)[0].numpy()
    assert epsf.min() > 0
    np.testing.assert_allclose([epsf[:, y::4, x::4].sum(axis=(1, 2)) for y, x in np.ndindex(4, 4)], 1)
    offsets = (np.mgrid[:63, :63] - 31) / 4
    window = np.exp(-(offsets**2).sum(axis=0) / (2 * 0.75**2))
    np.testing.assert_allclose(np.einsum("nyx,ayx->na", epsf * window, offsets), 0, atol=1e-12)


def test_the_shapes_of_a_gaussian_are_their_formulas():
    grid = Grid(15, 8)
    x, y = grid.x, grid.y
    squared = x**2 + y**2
    epsf = (-squared / 2).exp() / (2 * np.pi)
    factors = [
        squared - 2,
        squared - 2,
        2 - squared,
        x**3 - 3 * x * y**2,
        3 * x**2 * y - y**3,
        y**2 - x**2,
        -2 * x * y,
    ]
    for name, found, factor in zip(SHAPES, grid.shapes(epsf[None])[:, 0], factors, strict=True):
        expected = factor * epsf
        expected -= epsf * (expected * epsf).sum() / epsf.square().sum()
        np.testing.assert_allclose(found, expected, atol=2e-3, err_msg=name)


def test_the_models_have_17_and_19_colour_coefficients():
    assert [count - len(coefficients.WCS) for count in coefficients.FITTED.values()] == [0, 17, 19, 17]


def test_the_sparse_solve_is_least_squares_on_the_whole_image(tmp_path):
    dataset, fitted = shaken(tmp_path)
    view, model, stamps, placement = (
        training_view(dataset, folds_of(dataset), 0),
        fitted.model,
        fitted.objective.stamps,
        fitted.objective.placement,
    )
    with torch.no_grad():
        templates = model.templates(
            placement, model.channels(model.grid.constrained(model.logits)[0]), model.effects(placement)
        )
    images = np.zeros((len(stamps), 96 + 30, 96 + 30))
    for image, template, (x, y) in zip(
        images, templates, stamps.positions.round().astype(int) + 8, strict=True
    ):
        image[y : y + 15, x : x + 15] = template
    pixels, root, stamps = view["pixels"], placement.precision**0.5, Stamps(view)
    design = images[:, 15:-15, 15:-15][:, pixels["valid"]].T / pixels["noise"][pixels["valid"], None]
    target = np.append(
        (pixels["data"].astype(float) / pixels["noise"])[pixels["valid"]], root * placement.mean
    )
    expected = np.linalg.lstsq(np.vstack([design, np.diag(root)]), target)[0]
    assert 0 < stamps.nuisance.sum() < len(stamps)
    np.testing.assert_allclose(Crowd(model, stamps).solve().flux, expected, rtol=1e-7)


@pytest.mark.parametrize("model", ["detector-shift", "fixed-width"])
def test_gradients_match_finite_differences_through_the_solve(tmp_path, model):
    fitted = shaken(tmp_path, model)[1]
    fitted.objective()
    logits, fitted_terms = fitted.model.logits, fitted.model.coefficients
    exact = {id(parameter): parameter.grad.clone() for parameter in (logits, fitted_terms)}
    moves = [(fitted_terms, 1e-7 * unit) for unit in torch.eye(39, dtype=torch.float64)]
    for parameter, move in [*moves, *((logits, 1e-5 * torch.randn_like(logits)) for _ in range(3))]:
        sides = []
        for step in (1, -2, 1):
            parameter.data += step * move
            sides += [fitted.objective()] if len(sides) < 2 else []
        assert (exact[id(parameter)] * move).sum().item() == pytest.approx(
            (sides[0] - sides[1]) / 2, rel=1e-4, abs=1e-8
        )


def test_all_arms_agree_exactly_at_zero(tmp_path):
    dataset, fitted = shaken(tmp_path)
    fitted.model.coefficients.data[len(coefficients.WCS) :] = 0
    found = []
    for name, width in (*((name, 0) for name in coefficients.FITTED), ("fixed-width", 1e-12)):
        model = Model(fitted.model.config | {"model": name, "width_per_charge": width})
        model.load_state_dict(fitted.model.state_dict())
        found.append(Crowd(model, Stamps(dataset)).solve().residual)
    assert [np.array_equal(output, found[0]) for output in found] == [True] * 4 + [False]
    np.testing.assert_allclose(found[-1], found[0], atol=1e-3)


def test_the_fixed_width_adds_its_variance(tmp_path):
    dataset, fitted = shaken(tmp_path, "fixed-width")
    model, stamps = fitted.model.requires_grad_(False), Stamps(dataset)
    model.coefficients.zero_()
    model.logits.copy_(-2 - (model.grid.x**2 + model.grid.y**2) / 2)
    model.config["read_seconds"] = 100
    placement, channels = model.place(stamps), model.channels(model.grid.constrained(model.logits)[0])
    spreads = [
        (model.templates(placement, some, placement.fixed) * (torch.arange(15) - 7) ** 2).sum(dim=(1, 2))
        for some in (channels, channels[:1])
    ]
    charge = np.minimum(model.expected_flux(stamps) * model.peak_share.item() * 100, 2e5)
    np.testing.assert_allclose(
        spreads[0] - spreads[1], 0.8e-3 * (charge - model.reference_charge.item()) / 1e4, rtol=0.05
    )


def test_both_starts_reach_the_truth_of_a_simulation(tmp_path):
    field = {"size": 320, "stars": 250, "tile": 40}
    found, truth = [], simulate(SMALL | field)[1]
    for how in ("photutils", "mean"):
        options = {
            "start": how,
            "caps": {"wcs": 10, "epsf": 200, "colour": 100},
            "patience": 20,
            "tolerance": 0.5,
        }
        dataset, options = generated(tmp_path, options, **field)
        training = learner(training_view(dataset, folds := folds_of(dataset), 0), None, options)
        assert fit(training.learner, *training.phases).phases[-1]["stop"] == "converged"
        rows = score(training.learner.model, held_view(dataset, folds, 0), EVALUATE, dataset)["scores"]
        assert np.median(rows["core_chi2"].data) < 1.3
        assert np.median(rows["flux"].data / truth[rows["star"]]) == pytest.approx(1, abs=0.01)
        assert next(answer(training.learner.model, dataset, {})).value == pytest.approx(0.05, abs=0.005)
        found.append(rows["flux"])
    assert np.median(np.abs(found[0] / found[1] - 1).data) < 5e-4


def test_a_poor_start_does_not_bend_the_wcs(tmp_path):
    dataset, options = generated(tmp_path, {"caps": {"wcs": 20, "epsf": 1, "colour": 1}})
    training = learner(dataset, None, options)
    fit(training.learner, training.phases[0])
    assert np.abs(Crowd(training.learner.model, Stamps(dataset)).displacement).max() < 0.7


def test_a_node_borrows_stars_and_takes_the_mean_of_the_others_only_if_its_fit_fails(tmp_path, monkeypatch):
    dataset, options = generated(tmp_path, {"start": "photutils", "nodes": 3}, size=160, stars=60)
    build, outcomes = start._build, iter([False, *[True] * 8])
    monkeypatch.setattr(start, "_build", lambda *given: build(*given) if next(outcomes) else None)
    model = learner(dataset, None, options).learner.model
    assert model.failed.tolist() == [True, *[False] * 8]
    epsf = torch.nn.functional.softplus(model.logits.detach())
    torch.testing.assert_close(epsf[model.failed][0], epsf[~model.failed].mean(dim=0))


def test_a_fit_restored_in_mid_stage_goes_on_bit_for_bit(tmp_path):
    dataset, options = generated(tmp_path)
    first, second = (learner(dataset, None, options) for _ in range(2))
    for training in (first, second):
        begin(training.learner, training.phases[-1])
    fit(first.learner, Phase(5))
    write_state(tmp_path / "state", first.learner.state())
    second.learner.restore(read_state(tmp_path / "state"))
    assert fit(first.learner, Phase(6)) == fit(second.learner, Phase(6))
