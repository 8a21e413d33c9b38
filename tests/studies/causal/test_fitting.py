"""Fitting a flow in a notebook: against statsmodels, R and known truths, and what it refuses."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from statsmodels.miscmodels.ordinal_model import OrderedModel

from foldseal.errors import InputError, TrainingError
from foldseal.studies.causal import ExtrapolationWarning, Flow
from foldseal.studies.causal.source import draw
from foldseal.training.hooks import Cosine

MIXED = {"x1": {}, "x2": {"linear": "x1"}, "x3": {"levels": 4, "linear": ["x1", "x2"]}}
STROKE = {"Age": None, "mRS_pre": 6, "NIHSSa": None, "T": 2, "mRS_3m": 7}


def sample(generator, rows, function=None, seed=0):
    return pd.DataFrame(draw(generator, rows, seed, function))


def confounded(centred):
    y = {"linear": "x", "varying": {"treatment": "t", "modifiers": "x", "centred": centred}}
    return {"x": {}, "t": {"levels": 2, "linear": "x"}, "y": y}


def same_weights(one, other):
    return all(a.equal(b) for a, b in zip(one.parameters(), other.parameters(), strict=True))


def test_the_classical_fit_is_that_of_statsmodels():
    frame = sample("triangle-mixed", 1500).assign(high=lambda rows: (rows.x3 > 1).astype(int))
    flow = Flow(MIXED | {"high": {"levels": 2, "linear": ["x1", "x2"]}}).fit_classical(frame)
    assert flow.history.phases[-1]["stop"] == "converged"
    ordered = OrderedModel(frame.x3, frame[["x1", "x2"]], distr="logit").fit(method="newton", disp=False)
    binary = sm.Logit(frame.high, sm.add_constant(frame[["x1", "x2"]])).fit(disp=False)
    for node, peer in (("x3", ordered), ("high", binary)):
        ours = flow.coefficients(node)
        np.testing.assert_allclose(ours.estimate, peer.params[ours.index], atol=1e-5)
        np.testing.assert_allclose(ours.std_error, peer.bse[ours.index], atol=1e-4)
        np.testing.assert_allclose(ours[["low", "high"]], np.exp(peer.conf_int().loc[ours.index]), rtol=1e-3)
        assert flow.nll(frame, node) == pytest.approx(-peer.llf / len(frame))
    np.testing.assert_allclose(
        flow.scores(frame, "high"), binary.model.score_obs(binary.params)[:, 1:], atol=1e-5
    )


@pytest.mark.parametrize("variant", ["ls", "nl"])
def test_the_classical_fit_is_that_of_r(reference, variant):
    folder = reference / "causal/magic-mrclean" / variant
    dag = {
        name: {"levels": levels, "linear": list(STROKE)[:place]}
        for place, (name, levels) in enumerate(STROKE.items())
    }
    flow, trial = Flow(dag).fit_classical(pd.read_csv(folder / "obs.csv")), pd.read_csv(folder / "rct.csv")
    theirs = pd.read_csv(folder / "ref_ls/coefficients.csv").query(
        "node != 'NIHSSa' and term != '(Intercept)'"
    )
    np.testing.assert_allclose(
        flow.coefficients().drop("NIHSSa", level="node")[["estimate", "std_error"]],
        theirs[["estimate", "std_error"]],
        atol=1e-3,
    )
    good = [flow.pmf(trial, "mRS_3m", do={"T": arm}).loc[:, :2].sum(axis=1).mean() for arm in (0, 1)]
    assert good[1] - good[0] == pytest.approx(pd.read_csv(folder / "ref_ls/ate.csv").ate[0], abs=1e-5)


def test_the_intervals_of_a_continuous_node_have_the_spread_of_its_estimates():
    dag = {"x1": {"transform": "affine"}, "x2": {"linear": "x1", "parameters": 8}}
    fits = pd.concat(
        Flow(dag).fit_classical(sample("triangle", 500, seed=seed)).coefficients() for seed in range(60)
    )
    assert fits.estimate.std() == pytest.approx(fits.std_error.mean(), rel=0.25)
    assert fits.estimate.mean() == pytest.approx(2, abs=3 * fits.std_error.mean() / 60**0.5)


def test_weights_that_the_data_cannot_tell_apart_have_no_finite_error():
    frame = sample("triangle-mixed", 300).assign(twin=lambda rows: 2 * rows.x1)
    flow = Flow(MIXED | {"twin": {}, "x3": {"levels": 6, "linear": ["x1", "x2", "twin"]}}).fit_classical(
        frame
    )
    assert np.isinf(flow.coefficients("x3").std_error).tolist() == [True, False, True]


def test_adam_nears_the_classical_fit_and_withdraws_its_standard_errors():
    frame = sample("triangle-mixed", 2000)
    exact, flow = (
        Flow(MIXED).fit_classical(frame),
        Flow(MIXED).fit(frame, epochs=60, callback=Cosine(0.1, 60)),
    )
    assert 0 < flow.nll(frame) - exact.nll(frame) < 0.03
    np.testing.assert_allclose(flow.coefficients().estimate, exact.coefficients().estimate, atol=0.03)
    assert exact.fit(frame, epochs=1).coefficients().std_error.isna().all()


def test_a_complex_shift_finds_the_sine():
    frame = sample("triangle", 10_000, "sin")
    dag = MIXED | {"x3": {"linear": "x1", "complex": {"parents": "x2", "hidden": [25, 25]}}}
    flow, grid = Flow(dag).fit(frame, epochs=20, callback=Cosine(0.02, 20)), np.linspace(-0.8, 0.4)
    error = flow.complex_shift(pd.DataFrame({"x2": grid}), "x3", parent="x2") + 2 * np.sin(3 * grid) + grid
    assert (error - error.mean()).abs().max() < 0.2


def test_a_varying_effect_is_found_and_the_scan_names_its_modifiers():
    frame, covariates = sample("varying", 5000), ["x1", "x2", "x3"]
    dag = {name: {} for name in covariates} | {"t": {"levels": 2, "linear": ["x1", "x2"]}}
    y = {
        "complex": {"parents": "x1", "hidden": [16]},
        "linear": ["x2", "x3"],
        "varying": {"treatment": "t", "modifiers": ["x2", "x3"]},
    }
    flow = Flow(dag | {"y": y}).fit(frame, epochs=30, callback=Cosine(0.03, 30))
    effect = flow.varying_coef(frame[["x2", "x3"]], "y")
    assert effect.corr(0.8 * frame.x2 - 0.6 * frame.x3) > 0.98
    assert effect.mean() == pytest.approx(flow.coefficients("y").estimate["t[1]"], abs=1e-5)

    constant = Flow(dag | {"y": {"linear": [*covariates, "t"]}}).fit_classical(frame)
    frame["idle"] = np.arange(len(frame)) % 2
    scan = constant.effect_modifier_scan(frame, "y", treatment="t", candidates=["idle", "x2", "x3"]).p_value
    assert scan[["x2", "x3"]].max() < 1e-3 < 0.05 < scan["idle"]
    ordered = frame.sort_values("y")
    again = constant.effect_modifier_scan(ordered, "y", treatment="t", candidates="idle").p_value
    assert again["idle"] == pytest.approx(scan["idle"])


def test_centring_removes_most_of_the_bias():
    frame = sample("centring", 3000)
    halves = frame[::2], frame[1::2]
    models = [Flow({"x": {}, "t": {"levels": 2, "linear": "x"}}).fit_classical(half) for half in halves]
    crossed = pd.concat(
        model.pmf(half, "t")[1] for model, half in zip(models, halves[::-1], strict=True)
    ).sort_index()
    plain = Flow(confounded(False)).fit(frame, epochs=30)
    centred = Flow(confounded(True)).fit(frame, epochs=30, propensities=crossed)
    plain_bias, centred_bias = ((flow.varying_coef(frame, "y") + 1).abs().mean() for flow in (plain, centred))
    assert centred_bias < plain_bias / 4


def test_an_intervention_that_many_rows_never_show_is_flagged():
    flow = Flow({"x1": {}, "x2": {"linear": "x1"}}).fit_classical(frame := sample("vaca", 2500))
    assert frame.x2.quantile(0.05) < -3  # so the margin alone would not show it
    with pytest.warns(ExtrapolationWarning, match='"x2"'):
        assert flow.sample(2000, do={"x2": -3}, seed=0).attrs["extrapolation"] == ["x2"]
    with warnings.catch_warnings(action="error"):
        assert flow.sample(2000, do={"x2": 0}, seed=0).attrs["extrapolation"] == []


def test_two_fits_are_one_longer_fit_and_leave_the_calibration_alone(tmp_path):
    frame = sample("triangle-mixed", 300)
    whole, halves = Flow(MIXED).fit(frame, epochs=4), Flow(MIXED).fit(frame, epochs=1).fit(frame, epochs=3)
    assert same_weights(whole, halves)
    assert whole.history.epochs == halves.history.epochs
    halves.save(tmp_path / "flow.safetensors")
    loaded, other = Flow.load(tmp_path / "flow.safetensors"), frame.assign(x1=frame.x1 * 9)
    assert loaded.history == halves.history
    loaded.calibrate(other).fit(other, epochs=1, learning_rate=0)
    pd.testing.assert_series_equal(loaded.log_prob(frame), whole.log_prob(frame), check_exact=True)


def test_a_callback_stops_a_fit_and_an_interrupt_costs_the_next_one_no_epoch():
    frame, flow = sample("triangle-mixed", 100), Flow(MIXED)

    def interrupt(learner, history):
        raise KeyboardInterrupt

    flow.fit(
        frame, epochs=9, optimizer=torch.optim.SGD, callback=lambda learner, history: len(history.epochs) == 2
    )
    with pytest.raises(KeyboardInterrupt):
        flow.fit(frame, epochs=9, callback=interrupt)
    phases = flow.fit(frame, epochs=3).history.phases
    assert [(phase["epochs"], phase["stop"]) for phase in phases] == [
        (2, "callback"),
        (1, "interrupted"),
        (3, "cap"),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda good: None, "needs propensities"),
        (lambda good: good[::-1], "index is not that of the frame"),
        (lambda good: good.to_numpy()[1:], "100 rows"),
        (lambda good: good + 0.6, "is 1.1, not in"),
        (lambda good: good.where(good.index != 7), "row 7 is nan"),
        (lambda good: {"x": good}, 'given for "t"'),
    ],
)
def test_bad_propensities_are_refused_before_calibration(given, message):
    frame, flow = sample("centring", 100), Flow(confounded(True))
    with pytest.raises(InputError, match=message):
        flow.fit(frame, epochs=1, propensities=given(pd.Series(0.5, frame.index)))
    assert not flow.calibrated


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x2": 1.0}, '5% and 95% quantiles of "x2"'),
        ({"x3": 1.5}, '"x3" is 1.5'),
        ({"x3": 4}, '"x3" is 4, but its 4 levels'),
        ({"x3": -1}, '"x3" is -1'),
        ({"x1": np.nan}, '"x1" is missing'),
        ({"x1": pd.NA}, '"x1" is missing'),
        ({"x1": "tall"}, '"x1" must hold numbers'),
    ],
)
def test_a_bad_column_is_named_and_changes_nothing(change, message):
    flow = Flow(MIXED)
    before = copy.deepcopy(flow.state_dict())
    with pytest.raises(InputError, match=message):
        flow.fit(sample("triangle-mixed", 100).assign(**change), epochs=1)
    torch.testing.assert_close(flow.state_dict(), before, equal_nan=True)


CENTRED = {"varying": {"treatment": "t", "modifiers": "x", "centred": True}}


@pytest.mark.parametrize(
    ("dag", "settings", "message"),
    [
        ({"a": {"linear": "b"}, "b": {"complex": "a"}}, {}, "cycle: a → b → a"),
        ({"a": {"linear": "A"}}, {}, 'parent "A".*Did you mean "a"'),
        ({"a": {}, "b": {"linear": "a", "intercept": "a"}}, {}, '"a" enters "b" through two terms'),
        ({"a": {"level": 3}}, {}, 'dag.a.level" is not a setting'),
        ({"a": {}}, {"init": "he"}, 'init: "he"'),
        ({"a": {}}, {"activation": "swish"}, 'activation: "swish"'),
        ({"x": {}, "t": {}, "y": CENTRED}, {}, '"t" of "y" must have two levels'),
        (
            {
                "x": {},
                "t": {"levels": 2},
                "u": {"levels": 2} | CENTRED,
                "y": {"varying": CENTRED["varying"] | {"treatment": "u"}},
            },
            {},
            'cannot chain: "y" centres "u"',
        ),
    ],
)
def test_a_bad_declaration_is_named(dag, settings, message):
    with pytest.raises(InputError, match=message):
        Flow(dag, **settings)


def test_the_classical_fit_names_the_term_that_rules_it_out():
    with pytest.raises(InputError, match='"y" has a varying coefficient'):
        Flow(confounded(False)).fit_classical(sample("centring", 100))


def test_an_intervention_cannot_act_through_a_propensity_alone():
    dag = confounded(True) | {"z": {}, "t": {"levels": 2, "linear": "z"}}
    frame = sample("centring", 200).assign(z=lambda rows: rows.x + np.arange(200) % 3)
    flow = Flow(dag).fit(frame, epochs=1, propensities=np.full(200, 0.5))
    with pytest.raises(InputError, match='"z", which reaches "y"'):
        flow.sample(10, do={"z": 1})
    assert len(flow.sample(10, "t", do={"z": 1})) == len(flow.sample(10, do={"t": 1})) == 10


def test_a_continuous_treatments_effect_does_not_depend_on_its_units():
    frame = sample("carefl", 300)
    dag = {"x1": {}, "x2": {}, "x3": {"varying": {"treatment": "x1", "modifiers": "x2"}}}
    plain, other = (Flow(dag).fit(rows, epochs=5) for rows in (frame, frame.assign(x1=120 + frame.x1 / 1000)))
    np.testing.assert_allclose(
        other.varying_coef(frame, "x3") / 1000, plain.varying_coef(frame, "x3"), atol=1e-4
    )


@pytest.mark.parametrize(("node", "do"), [({"levels": 3}, 1), ({}, 1.0)])
def test_a_value_between_those_that_occur_is_flagged(node, do):
    frame = pd.DataFrame({"g": np.arange(100) % 2 * 2.0, "y": np.arange(100.0)})
    frame["g"] += 0 if node else frame.y / 1000
    flow = Flow({"g": node, "y": {"linear": "g"}}).fit(frame, epochs=1)
    with pytest.warns(ExtrapolationWarning):
        flow.sample(10, do={"g": do})


def test_the_classical_fit_bears_an_outlier_and_names_a_node_without_noise():
    frame, dag = sample("triangle", 400), {"x1": {}, "x2": {"linear": "x1"}}
    clean = Flow(dag).fit_classical(frame).coefficients()
    frame.loc[0, "x2"] = 1e7
    found = Flow(dag).fit_classical(frame).coefficients()
    np.testing.assert_allclose(found[["estimate", "std_error"]], clean[["estimate", "std_error"]], rtol=0.2)
    with pytest.raises(TrainingError, match='"x2" has not converged'):
        Flow(dag).fit_classical(frame.assign(x2=2 * frame.x1))
