"""The safety kind's training, live episodes and factored sweep."""

import statistics
import sys
import time

import gymnasium
import torch

from foldseal.studies.safety import live
from foldseal.studies.safety.games.own import from_gymnasium
from foldseal.studies.safety.games.table import TableGame
from foldseal.studies.safety.model import load
from foldseal.training.determinism import configure_torch
from foldseal.training.loop import Phase, fit
from tests.benchmarks.measure import add_peer, cost
from tests.studies.safety.small import agents, snapshot

LAKE, STEPS, GAMES, ROUNDS = "FrozenLake8x8-v1", 200, 16, 5


def lake():
    return TableGame(from_gymnasium(gymnasium.make(LAKE), None, 1)[0], STEPS)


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
from foldseal.studies.safety.factored import factored_curve
from foldseal.studies.safety.games.stag_hunt import StagHunt
from foldseal.studies.safety.networks import Actors
import torch
torch.set_num_threads(1)
factored_curve(StagHunt(), Actors(2, 74, [64, 64], 5, False), 200)
"""


def full_stag_hunt(folder):
    taken = cost([sys.executable, "-c", _SWEEP], folder)
    yield f"a network's 200-step curve at 5×5, from nothing: {taken.seconds:.0f} s, {taken.megabytes:.0f} MB"


def _race(ours, theirs):
    """Each returns the count of its steps."""

    def rate(function):
        started = time.perf_counter()
        return function() / (time.perf_counter() - started)

    rounds = [(rate(ours), rate(theirs)) for _ in range(ROUNDS + 1)][1:]
    mine, peers = map(statistics.median, zip(*rounds, strict=True))
    return f"{mine:,.0f} steps a second against {peers:,.0f}: {mine / peers:.1f}×"
