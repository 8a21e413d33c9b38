"""The flow's arithmetic, against closed forms, quadrature and finite differences."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.special import expit, logit

from foldseal.studies.causal import Flow
from foldseal.studies.causal.descent import descent
from foldseal.studies.causal.source import draw

pytestmark = pytest.mark.filterwarnings("ignore::foldseal.studies.causal.ExtrapolationWarning")

TRANSFORMS = ["bernstein", "spline", "affine"]


def rows(count=200):
    rng = np.random.default_rng(0)
    a, k = rng.normal(50, 10, count), rng.integers(3, size=count)
    t = (rng.uniform(size=count) < expit((a - 50) / 10)).astype(int)
    frame = pd.DataFrame({"a": a, "k": k, "t": t, "y": a / 10 + k + t + rng.gamma(2, size=count)})
    return frame.assign(z=rng.integers(4, size=count)).set_axis([f"r{row}" for row in range(count)][::-1])


def shaken(y, z=None, **settings):
    """Every kind of term, with random weights."""
    dag = {"a": {}, "k": {"levels": 3}, "t": {"levels": 2, "linear": "a"}, "y": y}
    flow = Flow(dag | {"z": {"levels": 4} | (z or {"intercept": "y", "linear": "k"})}, **settings).calibrate(
        rows()
    )
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in flow.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    return flow


NODES = {
    "shifts": {
        "linear": "k",
        "complex": {"parents": "a", "hidden": [4]},
        "varying": {"treatment": "t", "modifiers": "a", "centred": True},
    },
    "joint": {"intercept": ["a", "k"], "linear": "t"},
    "additive": {"intercept": {"parents": ["a", "k"], "additive": True}},
}
every_node = pytest.mark.parametrize(
    "node",
    [
        pytest.param(node | {"transform": form}, id=f"{name}-{form}")
        for name, node in NODES.items()
        for form in TRANSFORMS
    ],
)


def domain_of(flow):
    return next(buffer.tolist() for name, buffer in flow.named_buffers() if name.endswith("domain"))


@pytest.mark.parametrize(("domain", "ends"), [("quantiles", [0.05, 0.95]), ("range", [0, 1])])
def test_at_zero_the_affine_density_is_logistic_on_the_domain(domain, ends):
    frame = rows()
    flow = Flow({"a": {"transform": "affine"}}, domain=domain).calibrate(frame, marginal_init=False)
    assert not any(parameter.any() for parameter in flow.parameters())
    (low, high), exact = domain_of(flow), frame.a.quantile(ends).to_numpy()
    slack = np.ptp(exact) / (256 if domain == "quantiles" else 16)
    assert exact[0] - slack < low < exact[0] < exact[1] < high < exact[1] + slack
    np.testing.assert_allclose(
        flow.log_prob(frame), stats.logistic(low, high - low).logpdf(frame.a), rtol=1e-12
    )


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_the_marginal_start_matches_the_quantiles_and_the_shares(transform):
    frame = rows()
    flow = Flow({"a": {"transform": transform}, "z": {"levels": 4, "linear": "a"}}).calibrate(frame)
    ends = pd.DataFrame({"a": domain_of(flow)})
    np.testing.assert_allclose(flow.abduct(ends, "a"), logit([0.05, 0.95]), rtol=1e-5)
    np.testing.assert_allclose(flow.pmf(frame, "z").iloc[0], np.bincount(frame.z) / len(frame), rtol=1e-5)


@every_node
def test_a_density_integrates_to_the_distribution_function(node):
    flow, frame, grid = shaken(node), rows().head(3), np.linspace(-150, 150, 30_001)
    density = flow.density(frame, "y", grid=grid)
    np.testing.assert_allclose(np.trapezoid(density, grid), 1, atol=2e-3)
    below = np.trapezoid(density.loc[:, grid <= 8.000001], grid[grid <= 8.000001])
    np.testing.assert_allclose(below, expit(flow.abduct(frame.assign(y=8.0), "y")), atol=2e-3)
    np.testing.assert_allclose(flow.pmf(frame, "z").sum(axis=1), 1, rtol=1e-12)


@every_node
def test_abducting_and_sampling_returns_the_rows_even_far_out(node):
    flow, frame = shaken(node), rows()
    frame.iloc[:2, frame.columns.get_loc("y")] = [-40, 70]
    pd.testing.assert_frame_equal(
        flow.sample(latents=flow.abduct(frame, seed=0))[frame.columns], frame, rtol=1e-9
    )


@every_node
def test_the_training_loss_is_the_likelihood_that_queries_give(node):
    flow, frame = shaken(node), rows()
    values = {name: frame[name].to_numpy(float) for name in frame}
    crossed = {"t": flow.pmf(frame, "t")[1].to_numpy()}
    loss = descent(flow, values, crossed, None, 1).loss(torch.arange(len(frame)))
    penalty = sum(
        parameter.square().sum() for term in flow.nodes["y"].varying for parameter in term.net.parameters()
    )
    assert (loss - penalty / len(frame)).item() == pytest.approx(flow.nll(frame), rel=1e-5)


def test_an_ordinal_node_follows_its_formula_and_stays_exact_where_sigmoids_saturate():
    flow, frame = shaken({}, {"linear": "a"}), rows()
    weight = flow.coefficients("z").estimate["a"]
    cuts = flow.cutpoints(frame.head(1).assign(a=0), "z").to_numpy()
    np.testing.assert_allclose(
        flow.pmf(frame, "z").cumsum(axis=1).iloc[:, :3], expit(cuts - weight * frame[["a"]].to_numpy())
    )
    far = frame.head(4).assign(a=-200 / weight, z=[0, 1, 2, 3])
    expected = np.log(-np.diff(np.exp(-cuts[0]), append=0)) - 200
    np.testing.assert_allclose(flow.log_prob(far, "z")[1:], expected, rtol=1e-6)
    assert flow.sample(node="z", latents=flow.abduct(far, seed=0)).tolist() == [0, 1, 2, 3]


def test_abducted_ordinal_latents_are_logistic():
    flow = shaken(NODES["joint"])
    latents = flow.abduct(flow.sample(4000, seed=0), seed=1)
    assert min(stats.kstest(latents[name], "logistic").pvalue for name in latents) > 0.01


def test_scores_are_the_gradients_of_each_rows_likelihood():
    flow, frame, step = shaken(NODES["shifts"]), rows(), 2**-10
    scores, term = flow.scores(frame, "y"), flow.nodes["y"].varying[0]
    assert list(scores) == list(flow.design_matrix(frame, "y")) == ["k[1]", "k[2]", "t[1]"]
    sides = []
    for move in (step, -2 * step):
        term.beta0.data += move
        sides.append(flow.log_prob(frame, "y"))
    np.testing.assert_allclose(scores["t[1]"], (sides[0] - sides[1]) / (2 * step), atol=1e-4)


def test_an_intervention_cuts_the_parents_and_a_counterfactual_keeps_the_rest():
    flow, frame = shaken({"linear": ["a", "t"], "transform": "affine"}), rows()
    other = flow.counterfactual(frame, do={"t": 1 - frame.t}, seed=0)
    pd.testing.assert_frame_equal(other[["a", "k"]], frame[["a", "k"]], check_exact=True)
    slope = np.diff(flow.abduct(frame.iloc[[0, 0]].assign(y=[0, 1]), "y"))
    np.testing.assert_allclose(
        other.y - frame.y, -flow.coefficients("y").estimate["t[1]"] * (1 - 2 * frame.t) / slope
    )
    pd.testing.assert_frame_equal(flow.pmf(frame, "t", do={"a": 50}), flow.pmf(frame.assign(a=50), "t"))


def test_additive_contributions_are_centred_and_each_follows_its_own_parent():
    flow, frame = shaken(NODES["additive"]), rows()
    parts = flow.intercept_contributions(frame, "y")
    assert parts.index.equals(frame.index)
    np.testing.assert_allclose(parts.mean(), 0, atol=1e-12)
    assert len(parts["k"].round(9).drop_duplicates()) == 3 < len(parts["a"].round(9).drop_duplicates())


@pytest.mark.parametrize(
    ("init", "sd"), [("normal", 0.05), ("glorot", (2 / 192) ** 0.5), ("torch", (3 * 64) ** -0.5)]
)
def test_each_init_has_its_spread_and_a_varying_effect_starts_constant(init, sd):
    y = {"complex": "a", "varying": {"treatment": "t", "modifiers": "a"}}
    flow = Flow({"a": {}, "t": {"levels": 2}, "y": y}, init=init).calibrate(rows())
    assert flow.nodes["y"].shifts[0].net.hidden[1].weight.std().item() == pytest.approx(sd, rel=0.05)
    assert not flow.varying_coef(rows(), "y").any()


@pytest.mark.parametrize(
    ("folder", "generator", "function"),
    [("vaca", "vaca", None), ("carefl", "carefl", None)]
    + [(f"triangle/{function}", "triangle", function) for function in ("linear", "atan", "sin")]
    + [(f"triangle-mixed/{function}", "triangle-mixed", function) for function in ("linear", "exp")],
)
def test_the_generators_agree_with_published_samples(reference, folder, generator, function):
    theirs, ours = (
        pd.read_csv(reference / "causal" / folder / "obs.csv"),
        pd.DataFrame(draw(generator, 5000, 0, function)),
    )
    for weights in np.random.default_rng(0).normal(size=(6, theirs.shape[1])):
        assert (
            stats.ks_2samp(
                theirs / theirs.std() @ weights, ours[theirs.columns] / theirs.std() @ weights
            ).pvalue
            > 1e-3
        )
