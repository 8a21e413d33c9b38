"""Off-policy values against exact ones: on ICU-Sepsis beside d3rlpy, and on the tests' corridor."""

import contextlib
import importlib
import io
import json
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import torch

import foldseal
from tests.benchmarks.measure import add_peer, cost
from tests.benchmarks.overhead import RUN
from tests.benchmarks.updates import PEER
from tests.project import REPOSITORY, Project
from tests.studies.horizon import corridor
from tests.studies.horizon.test_off_policy import STUDY

EXAMPLE = REPOSITORY / "resources/examples/sepsis"
SEEDS = range(1, 21)
"""Tune on seeds from 100 upward, never on these."""

PEER_UPDATES = 10_000
ESTIMATES = ("value", "value_fqe")


def sepsis(folder):
    add_peer(folder / "peer", PEER)
    found = []
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        for seed, own in zip(SEEDS, pool.map(partial(_one_log, folder), SEEDS), strict=True):
            found.append(own)
            yield f"log {seed}: " + ", ".join(f"{name} {value:.4f}" for name, value in own.items())
    columns = {name: np.array([own[name] for own in found]) for name in found[0]}
    yield from _accuracy(columns)
    errors = columns["peer's FQE"] - columns["exact, for the peer's FQE"]
    yield f"d3rlpy's FQE: {_error(errors)}"
    ours, theirs = columns["exact, fold 0"], columns["exact, CQL"]
    yield f"policy: {ours.mean():.4f} against {theirs.mean():.4f} for CQL; no worse in {sum(ours >= theirs)}"
    ours, theirs = columns["seconds"], columns["seconds, CQL"]
    ratio = np.median(ours / theirs)
    yield f"a fit: {np.median(ours):.1f} s against {np.median(theirs):.1f} s for CQL: {ratio:.2f}× the time"


def corridors(folder):
    """The log seldom goes where the policy lives, and has no propensities."""
    torch.set_num_threads(1)  # the jobs are forked from here, which a pool of threads would not survive
    for count in (300, 1500):
        found = []
        for seed in SEEDS:
            project = Project.create(folder / f"{count}-{seed}", STUDY | {"split": {"folds": 5}})
            corridor.write(
                project.folder / "logs", corridor.episodes(count, 8, seed).drop(columns="propensity")
            )
            figures = project.quickly().summary["arms"]["main"]
            scorers = [foldseal.load(project.results, fold=fold) for fold in range(5)]
            exact = np.mean([corridor.exact(corridor.policy_of(scorer)) for scorer in scorers])
            found.append({"exact": exact} | _estimates(figures))
        columns = {name: np.array([own[name] for own in found]) for name in found[0]}
        yield from (f"{count} episodes, {line}" for line in _accuracy(columns))


def _estimates(figures):
    """NaN for whatever is withheld."""
    ends = {f"{name} {end}": figures[name][end] for name in ESTIMATES for end in ("value", "low", "high")}
    return {name: np.nan if value is None else value for name, value in ends.items()}


def _accuracy(columns):
    exact = columns["exact"]
    for name in ESTIMATES:
        value, low, high = (columns[f"{name} {end}"] for end in ("value", "low", "high"))
        given = np.isfinite(low)
        holds = (low <= exact) & (exact <= high)
        line = f"{name}: {given.sum()} of {len(exact)} intervals given, and {holds.sum()} hold the value"
        if given.any():
            least, median, most = np.percentile((high - low)[given], [0, 50, 100])
            line += f"; width {median:.3f} ({least:.3f} to {most:.3f}); {_error((value - exact)[given])}"
        yield line


def _error(errors):
    return f"root mean squared error {np.sqrt(np.mean(errors**2)):.4f}, bias {errors.mean():+.4f}"


def _one_log(folder, seed):
    """Each runs on one core. Our time is that of fold 0's whole job, and CQL trains on the same patients."""
    torch.set_num_threads(1)
    sys.path.append(str(EXAMPLE))
    prepare, truth = map(importlib.import_module, ("prepare", "truth"))
    folder = shutil.copytree(EXAMPLE, folder / str(seed))
    prepare.write(folder / "logs", steps := prepare.stays(10_000, seed))
    cost([*RUN, "--cores", "1"], folder)

    results = folder / "results/sepsis"
    policies = [truth.policy_of(foldseal.load(results, fold=fold)) for fold in range(5)]
    exact = list(map(truth.survival, policies))
    (attempt,) = results.glob("attempts/fits/main/fold-0/seed-0/train/*/attempt.json")
    found = {
        "exact": np.mean(exact),
        "exact, fold 0": exact[0],
        "seconds": json.loads(attempt.read_text())["seconds"],
    }
    found |= _estimates(json.loads((results / "summary.json").read_text())["arms"]["main"])
    scores = foldseal.open(results).table("returns")
    held = scores.unit[scores.fold == 0].astype(int)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        found |= _peer(steps, steps[~steps.scene.isin(held)], policies[0][-1].argmax(axis=1), truth, seed)
    shutil.rmtree(folder)
    return found


def _peer(steps, training, choices, truth, seed):
    """At its defaults, but that FQE does not discount. That values our policy, and has the whole log.

    It knows no clock, so it is given what our policy does with the most steps left.
    """
    import d3rlpy

    measurements = truth.patients.MEASUREMENTS.astype(np.float32)

    def fit(algorithm, rows):
        outcomes = rows.outcome == truth.patients.SURVIVAL, rows.outcome >= truth.patients.DEATH
        columns = (
            measurements[rows.condition],
            rows.chosen.to_numpy(),
            *(own.to_numpy("f4") for own in outcomes),
        )
        dataset = d3rlpy.dataset.MDPDataset(*columns, action_size=truth.ACTIONS)
        quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
        started = time.perf_counter()
        algorithm.fit(dataset, PEER_UPDATES, PEER_UPDATES, **quiet)
        return time.perf_counter() - started

    def survival(actions, steps):
        return truth.survival(np.tile(np.eye(truth.ACTIONS)[actions], (steps, 1, 1)))

    d3rlpy.seed(seed)
    cql = d3rlpy.algos.DiscreteCQLConfig().create(device="cpu")
    found = {"seconds, CQL": fit(cql, training), "exact, CQL": survival(cql.predict(measurements), 50)}

    states = torch.from_numpy(measurements)
    cql.impl.predict_best_action = lambda seen: torch.from_numpy(choices)[
        torch.cdist(seen, states).argmin(dim=1)
    ]
    fit(fqe := d3rlpy.ope.DiscreteFQE(cql, d3rlpy.ope.FQEConfig(gamma=1.0), device="cpu"), steps)
    first = steps.condition[steps.state == 0]
    found["peer's FQE"] = fqe.predict_value(measurements[first], choices[first]).mean()
    return found | {"exact, for the peer's FQE": survival(choices, 1000)}
