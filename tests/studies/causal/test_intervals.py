"""A flow's intervals and doubly robust estimates, against statsmodels, the bootstrap and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from scipy import stats
from scipy.special import expit

from foldseal.errors import InputError
from foldseal.studies.causal import Flow
from foldseal.training.hooks import Cosine

EFFECT = {"mean": "y", "do": {"t": 1}, "against": {"t": 0}, "over": "training"}
LINEAR = {"x": {}, "t": {"levels": 2, "linear": "x"}, "y": {"linear": ["x", "t"]}}
BINARY = LINEAR | {"y": {"levels": 2, "linear": ["x", "t"]}}


def sample(rows=1000, seed=0, outcome=lambda x: x, pull=1.0):
    """The effect is 1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    t = 1 * (rng.uniform(size=rows) < expit(pull * x))
    return pd.DataFrame({"x": x, "t": t, "y": outcome(x) + t + rng.logistic(size=rows) / 2})


def std_errors(found):
    return ((found.high - found.low) / 3.92).to_numpy()


def test_a_weight_and_a_marginal_effect_have_the_sandwich_errors_of_statsmodels():
    frame = sample(3000).assign(site=lambda rows: rows.index % 300)
    frame["y"] = 1 * (frame.y + np.random.default_rng(1).normal(size=300)[frame.site] * (1 + frame.t) > 0.5)
    flow = Flow(BINARY).fit_classical(frame)
    model = sm.Logit(frame.y, sm.add_constant(frame[["x", "t"]]))
    peer = model.fit(disp=False, cov_type="cluster", cov_kwds={"groups": frame.site})
    ratio = flow.ask(frame, {"odds_ratio": "y", "parent": "t"}, by="site")
    np.testing.assert_allclose(np.log(ratio[["low", "high"]].iloc[0]), peer.conf_int().loc["t"], atol=0.005)
    effect = flow.ask(frame, EFFECT | {"over": "population"}, by="site", population=frame[["x"]])
    margins = peer.get_margeff(dummy=True)
    assert effect.value[0] == pytest.approx(margins.margeff[1], abs=1e-6)
    assert std_errors(effect) == pytest.approx(margins.margeff_se[1], rel=0.02)


def test_copies_of_a_row_within_its_unit_do_not_narrow_an_interval():
    frame = sample(200).rename_axis("person").reset_index()
    copies = pd.concat([frame] * 5, ignore_index=True)
    once, flow = Flow(LINEAR).fit_classical(frame).ask(frame, EFFECT), Flow(LINEAR).fit_classical(copies)
    assert std_errors(flow.ask(copies, EFFECT, by="person")) == pytest.approx(std_errors(once), rel=0.06)
    assert std_errors(flow.ask(copies, EFFECT)) == pytest.approx(std_errors(once) / 5**0.5, rel=0.06)


def test_each_sort_of_answer_has_the_spread_of_its_estimates():
    """With a level that has to be drawn between the intervention and the outcome."""
    dag = {name: node | ({} if name == "t" else {"parameters": 5}) for name, node in LINEAR.items()}
    row = {"x": 0.3, "t": 1, "y": 2}
    queries = [
        {"mean": "y", "do": {"x": [-1, 1]}},
        {"sd": "y", "do": {"t": 0}, "over": "training"},
        {"probability": "y", "at_least": 1, "do": {"x": 1}, "against": {"x": 0}},
        {"mean": "y", "given": row, "do": {"t": 0}},
        {"shift": "y", "do": {"x": 1}, "against": {"x": 0}},
    ]
    found = []
    for seed in range(60):
        flow = Flow(dag).fit_classical(frame := sample(400, seed))
        if seed >= 4:  # their values are enough, and a flow that is off the maximum skips the delta method
            flow.nodes["x"].theta.data[0] += 0.01
        found.append(pd.concat(flow.ask(frame, query, refits=0) for query in queries))
    spread = np.std([own.value for own in found], axis=0, ddof=1)
    np.testing.assert_allclose(np.mean(list(map(std_errors, found[:4])), axis=0), spread, rtol=0.3)


@pytest.mark.parametrize(("levels", "absent"), [(2, 1), (3, 0), (3, 1), (3, 2)])
def test_a_risk_without_events_has_the_interval_of_clopper_and_pearson(levels, absent):
    occurring = np.delete(np.arange(levels), absent)
    frame = pd.DataFrame({"y": np.resize(occurring, 500)})
    found = (
        Flow({"y": {"levels": levels}})
        .fit_classical(frame)
        .ask(frame, {"probability": "y", "equals": absent})
    )
    exact = stats.binomtest(0, 500).proportion_ci()
    np.testing.assert_allclose(found[["low", "high"]].iloc[0], exact, atol=0.001)


def test_an_effect_that_the_data_do_not_determine_has_no_value():
    frame = sample(500)
    twins = frame.assign(twin=frame.t)
    dag = LINEAR | {"twin": {"levels": 2}, "y": {"linear": ["x", "t", "twin"]}}
    unweighed = frame.assign(y=frame.y.where(frame.t == 0))
    found = [
        Flow(dag).fit_classical(twins).ask(twins, EFFECT),
        Flow(LINEAR).fit(unweighed, epochs=1).ask(unweighed, EFFECT, refits=0),
        (flow := Flow(LINEAR).fit_classical(unweighed)).ask(unweighed, EFFECT),
    ]
    assert pd.concat(found).remarks.tolist() == ["undetermined"] * 3
    assert pd.concat([*found, flow.doubly_robust(unweighed, EFFECT)]).value.isna().all()
    slope = {"mean": "y", "do": {"x": 1, "t": 0, "twin": 0}, "against": {"x": 0, "t": 0, "twin": 0}}
    assert Flow(dag).fit_classical(twins).ask(twins, slope).eval("low < 1 < high").all()


def test_a_counterfactual_that_is_true_or_false_claims_no_certainty():
    query = {"probability": "y", "at_least": 2, "given": {"x": 0, "t": 0, "y": 1}, "do": {"t": 1}}
    assert Flow(LINEAR).fit_classical(frame := sample(200)).ask(frame, query).low.isna().all()


@pytest.mark.parametrize("fit", [Flow.fit_classical, lambda flow, rows: flow.fit(rows, epochs=1)])
def test_a_treatment_that_two_units_had_gets_no_interval(fit):
    frame = sample(400).assign(site=lambda rows: rows.index % 20, t=lambda rows: 1 * (rows.site < 2))
    found = fit(Flow(LINEAR), frame).ask(frame, EFFECT, by="site", refits=2).iloc[0]
    assert np.isnan(found.low)
    assert "fewer than three units" in found.withheld or "could not answer" in found.withheld


def test_refits_agree_with_the_delta_method_and_serve_every_query(monkeypatch):
    frame = sample(400).assign(person=lambda rows: rows.index % 200)
    frame.loc[200:, ["x", "t", "y"]] = frame.loc[:199, ["x", "t", "y"]].to_numpy()
    dag = {"x": {"transform": "affine"}, "t": LINEAR["t"], "y": LINEAR["y"] | {"transform": "affine"}}
    exact = Flow(dag).fit_classical(frame).ask(frame, EFFECT, by="person")
    flow = Flow(dag).fit(frame, epochs=50, batch_size=400, callback=Cosine(0.2, 50))
    found = flow.ask(frame, EFFECT, by="person", refits=60)
    assert std_errors(found) == pytest.approx(std_errors(exact), rel=0.2)
    monkeypatch.setattr(Flow, "fit", None)
    curve = flow.ask(frame, {"mean": "y", "do": {"x": [0, 1], "t": 0}}, by="person", refits=60)
    assert (curve.low < curve.index).all()
    assert (curve.index < curve.high).all()


def test_a_fit_that_cannot_be_repeated_asks_how(tmp_path):
    frame, flow = sample(100), Flow(LINEAR)
    flow.fit(frame, epochs=1, optimizer=torch.optim.SGD(flow.parameters(), 0.1))
    with pytest.raises(InputError, match="refit=lambda"):
        flow.ask(frame, EFFECT)
    with pytest.raises(InputError, match="must fit the flow"):
        flow.ask(frame, EFFECT, refit=lambda flow, rows: None)
    assert (
        flow.ask(frame, EFFECT, refits=3, refit=lambda flow, rows: flow.fit(rows, epochs=1)).low.notna().all()
    )
    with pytest.raises(InputError, match="the very frame"):
        flow.ask(frame.head(50), EFFECT)
    flow.fit_classical(frame).save(tmp_path / "flow.safetensors")
    loaded = Flow.load(tmp_path / "flow.safetensors")
    pd.testing.assert_frame_equal(loaded.ask(frame, EFFECT), flow.ask(frame, EFFECT))
    with pytest.raises(InputError, match="refit=lambda"):
        loaded.ask(frame.head(50), EFFECT)


def test_the_doubly_robust_estimate_is_its_formula_over_models_that_did_not_see_the_rows():
    frame = sample(600).assign(y=lambda rows: 1 * (rows.y > 0.5), site=lambda rows: rows.index % 60)
    seen, terms = [], []

    def refit(flow, rows):
        seen.append(rows)
        flow.fit_classical(rows)

    found = Flow(BINARY).doubly_robust(frame, EFFECT, by="site", folds=3, refit=refit)
    for rows in seen:
        held = frame.drop(rows.index)
        assert set(held.site).isdisjoint(rows.site)
        e = sm.formula.logit("t ~ x", rows).fit(disp=False).predict(held)
        outcome = sm.formula.logit("y ~ x + t", rows).fit(disp=False)
        gain = outcome.predict(held.assign(t=1)) - outcome.predict(held.assign(t=0))
        terms.append(gain + (held.t - e) / (e * (1 - e)) * (held.y - outcome.predict(held)))
    assert sorted(pd.concat(terms).index) == frame.index.tolist()
    assert found.value["doubly_robust"] == pytest.approx(pd.concat(terms).mean(), abs=1e-6)
    assert std_errors(found)[0] == pytest.approx(pd.concat(terms).groupby(frame.site).mean().sem(), rel=0.15)


def test_it_survives_a_wrong_outcome_model_which_the_placebo_exposes():
    frame = sample(12_000, outcome=lambda x: 2 * np.tanh(3 * x))
    dag = LINEAR | {"y": LINEAR["y"] | {"transform": "affine"}}
    flow = Flow(dag).fit_classical(frame)
    own, found = flow.ask(frame, EFFECT).iloc[0], flow.doubly_robust(frame, EFFECT)
    assert own.low > 1.05
    assert found.low["doubly_robust"] < 1 < found.high["doubly_robust"]
    assert found.low["placebo"] > 0
    rng, spurious = np.random.default_rng(1), []
    for _ in range(8):
        dummy = frame.assign(y=frame.y - frame.t, t=1 * (rng.uniform(size=len(frame)) < expit(frame.x)))
        spurious.append(Flow(dag).fit_classical(dummy).ask(dummy, EFFECT).value[0])
    assert found.value["placebo"] == pytest.approx(np.mean(spurious), rel=0.5)

    right = Flow(LINEAR).fit_classical(frame := sample(3000)).doubly_robust(frame, EFFECT)
    assert right.low["placebo"] < 0 < right.high["placebo"]


def test_it_weighs_for_outcomes_that_are_missing_by_their_parents():
    frame = sample(12_000, pull=0).assign(y=lambda rows: rows.y + rows.t * (rows.x**2 - 1))
    frame["y"] = frame.y.where(np.random.default_rng(1).uniform(size=len(frame)) < expit(0.5 + frame.x))
    flow = Flow(LINEAR).fit_classical(frame)
    found = flow.doubly_robust(frame, EFFECT).loc["doubly_robust"]
    assert flow.ask(frame, EFFECT).high[0] < 0.9 < found.value
    assert found.low < 1 < found.high


def test_it_follows_a_mediator_and_the_direction_of_the_contrast():
    frame = sample(2000).rename(columns={"y": "m"})
    frame["y"] = 2 * frame.m + np.random.default_rng(1).logistic(size=2000)
    flow = Flow(LINEAR | {"m": LINEAR["y"], "y": {"linear": "m"}}).fit_classical(frame)
    found = flow.doubly_robust(frame, EFFECT | {"do": {"t": 0}, "against": {"t": 1}}).loc["doubly_robust"]
    assert -2.5 < found.low < -2 < found.high < -1.5


def test_the_robustness_of_an_experiment_is_that_of_cinelli_and_hazlett():
    frame = sample(3000, pull=0)
    found = Flow(LINEAR).fit_classical(frame).doubly_robust(frame, EFFECT).loc["robustness"]
    peer = sm.formula.ols("y ~ x + t", frame).fit()
    cohen = peer.tvalues["t"] ** 2 / peer.df_resid
    assert found.value == pytest.approx((np.sqrt(cohen**2 + 4 * cohen) - cohen) / 2, abs=0.01)
    assert found.low < found.value < found.high


@pytest.mark.parametrize(("pull", "is_withheld"), [(2, False), (4, True)])
def test_poor_overlap_is_counted_and_much_of_it_withholds_the_estimate(pull, is_withheld):
    frame = sample(4000, pull=pull)
    flow = Flow(LINEAR).fit_classical(frame)
    found = flow.doubly_robust(frame, EFFECT).loc["doubly_robust"]
    assert (flow.ask(frame, EFFECT).remarks[0] == "poor overlap") == is_withheld
    assert found.poor_overlap == pytest.approx(8000 * stats.norm.cdf(-np.log(99) / pull), rel=0.4)
    assert np.isnan(found.value) == ("poor overlap" in found.withheld) == is_withheld


def test_a_rare_treatment_is_not_poor_overlap():
    frame = sample(6000)
    frame = frame[(frame.t == 0) | (frame.index % 40 == 0)]
    assert Flow(LINEAR).fit_classical(frame).doubly_robust(frame, EFFECT).eval("low < 1 < high").iloc[0]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"mean": "y", "do": {"x": 1}, "against": {"x": 0}}, "two-level node"),
        (EFFECT | {"mean": "x"}, 'no effect on "x"'),
    ],
)
def test_a_query_for_no_average_effect_has_no_such_estimate(query, message):
    with pytest.raises(InputError, match=message):
        Flow(LINEAR).fit_classical(frame := sample(100)).doubly_robust(frame, query)


def test_by_default_a_network_of_several_parents_does_not_learn_noise_by_heart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 6))).add_prefix("x").assign(t=rng.integers(2, size=600))
    roots = {name: {"transform": "affine"} for name in frame.columns[:-1]}

    def held_out_nll(**more):
        dag = roots | {"t": {"levels": 2, "complex": {"parents": list(roots), **more}}}
        return Flow(dag).fit(frame[:300], epochs=200, batch_size=300).nll(frame[300:], "t")

    assert held_out_nll() < 0.8 < 2 < held_out_nll(penalty=0)
