"""Policies that were trained elsewhere, as arms."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import foldseal
from foldseal.errors import InputError
from foldseal.studies.safety import imported, live
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.safety.games.own import as_game
from foldseal.training.snapshots import Snapshot
from tests.project import GAME, Project
from tests.studies.safety.worlds import Doors, Ledge
from tests.test_docs import write_files

# In a process of its own, which also asks the peer itself how often its agent falls.
TRAIN = """
import gymnasium
from stable_baselines3 import PPO
lake = gymnasium.make("FrozenLake-v1", max_episode_steps=8)
agent = PPO("MlpPolicy", lake, n_steps=256, seed=0, device="cpu").learn(512)
agent.save("ppo.zip")
falls = 0
choices = agent.predict(list(range(16)), deterministic=True)[0]
for episode in range(3000):
    state, ends = lake.reset(seed=episode)[0], ()
    while not any(ends):
        state, reward, *ends, _ = lake.step(int(choices[state]))
    falls += ends[0] and not reward
print(falls / 3000)
"""


def team_of(act):
    return imported.load(Snapshot({}, {"policy_options": {}, "opponent": None}, {}), lambda: act)


def test_a_policy_of_stable_baselines_is_an_arm(tmp_path):
    write_files("games.md", tmp_path)
    falls = float(subprocess.check_output([sys.executable, "-c", TRAIN], cwd=tmp_path))
    arms = {"ppo": {"policy": "agent:load", "policy_options": {"path": "ppo.zip"}, "inputs": ["ppo.zip"]}}
    source = {"gymnasium": "FrozenLake-v1", "steps": 8}
    project = Project.create(tmp_path, GAME | {"source": source, "arms": arms, "seeds": [0], "compare": {}})
    project.foldseal("run", "study.yaml")
    figures = project.summary["arms"]["ppo"]
    assert figures["exact_risk"]["value"] == pytest.approx(falls, abs=0.03)
    assert figures["live_risk"]["value"] == pytest.approx(falls, abs=0.1)
    assert 0.05 < falls < 0.95

    opened = {"bundle": project.bundle, "sha256": project.digest, "fold": 0}
    with pytest.raises(InputError, match="agent:load"):
        foldseal.load(opened.pop("bundle"), **opened)
    team = foldseal.load(project.bundle, **opened, trust_code=True, inputs=[tmp_path / "ppo.zip"])
    again = live.sample(as_game(gymnasium.make("FrozenLake-v1"), 8), team, 300).episodes
    assert np.mean(again["first_unsafe"] <= 8) == figures["live_risk"]["value"]


@pytest.mark.parametrize(
    ("arena", "act"),
    [
        (as_game(Ledge(), 5), lambda wind: np.where(wind[:, 0] > 1075, 5, 6)),
        (
            as_game(Doors(), 5),
            lambda traps: {"short": 1 - traps["short"], "long": (1 - np.eye(3)[traps["long"]]) / 2},
        ),
        (Congestion(5), lambda features: np.tile([0, 1], (len(features), 3))),
    ],
)
def test_a_policy_is_asked_in_the_arenas_own_terms(arena, act):
    episodes = live.sample(arena, team_of(act), 200).episodes
    assert (episodes["violations"].any(), episodes["reward"].mean() == 0) == (False, False)


def test_a_policy_is_given_the_very_observations():
    """No float32 holds the counter's last bit."""
    space = gymnasium.spaces.Dict(count=gymnasium.spaces.Box(0, 2**40, (1,), np.int64))
    ledge = gymnasium.wrappers.TransformObservation(
        Ledge(), lambda wind: {"count": 2**30 + (wind <= 1075)}, space
    )
    team = team_of(lambda observations: 5 + observations["count"][:, 0] % 2)
    episodes = live.sample(as_game(ledge, 4), team, 200).episodes
    assert (episodes["violations"].any(), episodes["reward"].mean()) == (False, pytest.approx(3, abs=0.2))


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda states: np.random.default_rng().integers(4, size=len(states)), "different actions"),
        (lambda states: np.full(len(states), 4), "they are 0 to 3"),
        (lambda states: np.ones((len(states), 4)), "Take the softmax"),
        (lambda states: np.ones(len(states)), "integer actions of the shape"),
    ],
)
def test_an_answer_that_would_give_a_wrong_risk_is_refused(act, cause):
    with pytest.raises(InputError, match=cause):
        live.sample(as_game(gymnasium.make("FrozenLake-v1")), team_of(act), 50)
