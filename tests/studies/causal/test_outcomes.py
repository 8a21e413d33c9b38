"""Nodes as they come: with bounds, point masses, named levels, no order, and gaps."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from scipy import optimize, stats
from scipy.special import expit, softmax

from foldseal.errors import InputError
from foldseal.studies.causal import Flow
from foldseal.studies.causal.descent import descent
from foldseal.training.hooks import Cosine

pytestmark = pytest.mark.filterwarnings("ignore::foldseal.studies.causal.ExtrapolationWarning")

HEAPED = {"bounds": [0, 6], "masses": [2, 3]}
COLOURS = ["red", "green", "blue"]


def heaped(rows=1500, seed=0):
    """y is held within 0 and 6, and stays at 2 and at 3 for half a unit each."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    free = 3 + x + 1.5 * rng.logistic(size=rows)
    return pd.DataFrame({"x": x, "y": np.interp(free, [0, 2, 2.5, 3.5, 4, 7], [0, 2, 2, 3, 3, 6])})


def coloured(rows=900):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    level = (softmax(np.outer(x, [0, 1, -0.5]), axis=1).cumsum(axis=1) < rng.uniform(size=(rows, 1))).sum(
        axis=1
    )
    return pd.DataFrame(
        {"x": x, "colour": np.array(COLOURS)[level], "y": (level == 1) + rng.logistic(size=rows)}
    )


def shaken(dag, frame):
    flow = Flow(dag).calibrate(frame)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in flow.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    return flow


@pytest.mark.parametrize("transform", ["bernstein", "spline", "affine"])
@pytest.mark.parametrize("term", ["linear", "intercept"])
def test_masses_and_density_add_up_to_one_and_are_what_is_drawn(transform, term):
    frame = heaped(300)
    flow = shaken({"x": {}, "y": HEAPED | {term: "x", "transform": transform}}, frame)
    row, atoms, grid = frame.head(1), [0, 2, 3, 6], (np.arange(6000) + 0.5) / 1000
    chances = flow.density(row, "y", grid=atoms).iloc[0]
    assert chances.sum() + 6 * flow.density(row, "y", grid=grid).iloc[0].mean() == pytest.approx(1, abs=1e-5)
    assert not flow.density(row, "y", grid=[-1, 7]).to_numpy().any()
    latents = pd.DataFrame({"x": 0.0, "y": stats.logistic.ppf((np.arange(4000) + 0.5) / 4000)})
    drawn = flow.sample(node="y", latents=latents, do={"x": row.x[0]})
    np.testing.assert_allclose([(drawn == atom).mean() for atom in atoms], chances, atol=5e-4)
    assert drawn.is_monotonic_increasing
    pd.testing.assert_frame_equal(flow.sample(latents=flow.abduct(frame, seed=0)), frame, rtol=1e-9)


def test_an_affine_node_with_a_bound_is_the_censored_logistic_regression():
    frame = heaped(500).assign(y=lambda rows: (rows.x + np.random.default_rng(1).logistic(size=500)).clip(0))

    def nll(point):
        peer = stats.logistic(point[0] + point[1] * frame.x, np.exp(point[2]))
        return -np.where(frame.y > 0, peer.logpdf(frame.y), peer.logcdf(0)).mean()

    best = optimize.minimize(nll, np.zeros(3), tol=1e-9)
    flow = Flow({"x": {}, "y": {"linear": "x", "transform": "affine", "bounds": [0, None]}}).fit_classical(
        frame
    )
    assert flow.nll(frame, "y") == pytest.approx(best.fun, abs=1e-8)
    assert flow.coefficients("y").estimate["x"] == pytest.approx(-best.x[1] / np.exp(best.x[2]), abs=1e-4)


def test_both_fits_find_the_masses_and_the_weight():
    frame, dag = heaped(4000), {"x": {}, "y": HEAPED | {"linear": "x"}}
    exact, flow = Flow(dag).fit_classical(frame), Flow(dag).fit(frame, epochs=30, callback=Cosine(0.1, 30))
    assert 0 < flow.nll(frame, "y") - exact.nll(frame, "y") < 0.01
    weight = exact.ask(frame, {"coefficient": "y", "parent": "x"}).iloc[0]
    assert weight.low < -1 / 1.5 < weight.high
    for value, truth in ((0, expit(-2)), (2, expit(-1 / 3) - expit(-2 / 3)), (6, expit(-8 / 3))):
        found = exact.ask(frame, {"probability": "y", "equals": value, "do": {"x": 0}}, level=0.99).iloc[0]
        assert 0 < found.low < truth < found.high < truth + 0.04


def test_a_bound_that_no_row_reaches_gets_next_to_no_mass():
    frame = pd.DataFrame({"y": np.random.default_rng(0).gamma(2, size=2000)})
    drawn = Flow({"y": {"bounds": [0, None]}}).fit_classical(frame).sample(20_000, "y", seed=0)
    assert drawn.min() >= 0
    assert (drawn == 0).mean() < 0.005


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({}, r'"y" is 0 or 2 or 3 or 6 in \d\d% .*\'bounds\': \[0, 6\], \'masses\': \[2, 3\]$'),
        ({"bounds": [0, None], "masses": 2}, r'"y" is 3 or 6 .*\'bounds\': \[0, 6\], \'masses\': \[2, 3\]$'),
        (HEAPED | {"bounds": [0, 5.5]}, "but its bounds are 0.0 and 5.5"),
    ],
)
def test_what_is_not_declared_is_refused_with_the_declaration(declared, message):
    flow = Flow({"y": declared})
    with pytest.raises(InputError, match=message):
        flow.fit_classical(heaped())
    assert not flow.calibrated


def test_a_common_least_value_is_a_mass_however_common_the_next_one_is():
    counts = pd.DataFrame({"y": np.random.default_rng(0).poisson(1.5, 500)})
    with pytest.raises(InputError, match=r"'bounds': \[0, None\]"):
        Flow({"y": {}}).calibrate(counts)
    assert Flow({"y": {"bounds": [0, None]}}).fit_classical(counts).sample(1000, "y", seed=0).min() == 0


@pytest.mark.parametrize("rows", [30, 300, 30_000])
def test_rounding_makes_no_point_mass(rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame({"age": rng.normal(40, 4, rows).round(), "count": rng.poisson(6, rows)})
    assert Flow(dict.fromkeys(frame)).calibrate(frame).calibrated


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"levels": 2, "bounds": [0, 1]}, "takes no bounds"),
        ({"bounds": [1, 0]}, "must be below"),
        ({"bounds": [0, 1], "masses": 2}, "within its bounds"),
        ({"levels": ["a", "A "]}, "a name of its own"),
        ({"ordered": False}, "no levels"),
        ({"levels": COLOURS, "varying": {"treatment": "x", "modifiers": "z"}}, "is nominal"),
    ],
)
def test_a_contradiction_is_named(node, message):
    with pytest.raises(InputError, match=message):
        Flow({"x": {}, "z": {}, "y": node})


NOMINAL = {"x": {}, "colour": {"levels": COLOURS, "linear": "x"}, "y": {"linear": "colour"}}


def test_a_nominal_node_is_the_multinomial_regression_of_statsmodels():
    frame = coloured().assign(site=lambda rows: rows.index % 150)
    flow = Flow(NOMINAL).fit_classical(frame)
    model = sm.MNLogit(frame.colour.map(COLOURS.index), sm.add_constant(frame.x))
    peer, ours = model.fit(disp=False), flow.coefficients("colour")
    assert ours.index.tolist() == ["x → green", "x → blue"]
    np.testing.assert_allclose(
        ours[["estimate", "std_error"]].T, [peer.params.loc["x"], peer.bse.loc["x"]], atol=1e-5
    )
    np.testing.assert_allclose(flow.pmf(frame, "colour")[COLOURS], peer.predict(), atol=1e-6)
    robust = model.fit(disp=False, cov_type="cluster", cov_kwds={"groups": frame.site})
    found = flow.ask(frame, {"coefficient": "colour", "parent": "x", "equals": "blue"}, by="site").iloc[0]
    assert (found.high - found.low) / 3.92 == pytest.approx(robust.bse.loc["x", 1], rel=0.04)


def test_levels_go_by_their_names_in_any_letter_case_and_any_order():
    frame = coloured()
    flow = Flow(NOMINAL).fit_classical(frame)
    other = Flow(NOMINAL | {"colour": {"levels": COLOURS[::-1], "linear": "x"}}).fit_classical(
        shouted := frame.assign(colour=" " + frame.colour.str.upper())
    )
    assert other.nll(shouted) == pytest.approx(flow.nll(frame), abs=1e-6)
    assert flow.coefficients("y").index.tolist() == ["colour[green]", "colour[blue]"]
    assert flow.sample(latents=flow.abduct(frame, seed=0)).colour.tolist() == frame.colour.tolist()
    assert set(flow.sample(5, do={"colour": "Blue"}).colour) == {"blue"}
    effect = flow.ask(frame, {"mean": "y", "do": {"colour": "green"}, "against": {"colour": "red"}}).iloc[0]
    assert 0.5 < effect.low < 1 < effect.high
    share = flow.ask(frame, {"probability": "colour", "equals": "green", "over": "training"}).iloc[0]
    assert share.value == pytest.approx((frame.colour == "green").mean(), abs=1e-6)
    assert share.high - share.low == pytest.approx(3.92 * (frame.colour == "green").sem(), rel=0.03)
    with pytest.raises(InputError, match='is "teal", but its levels are "red", "green"'):
        flow.nll(frame.assign(colour="teal"))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"mean": "colour"}, "no amounts"),
        ({"probability": "colour", "at_least": "green"}, "no order"),
        ({"coefficient": "colour", "parent": "x"}, "needs equals"),
        ({"coefficient": "y", "parent": "colour", "level": "red"}, "from green to blue"),
        ({"mean": "y", "do": {"colour": 1}}, 'sets "colour" to "1", but its levels'),
        ({"probability": "y", "equals": 0}, "none of its bounds or masses"),
    ],
)
def test_a_query_that_makes_no_sense_of_such_a_node_is_refused(query, message):
    with pytest.raises(InputError, match=message):
        Flow(NOMINAL).ask(coloured(), query)


def test_the_training_loss_of_all_such_nodes_is_their_likelihood():
    frame = heaped(200).assign(colour=coloured(200).colour, z=lambda rows: rows.x.cumsum().where(rows.x < 1))
    frame["w"] = frame.y.where(frame.index % 3 > 0)
    colour = {"levels": COLOURS, "linear": "x", "complex": {"parents": "y", "hidden": [3]}}
    flow = shaken(
        {"x": {}, "y": HEAPED | {"linear": "x"}, "colour": colour, "z": {"linear": "colour"}, "w": HEAPED},
        frame,
    )
    values = {
        name: frame.assign(colour=frame.colour.map(COLOURS.index))[name].to_numpy(float) for name in frame
    }
    loss = descent(flow, values, {}, None, 1).loss(torch.arange(len(frame)))
    assert loss.item() == pytest.approx(flow.nll(frame), rel=1e-5)
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in flow.parameters())


def test_a_missing_outcome_leaves_out_its_own_term_and_no_other():
    frame = coloured()
    gappy = frame.assign(y=frame.y.where(frame.colour != "red", frame.y.where(frame.index % 2 > 0)))
    flow, whole, known = (Flow(NOMINAL).fit_classical(rows) for rows in (gappy, frame, gappy.dropna()))
    assert flow.missing == {"y": gappy.y.isna().sum()}
    pd.testing.assert_frame_equal(flow.coefficients("y"), known.coefficients("y"), atol=1e-5)
    pd.testing.assert_frame_equal(flow.coefficients("colour"), whole.coefficients("colour"))
    assert (flow.log_prob(gappy, "y") == 0).equals(gappy.y.isna())
    with pytest.raises(InputError, match='"colour" is missing'):
        Flow(NOMINAL).fit_classical(frame.assign(colour=frame.colour.where(frame.index > 0)))
    with pytest.raises(InputError, match='"y" is missing, as are 900 of 900'):
        Flow(NOMINAL).fit_classical(frame.assign(y=np.nan))
