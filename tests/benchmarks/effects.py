"""Average effects on real data and under nonlinear confounding, beside DoubleML and DoWhy."""

import logging
import time
import warnings

import numpy as np
import pandas as pd
import torch
from ruamel.yaml import YAML
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from foldseal.studies.causal import Flow
from foldseal.training.hooks import Cosine
from tests.benchmarks.measure import add_peer
from tests.project import REPOSITORY

PEERS = "doubleml==0.11.4 dowhy==0.14 optuna colorlog plotly seaborn pydot causal-learn graphviz momentchi2"
SEEDS = range(20)
"""The quick settings below were chosen on the seeds from 100 up."""


def _effect(treatment, outcome):
    return {"mean": outcome, "do": {treatment: 1}, "against": {treatment: 0}, "over": "training"}


def _real_cases():
    """(name, frame, dag, treatment, outcome)"""
    from causaldata import cps_mixtape, nhefs, nsw_mixtape

    dag = YAML(typ="safe").load(REPOSITORY / "resources/examples/nhefs/study.yaml")["arms"]["linear"]["dag"]
    dag |= {name: {"levels": 2} for name in ("sex", "race")}
    yield "NHEFS", nhefs.load_pandas().data[list(dag)].astype(float), dag, "qsmk", "wt82_71"

    trial, earnings = nsw_mixtape.load_pandas().data, {"bounds": [0, None]}
    yield "LaLonde", trial, {"treat": {"levels": 2}, "re78": earnings | {"linear": "treat"}}, "treat", "re78"

    survey = cps_mixtape.load_pandas().data
    dag = {name: {"levels": 2} for name in ("black", "hisp", "marr", "nodegree")} | {"age": {}}
    dag |= {"educ": {"masses": 12}}
    dag |= {name: earnings | {"masses": float(survey[name].max())} for name in ("re74", "re75", "re78")}
    covariates = list(dag)[:-1]
    dag |= {
        "treat": {"levels": 2, "linear": covariates},
        "re78": dag["re78"] | {"linear": [*covariates, "treat"]},
    }
    yield (
        "LaLonde with CPS",
        pd.concat([trial[trial.treat == 1], survey], ignore_index=True),
        dag,
        "treat",
        "re78",
    )


def _timed(function, *arguments, **settings):
    started = time.perf_counter()
    return function(*arguments, **settings), time.perf_counter() - started


def _double_ml(frame, treatment, outcome, regressor, classifier, seed=0):
    import doubleml

    np.random.seed(seed)  # noqa: NPY002  (it draws its folds from there)
    return doubleml.DoubleMLIRM(doubleml.DoubleMLData(frame, outcome, treatment), regressor, classifier).fit()


def _do_why(frame, treatment, outcome, method, **settings):
    import dowhy

    covariates = [name for name in frame if name not in (treatment, outcome)]
    model = dowhy.CausalModel(frame.astype({treatment: bool}), treatment, outcome, common_causes=covariates)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    return model.estimate_effect(estimand, method_name=f"backdoor.{method}", **settings)


def _shown(value, low, high, seconds):
    return f"{value:.4g} [{low:.4g}, {high:.4g}] in {seconds:.2f} s"


def _on_real_data():
    for name, frame, dag, treatment, outcome in _real_cases():
        query = _effect(treatment, outcome)
        flow, fitting = _timed(Flow(dag).fit_classical, frame)
        own, seconds = _timed(flow.ask, frame, query)
        yield f"{name}, the flow: {_shown(*own.iloc[0, :3], fitting + seconds)} {own.remarks[0]}"
        robust, seconds = _timed(flow.doubly_robust, frame, query)
        yield (
            f"  doubly robust: {_shown(*robust.iloc[0, :3], seconds)}; robustness "
            f"{robust.value['robustness']:.3f}; poor overlap in {robust.poor_overlap.iloc[0]:,} of "
            f"{len(frame):,} rows"
        )

        # Neither peer takes a missing outcome, or a model without covariates.
        nominal = [name for name, variable in flow.variables.items() if (variable.levels or 0) > 2]
        known = pd.get_dummies(frame[list(dag)].dropna(), columns=nominal, drop_first=True).astype(float)
        known = known.assign(nothing=0.0) if len(dag) == 2 else known
        classifier = make_pipeline(StandardScaler(), LogisticRegression(C=1e6))
        peer, seconds = _timed(_double_ml, known, treatment, outcome, LinearRegression(), classifier)
        robustness = peer.sensitivity_analysis().sensitivity_params["rv"][0]
        shown = _shown(peer.coef[0], *peer.confint().iloc[0], seconds)
        yield f"  DoubleML: {shown}; robustness {robustness:.3f}"
        peer, seconds = _timed(
            _do_why, known, treatment, outcome, "linear_regression", confidence_intervals=True
        )
        yield f"  DoWhy: {_shown(peer.value, *np.ravel(peer.get_confidence_intervals()), seconds)}"


def waves(rng, rows):
    """A sine, a square and a product confound an effect that varies."""
    x = rng.normal(size=(rows, 6))
    shared = np.sin(2 * x[:, 0]) + (x[:, 1] ** 2 - 1) / 2 + 0.7 * x[:, 2] * x[:, 3]
    t = rng.uniform(size=rows) < 0.05 + 0.9 * expit(shared + 0.3 * x[:, 4])
    return x, t, t * (1 + x[:, 0] / 2) + 1.5 * shared + np.abs(x[:, 4]) + rng.normal(size=rows)


def kang_and_schafer(rng, rows):
    """Their design of 2007, which shows only distorted forms of its confounders, with an effect added."""
    z = rng.normal(size=(rows, 4))
    t = rng.uniform(size=rows) < expit(z @ [-1, 0.5, -0.25, -0.1])
    y = (210 + z @ [27.4, 13.7, 13.7, 13.7] + 10 * t + rng.normal(size=rows)) / 10
    a, b, c, d = z.T
    return (
        np.column_stack(
            [np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2]
        ),
        t,
        y,
    )


def _with_networks(network, epochs, batch_size, rate, **settings):
    def estimate(frame, seed):
        covariates = list(frame.columns.drop(["t", "y"]))
        dag = {name: {} for name in covariates} | {
            "t": {"levels": 2, "complex": {"parents": covariates, **network}},
            "y": {"complex": {"parents": [*covariates, "t"], **network}},
        }

        def refit(flow, rows):
            flow.fit(rows, epochs=epochs, batch_size=batch_size, seed=seed, callback=Cosine(rate, epochs))

        return Flow(dag, **settings).doubly_robust(frame, _effect("t", "y"), refit=refit).iloc[0, :3]

    return estimate


def _with_learners(regressor, classifier):
    def estimate(frame, seed):
        peer = _double_ml(frame, "t", "y", regressor, classifier, seed)
        return peer.coef[0], *peer.confint().iloc[0]

    return estimate


def _on_simulations():
    from lightgbm import LGBMClassifier, LGBMRegressor

    boosting = {"n_jobs": 1, "verbose": -1, "learning_rate": 0.05}
    methods = {
        # By default, a study trains on a fold's 3,200 rows for the 154 epochs that make 2,000 updates.
        "foldseal, defaults": _with_networks({}, epochs=154, batch_size=256, rate=0.01),
        "foldseal, quick": _with_networks(
            {"hidden": [32, 32]}, epochs=50, batch_size=512, rate=0.07, activation="silu"
        ),
        "DoubleML, forests": _with_learners(
            RandomForestRegressor(min_samples_leaf=2), RandomForestClassifier(min_samples_leaf=5)
        ),
        "DoubleML, LightGBM": _with_learners(
            LGBMRegressor(n_estimators=300, **boosting), LGBMClassifier(num_leaves=10, **boosting)
        ),
        "DoWhy, weighting": lambda frame, _: (
            _do_why(frame, "t", "y", "propensity_score_weighting").value,
            np.nan,
            np.nan,
        ),
    }
    for design in (waves, kang_and_schafer):
        yield f"{design.__name__}, 4,000 rows, an effect of 1, {len(SEEDS)} samples"
        samples = (design(np.random.default_rng(seed), 4000) for seed in SEEDS)
        frames = [pd.DataFrame(x).add_prefix("x").assign(t=1 * t, y=y) for x, t, y in samples]
        found = [
            [_timed(method, frame, seed) for method in methods.values()]
            for frame, seed in zip(frames, SEEDS, strict=True)
        ]
        for name, turns in zip(methods, zip(*found, strict=True), strict=True):
            value, low, high = np.array([list(figures) for figures, _ in turns], dtype=float).T
            seconds = np.median([own for _, own in turns])
            yield (
                f"  {name}: root mean squared error {np.mean((value - 1) ** 2) ** 0.5:.3f}, "
                f"{np.mean((low <= 1) & (high >= 1)):.0%} covered, {seconds:.2f} s"
            )


def against_peers(folder):
    add_peer(folder, PEERS)
    import doubleml  # noqa: F401  (so that no import is timed)
    import dowhy  # noqa: F401

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with threadpool_limits(1):
        yield from _on_real_data()
        yield from _on_simulations()
