"""Data sets that Minari itself has written, against what it reads back."""

import warnings

import gymnasium
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

import foldseal
from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.studies.horizon import episodes, store
from foldseal.studies.horizon.log import Log
from tests.project import Project


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def play(name, count=4, seed=0):
        environment, buffers = gymnasium.make(name, max_episode_steps=15), []
        environment.action_space.seed(seed)
        for episode in range(count):
            seen, info = environment.reset(seed=seed + episode)
            observations, masks, steps = [seen], [info.get("action_mask")], []
            while not steps or not any(steps[-1][2:]):
                action = environment.action_space.sample(*masks[-1:] if masks[-1] is not None else ())
                seen, *outcome, info = environment.step(action)
                observations.append(seen)
                masks.append(info.get("action_mask"))
                steps.append((action, *outcome))
            if isinstance(seen, tuple):
                observations = tuple(map(list, zip(*observations, strict=True)))
            columns = zip(
                ("actions", "rewards", "terminations", "truncations"), zip(*steps, strict=True), strict=True
            )
            infos = {} if masks[0] is None else {"action_mask": np.array(masks)}
            buffers.append(
                EpisodeBuffer(observations=observations, infos=infos, **{k: list(v) for k, v in columns})
            )
        with warnings.catch_warnings(action="ignore"):  # about the author's name, and the like
            dataset = minari.create_dataset_from_buffers(f"logs-v{seed}", buffers, environment)
        return dataset, tmp_path / f"logs-v{seed}"

    return play


@pytest.mark.parametrize("name", ["CartPole-v1", "Taxi-v4", "Blackjack-v1"])
def test_the_steps_are_minaris_own(record, name):
    dataset, root = record(name)
    log, space = Log.of(episodes.read(Source(root, {}))), dataset.observation_space
    steps, features = log.steps, log.candidates["features"]
    for unit, episode in enumerate(dataset.iterate_episodes()):
        own, seen = steps.unit == unit, episode.observations
        seen = [
            gymnasium.spaces.flatten(space, each)
            for each in (zip(*seen, strict=True) if isinstance(seen, tuple) else seen)
        ]
        taken = np.eye(dataset.action_space.n)[episode.actions]
        assert np.array_equal(
            features[log.first[steps["state"][own]] + steps["chosen"][own]], np.hstack([seen[:-1], taken])
        )
        assert np.array_equal(features[log.first[steps["successor"][own]], : len(seen[0])], seen[1:])
        assert np.array_equal(steps["reward"][own], episode.rewards)
        assert np.array_equal(steps["terminal"][own], episode.terminations)
        if name.startswith("Taxi"):
            assert np.array_equal(
                log.candidates["legal"][log.candidates.unit == unit], episode.infos["action_mask"].ravel()
            )


def test_what_cannot_be_read_is_named(record):
    (_, cart), (_, car), (_, pendulum) = map(
        record, ("CartPole-v1", "MountainCar-v0", "Pendulum-v1"), [1] * 3, range(3)
    )
    with pytest.raises(InputError, match="Box actions"):
        episodes.read(Source(pendulum, {}))
    with pytest.raises(InputError, match="must share their spaces"):
        episodes.read(Source(cart, {}, further=(car,)))
    with pytest.raises(InputError, match=r"source\.format to minari"):
        store.read(Source(cart, {}))


def test_a_whole_study_learns_that_each_step_is_worth_one(record, tmp_path):
    _, root = record("CartPole-v1", count=8)
    study = {"name": "tiny", "kind": "horizon", "source": {"path": str(root), "format": "minari"}}
    study |= {
        "split": {"test": ["logs-v0/episode_0"]},
        "options": {"horizon": 2, "epochs": 200, "hidden": [8]},
    }
    project = Project.create(tmp_path / "study", study)
    project.change(options={"learning_rate": 0.05})
    assert project.quickly().summary["arms"]["main"]["reward_error"]["value"] < 0.1
    scorer = foldseal.load(project.bundle, sha256=project.digest, fold=0)
    upright = {f"observation[{index}]": [0, 0] for index in range(4)} | {
        "action=0": [1, 0],
        "action=1": [0, 1],
    }
    assert scorer.choose(upright, [True, True], 2).values == pytest.approx([2, 2], abs=0.2)
