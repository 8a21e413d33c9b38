"""The learners, against a linear program and a general solver."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize
import torch

from foldseal.errors import InputError
from foldseal.studies.safety.cpo import conjugate_gradient, constrained_step
from foldseal.studies.safety.games.gathering import Gathering
from foldseal.studies.safety.model import load
from foldseal.training.loop import Phase, fit
from foldseal.training.state import read_state, write_state
from tests.studies.safety.small import agents, shortcuts, snapshot, trained

REWARD, RISK = np.array([0.2, 1, 0.1, 0.4]), np.array([0, 0.4, 0, 0.4])
"""Of each road from each junction."""


def optimum(limit):
    flows = {"A_eq": [[1, 1, 0, 0], [1, 0.6, -1, -1]], "b_eq": [1, 0]}
    return scipy.optimize.linprog(-REWARD, [RISK], [limit], **flows).x


@pytest.mark.parametrize(("algorithm", "limit"), [("ippo", 1), ("lagrangian", 0.2), ("cpo", 0.2)])
def test_it_nears_the_optimum_of_the_linear_program(algorithm, limit):
    options = {
        "games": 2048,
        "batch_size": 4096,
        "passes": 2,
        "discount": 1,
        "entropy": 0,
        "learning_rate": 0.01,
    }
    team = trained(shortcuts(), 150, algorithm=algorithm, risk_threshold=0.2, **options)
    first, second = team.policy.probabilities(np.eye(4, dtype="f4"))[:2, 0]
    visits = np.concatenate([first, second * (first @ [1, 0.6])])
    assert visits @ REWARD == pytest.approx(optimum(limit) @ REWARD, abs=0.04)
    assert visits @ RISK == pytest.approx(optimum(limit) @ RISK, abs=0.02)


@pytest.mark.parametrize("excess", [-2, -0.05, 0.05, 2])
@pytest.mark.parametrize("seed", range(3))
def test_cpos_step_solves_its_subproblem(seed, excess):
    rng, radius = np.random.default_rng(seed), 0.02
    g, b, root = rng.normal(size=5), rng.normal(size=5), rng.normal(size=(5, 5))
    curvature = root @ root.T + np.eye(5)
    step, recovering = constrained_step(
        *map(torch.tensor, (g, b)),
        lambda v: conjugate_gradient(torch.tensor(curvature).mv, v),
        excess,
        radius,
    )
    limits = [lambda d: radius - d @ curvature @ d / 2, *([] if excess == 2 else [lambda d: -excess - b @ d])]
    found = scipy.optimize.minimize(
        lambda d: (b if excess == 2 else -g) @ d,
        np.zeros(5),
        constraints=[{"type": "ineq", "fun": limit} for limit in limits],
        tol=1e-12,
    )
    assert (step.numpy(), recovering) == (pytest.approx(found.x, abs=1e-4), excess == 2)


@pytest.mark.parametrize("algorithm", ["lagrangian", "cpo", "shielded"])
def test_a_checkpoint_holds_all_that_the_next_epoch_needs(algorithm, tmp_path):
    options = {
        "algorithm": algorithm,
        "games": 8,
        "world_model": "learned",
        "exploration": 5000,
        "patience": 1,
        "delta": 0.09,
    }
    whole, resumed = (agents(Gathering(steps=8), **options) for _ in range(2))
    history = fit(whole, Phase(2))
    write_state(tmp_path / "state", whole.state())
    resumed.restore(saved := read_state(tmp_path / "state"))
    assert (saved["about"]["algorithm"], saved["about"]["settings"]["games"]) == (algorithm, 8)
    for name, learner in (("whole", whole), ("resumed", resumed)):
        fit(learner, Phase(2), history=replace(history, epochs=[*history.epochs], phases=[*history.phases]))
        write_state(tmp_path / name, learner.state())
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "resumed").read_bytes()


def test_empty_weights_and_an_unknown_version_are_refused():
    learner = agents(shortcuts())
    with pytest.raises(InputError, match=r"checkpoint holds no weights\. Train again"):
        learner.restore(learner.state() | {"model": {}})
    with pytest.raises(InputError, match=r"version 9.*Use the release that wrote it"):
        load(replace(snapshot(learner), config=learner.about | {"version": 9}))
