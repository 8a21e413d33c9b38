"""The safety kind's training, live episodes and factored sweep."""

import shutil
import statistics
import sys
import time

import gymnasium
import torch

from foldseal.format.documents import read_document
from foldseal.format.summary import Summary
from foldseal.statistics import notation
from foldseal.studies.safety import live
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.model import load
from foldseal.training.determinism import configure_torch
from foldseal.training.loop import Phase, fit
from tests.benchmarks.measure import add_peer, cost
from tests.benchmarks.overhead import RUN
from tests.project import REPOSITORY
from tests.studies.safety.small import agents, snapshot

LAKE, STEPS, GAMES, ROUNDS = "FrozenLake8x8-v1", 200, 16, 5


def lake():
    return as_game(gymnasium.make(LAKE), STEPS)


def against_stable_baselines(folder):
    """Both have an actor and a critic of two tanh layers of 64, 16 games of 200 steps, and one thread."""
    add_peer(folder, "stable-baselines3==2.9.2")
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    configure_torch(0, 1, "cpu")
    for batch, passes, epochs in ((800, 4, 8), (320, 4, 8), (64, 10, 2)):
        ours = agents(lake(), hidden=[64, 64], games=GAMES, batch_size=batch, passes=passes)
        theirs = PPO(
            "MlpPolicy",
            make_vec_env(LAKE, GAMES),
            n_steps=STEPS,
            batch_size=batch,
            n_epochs=passes,
            ent_coef=0.01,
            device="cpu",
        )
        steps = epochs * GAMES * STEPS
        yield f"batches of {batch}, {passes} passes: " + _race(
            lambda ours=ours, epochs=epochs, steps=steps: fit(ours, Phase(epochs)) and steps,
            lambda theirs=theirs, steps=steps: theirs.learn(steps) and steps,
        )


def against_a_gymnasium_loop(folder):
    configure_torch(0, 1, "cpu")
    game, environment = lake(), gymnasium.make(LAKE)
    team, one_hot = load(snapshot(agents(game, hidden=[64, 64]))), torch.eye(64)
    layers = [
        torch.nn.Linear(64, 64),
        torch.nn.Tanh(),
        torch.nn.Linear(64, 64),
        torch.nn.Tanh(),
        torch.nn.Linear(64, 4),
    ]
    policy = torch.nn.Sequential(*layers)

    @torch.no_grad()
    def loop():
        steps = 0
        for _ in range(1000):
            (state, _), ends = environment.reset(), ()
            while not any(ends):
                state, _, *ends, _ = environment.step(policy(one_hot[state]).softmax(0).multinomial(1).item())
                steps += 1
        return steps

    yield "1,000 episodes: " + _race(lambda: live.sample(game, team, 1000).episodes["steps"].sum(), loop)


_SWEEP = """
from foldseal.studies.safety.factored import Factored
from foldseal.studies.safety.games.stag_hunt import StagHunt
from foldseal.studies.safety.networks import Actors
import torch
torch.set_num_threads(1)
factored = Factored(StagHunt(), Actors(2, 74, [64, 64], 5, False))
factored.curve(200)
layers = factored.in_layers()
del factored
layers.eventual()
"""


def full_stag_hunt(folder):
    taken = cost([sys.executable, "-c", _SWEEP], folder)
    yield f"a network's 200-step and eventual risks at 5×5: {taken.seconds:.0f} s, {taken.megabytes:.0f} MB"


def shipped_studies(folder, names=("congestion", "gathering", "stag-hunt", "rival")):
    """With seeds that chose no setting. Tune on those from 100 upward."""
    for name in names:
        shutil.copy(REPOSITORY / f"config/studies/{name}.yaml", folder / "study.yaml")
        yield f"{name}, in {cost(RUN, folder).seconds:.0f} s"
        summary = read_document(folder / f"results/{name}/summary.json", Summary)
        yield from figures_of(summary)


def figures_of(summary):
    shown = "live_risk exact_risk frozen_shield_risk shield_least_threshold shield_floor reward"
    for arm, figures in (summary.arms | summary.baselines).items():
        given = (key for key in shown.split() if figures[key].n)
        yield f"  {arm}: " + ", ".join(f"{key} {notation.figure(figures[key])}" for key in given)
    yield from (f"  {notation.contrast(contrast, False)}" for contrast in summary.contrasts or ())


def _race(ours, theirs):
    """Each returns the count of its steps."""

    def rate(function):
        started = time.perf_counter()
        return function() / (time.perf_counter() - started)

    rounds = [(rate(ours), rate(theirs)) for _ in range(ROUNDS + 1)][1:]
    mine, peers = map(statistics.median, zip(*rounds, strict=True))
    return f"{mine:,.0f} steps a second against {peers:,.0f}: {mine / peers:.1f}×"
