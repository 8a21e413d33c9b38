"""Causal flows against their known truths, over seeds that chose no setting, and against tramdag's speed."""

import json
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import torch

from foldseal.studies.causal import Flow
from foldseal.studies.causal.dag import SETTINGS
from foldseal.studies.causal.source import draw
from foldseal.studies.causal.truths import FUNCTIONS
from foldseal.study.file import load_study
from foldseal.training.hooks import Cosine
from tests.benchmarks.measure import add_peer, cost
from tests.project import REPOSITORY

SEEDS = range(1, 6)


def _fitted(study, arm, seed, function=None, **more):
    """With the study file's options, on all of a fresh sample."""
    loaded = load_study(REPOSITORY / f"config/studies/{study}.yaml")
    options = loaded.arms[arm]
    frame = pd.DataFrame(draw(study, loaded.reading.source["rows"], seed, function))
    flow = Flow(options["dag"], seed=seed, **{name: options[name] for name in SETTINGS})
    if options["method"] == "classical":
        return flow.fit_classical(frame), frame
    schedule = Cosine(options["learning_rate"], options["epochs"])
    return flow.fit(
        frame,
        epochs=options["epochs"],
        batch_size=options["batch_size"],
        seed=seed,
        callback=schedule,
        **more,
    ), frame


def _triangle(seed, study, function):
    flow, frame = _fitted(study, "complex", seed, function)
    grid = np.linspace(*frame.x2.quantile([0.05, 0.95]), 100)
    error = flow.complex_shift(pd.DataFrame({"x2": grid}), "x3", parent="x2") + FUNCTIONS[function](grid)
    # The standard errors are those of a classical fit that is told f.
    told = flow.dag | {
        "f": {"transform": "affine"},
        "x3": flow.dag["x3"] | {"complex": [], "linear": ["x1", "f"]},
    }
    errors = Flow(told).fit_classical(frame.assign(f=FUNCTIONS[function](frame.x2))).coefficients().std_error
    beta = flow.coefficients().estimate
    return {
        "β12": beta.iloc[0],
        "β13": beta.iloc[1],
        "|z|": ((beta - [2, -0.2]) / errors).abs().max(),
        "curve error": (error - error.mean()).abs().max(),
    }


def _linear(seed, study):
    table = _fitted(study, "linear", seed, "linear")[0].coefficients()
    figures = dict(zip(("β12", "β13", "β23"), table.estimate, strict=True))
    return figures | {
        "|z|": ((table.estimate - [2, -0.2, 0.3]) / table.std_error).abs().max(),
        "odds ratio": table.odds_ratio.iloc[0],
    }


def _vaca(seed):
    flow, found = _fitted("vaca", "main", seed)[0], {}
    for a in (-3, -1, 0):
        x3 = flow.sample(100_000, "x3", do={"x2": a}, seed=0)
        found |= {
            f"error at {a}": abs(x3.mean() + 0.25 - 0.25 * a),
            f"unsupported at {a}": x3.attrs["unsupported"]["x2"],
        }
    return found


def _carefl(seed, arm):
    flow, grid = _fitted("carefl", arm, seed)[0], np.linspace(-2, 2, 41)
    rows = pd.DataFrame({"x1": 2, "x2": 1.5, "x3": 5.09, "x4": -0.5}, range(len(grid)))
    x3 = flow.counterfactual(rows, "x3", do={"x2": grid}) - 5.09 - 0.5 * (grid**3 - 1.5**3)
    x4 = flow.counterfactual(rows, "x4", do={"x1": grid}) + 0.5 - 0.5 * (grid**2 - 4)
    return {"x3 error": x3.abs().max(), "x4 error": x4.abs().max()}


def _varying(seed):
    frame, covariates = pd.DataFrame(draw("varying", 5000, seed)), ["x1", "x2", "x3"]
    y = {"complex": "x1", "linear": ["x2", "x3"], "varying": {"treatment": "t", "modifiers": ["x2", "x3"]}}
    flow = Flow(
        {name: {} for name in covariates} | {"t": {"levels": 2, "linear": ["x1", "x2"]}, "y": y}, seed=seed
    )
    flow.fit(frame, epochs=100, seed=seed, callback=Cosine(0.01, 100))
    return {"correlation": flow.varying_coef(frame, "y").corr(0.8 * frame.x2 - 0.6 * frame.x3)}


def _centring(seed):
    plain, frame = _fitted("centring", "plain", seed)
    crossed = pd.Series(0.0, frame.index)
    for _, rows in frame.groupby(frame.index % 3):
        treatment = Flow({name: plain.dag[name] for name in ("x", "t")}).fit_classical(frame.drop(rows.index))
        crossed[rows.index] = treatment.pmf(rows, "t")[1]
    flows = {"plain": plain, "centred": _fitted("centring", "centred", seed, propensities=crossed)[0]}
    return {f"{name} error": (flow.varying_coef(frame, "y") + 1).abs().mean() for name, flow in flows.items()}


def _quietly():
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")


def known_truths(folder):
    cases = [
        (_linear, "triangle"),
        (_linear, "triangle-mixed"),
        *((_triangle, "triangle", each) for each in FUNCTIONS),
    ]
    cases += [(_triangle, "triangle-mixed", each) for each in FUNCTIONS]
    cases += [(_vaca,), (_carefl, "intercepts"), (_carefl, "shifts"), (_varying,), (_centring,)]
    yield "medians over five seeds, with the least and the greatest"
    with ProcessPoolExecutor(2, initializer=_quietly) as pool:
        started = [[pool.submit(function, seed, *rest) for seed in SEEDS] for function, *rest in cases]
        for (function, *rest), futures in zip(cases, started, strict=True):
            yield f"{' '.join([function.__name__[1:], *rest])}: {_medians(futures)}"


def _medians(futures):
    table = pd.DataFrame([each.result() for each in futures])
    return "; ".join(
        f"{name} {each.median():.3f} ({each.min():.3f} to {each.max():.3f})" for name, each in table.items()
    )


def _seconds(function, *arguments, **settings):
    started = time.perf_counter()
    function(*arguments, **settings)
    return time.perf_counter() - started


def against_tramdag(folder):
    add_peer(folder, "tramdag==0.2.0")
    import tramdag as td

    _quietly()
    frame = pd.DataFrame(draw("triangle", 5000, 1, "atan"))
    for term, theirs in (("linear", "ls"), ("complex", "cs")):
        x3 = {"linear": ["x1", "x2"]} if term == "linear" else {"linear": "x1", "complex": "x2"}
        ours = Flow({"x1": {}, "x2": {"linear": "x1"}, "x3": x3}, activation="relu", init="torch")
        torch.manual_seed(0)
        edges = {"x1": {}, "x2": {"x1": "ls"}, "x3": {"x1": "ls", "x2": theirs}}
        peer = td.CausalFlowDAG({name: td.ContinuousNode(each) for name, each in edges.items()})
        settings = {"epochs": 20, "batch_size": 256, "learning_rate": 0.01}
        # The peer scores a validation frame in each epoch. One of two rows costs it least.
        turns = [
            (
                _seconds(ours.fit, frame, **settings),
                _seconds(peer.fit, frame, frame[:2], verbose=0, **settings),
            )
            for _ in range(7)
        ]
        fast, slow = 20 / np.median(turns[1:], axis=0)
        yield (
            f"{term} shift: {fast:.1f} epochs a second against {slow:.1f}: {fast / slow:.1f}×. "
            f"NLL after 140 epochs: {ours.nll(frame):.3f} against {sum(peer.nll(frame).values()):.3f}"
        )


def _by_the_papers_protocol(folder, study, seed):
    """The errors of the shipped study's curves, on a fresh sample."""
    (folder := folder / f"{study}-{seed}").mkdir()
    text = (REPOSITORY / f"config/studies/{study}.yaml").read_text()
    (folder / "study.yaml").write_text(text.replace("seed: 0", f"seed: {seed}"))
    cost([sys.executable, "-m", "foldseal", "run", "study.yaml", "--cores", "1"], folder)
    answers = json.loads((folder / "results" / study / "summary.json").read_text())["answers"]
    errors = {}
    for name, curve in answers["arms"]["main"].items():
        ours, truth = (
            pd.DataFrame(own["points"]).set_index("at").value
            for own in (curve, answers["baselines"]["truth"][name])
        )
        error = (ours - truth).abs()
        errors |= {name: error.max()} if len(error) > 4 else error.add_prefix("error at ").to_dict()
    return errors


def papers_protocol(folder):
    yield "medians over five seeds, with the least and the greatest"
    with ThreadPoolExecutor(2) as pool:
        started = {
            study: [pool.submit(_by_the_papers_protocol, folder, study, seed) for seed in SEEDS]
            for study in ("vaca-paper", "carefl-paper")
        }
        yield from (f"{study}: {_medians(futures)}" for study, futures in started.items())
