"""Double-Q updates a second on the default study's log, against d3rlpy's DoubleDQN."""

import contextlib
import io
import statistics
import time

import numpy as np
import torch

from foldseal.data.dataset import Source
from foldseal.studies.horizon.lakes.source import read
from foldseal.studies.horizon.learner import learner
from foldseal.studies.horizon.log import Log
from foldseal.study.file import load_study
from foldseal.training.determinism import configure_torch
from foldseal.training.loop import fit
from tests.benchmarks.measure import add_peer
from tests.project import REPOSITORY

PEER = "d3rlpy==2.8.1 gym gym-notices structlog colorama tqdm dataclasses-json marshmallow<4 typing-inspect"
EPOCHS, ROUNDS = 5, 7


def against_d3rlpy(folder):
    """Both have two hidden layers of 64, batches of 256, a target copy every 10 updates, and one thread."""
    add_peer(folder, PEER)
    study = load_study(REPOSITORY / "config/studies/frozenlake.yaml")
    data, options = read(Source(None, study.settings.source)), study.arms["main"] | {"epochs": EPOCHS}
    updates = EPOCHS * -(-len(data["steps"]) // options["batch_size"])

    def ours(diagnostics):
        configure_torch(0, 1, "cpu")
        training = learner(data, None, options | {"diagnostics": diagnostics})
        return lambda: fit(training.learner, *training.phases)

    contestants = {"summary": lambda: ours("summary"), "off": lambda: ours("off")}
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        contestants["peer"] = _peer(Log.of(data), options, updates)
        rounds = [{name: _seconds(make()) for name, make in contestants.items()} for _ in range(ROUNDS + 1)][
            1:
        ]
    rates = {name: updates / statistics.median(each[name] for each in rounds) for name in contestants}
    for name in ("summary", "off"):
        ratios = [each["peer"] / each[name] for each in rounds]
        yield (
            f"diagnostics {name}: {rates[name]:.0f} updates a second against {rates['peer']:.0f} for d3rlpy: "
            f"{statistics.median(ratios):.1f}× ({min(ratios):.1f} to {max(ratios):.1f})"
        )


def _peer(log, options, updates):
    """It is given all four actions' features as one observation, and as many transitions in long episodes."""
    import d3rlpy

    steps = log.steps
    observations = log.offers.features.reshape(len(log.offers.count), -1)[steps["state"]]
    dataset = d3rlpy.dataset.MDPDataset(
        observations, steps["chosen"], steps["reward"], np.arange(len(steps)) % 100 == 99
    )

    def make():
        torch.set_deterministic_debug_mode("default")
        algorithm = d3rlpy.algos.DoubleDQNConfig(
            encoder_factory=d3rlpy.models.VectorEncoderFactory(options["hidden"]),
            batch_size=options["batch_size"],
            target_update_interval=options["target_every"],
        ).create(device="cpu")
        algorithm.build_with_dataset(dataset)
        quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
        return lambda: algorithm.fit(dataset, updates, updates, **quiet)

    return make


def _seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started
