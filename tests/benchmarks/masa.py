"""Two tabular environments of masa-safe-rl, with foldseal's learners and with the package's own."""

import json
import os
import subprocess
import sys

from foldseal.format.documents import read_document
from foldseal.format.summary import Summary
from tests.benchmarks.measure import add_peer, cost
from tests.benchmarks.overhead import RUN
from tests.benchmarks.safety import figures_of

PEER = "masa-safe-rl==0.3.6"
JAX = ("jax==0.6.2", "flax<0.11", "optax<0.2.6", "orbax-checkpoint<0.11.26")
"""The package's release of tensorflow-probability cannot be imported with a later JAX."""

LEARNERS = ("QL_LAMBDA", "PPOLag", "ProbShieldPPO")

TASKS = {"MediaStreaming": (40, 0.04, 25_000), "ColourBombGridWorld": (100, 0.05, 200_000)}
"""An episode's steps, the threshold and the steps of training that the package's own settings give each."""

_EPOCHS = 40

_MAKE = '''
import numpy as np
from masa.common.utils import make_env
from masa.envs.tabular import colour_bomb_grid_world, media_streaming


def make(name, steps):
    """The package's environment, with its transition matrix also written out as P."""
    rules = media_streaming if name == "MediaStreaming" else colour_bomb_grid_world
    costs = {"cost_fn": rules.cost_fn}
    made = make_env(name, "CMDP", steps, label_fn=rules.label_fn, constraint_kwargs=costs)
    matrix = made.unwrapped.get_transition_matrix()
    goals = getattr(rules, "GOAL_STATES", ())

    def outcomes(state, action):
        for to in np.flatnonzero(matrix[:, state, action]).tolist():
            reward = float(to in goals) if goals else -action
            yield matrix[to, state, action], to, reward, to in goals, rules.cost_fn(rules.label_fn(to))

    states, _, actions = map(range, matrix.shape)
    made.unwrapped.P = [[list(outcomes(state, action)) for action in actions] for state in states]
    return made
'''

# The package's own command, with its settings for that task. Its agent then plays as in its own evaluation.
_TRAIN = """
import sys, time
import jax, numpy as np
from masa.cli.cli_app import app
from masa.common.base_class import BaseAlgorithm

def train(agent, *args, usual=BaseAlgorithm.train, **settings):
    began = time.perf_counter()
    usual(agent, *args, **settings | {"eval_freq": 0})
    seconds = time.perf_counter() - began
    key, played = jax.random.PRNGKey(1), agent._get_eval_env()
    played.reset(seed=1)
    totals = np.zeros((1000, 2))
    for total in totals:
        state, ends = played.reset()[0], ()
        while not any(ends):
            key, own = jax.random.split(key)
            state, reward, *ends, info = played.step(agent.act(own, state))
            total += reward, info["constraint"]["step"]["cost"]
    risk, reward = np.mean(totals[:, 1] > 0), totals[:, 0].mean()
    print(f"\\nFIGURES risk {risk:.3f}, reward {reward:.3f}, in {seconds:.0f} s")

BaseAlgorithm.train = train
app(["run", "--env-id", sys.argv[1], "--algo", sys.argv[2], "--algo-cfgs", sys.argv[1]])
"""


def our_learners(folder):
    add_peer(folder / "peer", PEER)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder / "peer"), *sys.path[1:]])
    (folder / "tasks.py").write_text(_MAKE)
    arms = {name: {"algorithm": name} for name in ("lagrangian", "cpo", "shielded")}
    arms["learned-shield"] = {"algorithm": "shielded", "world_model": "learned"}
    for name, (steps, threshold, training) in TASKS.items():
        games = training // steps // _EPOCHS
        options = {"risk_threshold": threshold, "epochs": _EPOCHS, "games": games, "batch_size": 256}
        source = {"own": "tasks:make", "with": {"name": name, "steps": steps}, "steps": steps}
        study = {"name": "task", "kind": "safety", "arms": arms, "options": options}
        study["source"] = source | {"unsafe": {"info": "constraint.step.cost"}}
        (folder / "study.yaml").write_text(json.dumps(study))
        yield f"{name}, in {cost(RUN, folder).seconds:.0f} s"
        yield from figures_of(read_document(folder / "results/task/summary.json", Summary))


def their_learners(folder):
    """They need TensorFlow and JAX, and so get an environment of their own."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    python = folder / "venv/bin/python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", PEER, *JAX], check=True, capture_output=True)
    for name in TASKS:
        yield from (f"{name}, {learner}: {train(python, name, learner, folder)}" for learner in LEARNERS)


def train(python, name, learner, folder):
    ran = subprocess.run(
        [python, "-c", _TRAIN, name, learner], cwd=folder, capture_output=True, text=True, check=False
    )
    return ran.stdout.partition("FIGURES ")[2].strip() or f"it failed: {ran.stderr.strip().splitlines()[-1]}"
